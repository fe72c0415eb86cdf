import hashlib
import io
import os
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest

from armorbench import ArmorbenchError, Origin
from armorbench_sites import Junkyard

FILES = {"images/a (1).jpg": os.urandom(300_000), "labels/a (1).txt": b"0 0.5 0.5 0.1 0.1\n"}


def archive(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as tar:
        for name, content in files.items():
            member = tarfile.TarInfo(f"repository-abc123/data/{name}")
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


@pytest.fixture
def server(tmp_path, monkeypatch):
    state = SimpleNamespace(
        body=archive(FILES | {"unwanted.txt": b"x"}), status=200, keep=None, length=True, requests=0
    )

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            state.requests += 1
            self.send_response(state.status)
            if state.length:
                self.send_header("Content-Length", str(len(state.body)))
            self.end_headers()
            self.wfile.write(state.body[: state.keep])

        def log_message(self, *arguments):
            pass

    manifest = tmp_path / "manifest"
    manifest.write_text("".join(f"{hashlib.sha256(data).hexdigest()}  {name}\n" for name, data in FILES.items()))
    state.data = tmp_path / "fetched"
    monkeypatch.setenv("ARMORBENCH_DATA", str(state.data))
    with HTTPServer(("127.0.0.1", 0), Handler) as http:
        threading.Thread(target=http.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{http.server_port}/site.tar.gz"
        state.origin = Origin(name="site", url=url, manifest=manifest, subfolder="data", credit="Made by this test.")
        yield state
        http.shutdown()


def content(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("length", [True, False])
def test_fetch_keeps_the_listed_files_reports_progress_and_downloads_once(server, length):
    server.length, progress = length, []
    folder = server.origin.fetch(lambda done, total: progress.append(done))
    assert content(folder) == FILES
    assert len(set(progress)) > 3
    assert server.origin.fetch() == folder
    assert server.requests == 1


@pytest.mark.parametrize(
    "fault",
    [
        {"keep": 100_000},
        {"keep": 100_000, "length": False},
        {"status": 404},
        {"body": b"<html>Sign in to this network</html>"},
        {"body": archive(FILES | {"labels/a (1).txt": b"changed"})},
        {"body": archive({"labels/a (1).txt": FILES["labels/a (1).txt"]})},
    ],
    ids=["cut off", "cut off, no length", "not found", "not an archive", "changed file", "missing file"],
)
def test_a_bad_download_is_never_kept(server, fault):
    vars(server).update(fault)
    with pytest.raises(ArmorbenchError, match="Nothing was kept"):
        server.origin.fetch()
    assert list(server.data.iterdir()) == []


def test_an_interrupted_download_is_never_kept(server):
    def interrupt(done, total):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        server.origin.fetch(interrupt)
    assert list(server.data.iterdir()) == []


def test_a_users_edit_is_reported_and_left_alone(server):
    label = server.origin.fetch() / "labels/a (1).txt"
    label.write_text("mine")
    with pytest.raises(ArmorbenchError, match=r"differs from its origin.*a \(1\)\.txt"):
        server.origin.fetch()
    assert label.read_text() == "mine"


def test_the_command_fetches_and_gives_credit(server, cli, monkeypatch):
    monkeypatch.setattr(Junkyard, "origin", server.origin)
    status, _, err = cli("data", "fetch", "junkyard")
    assert (status, content(server.data / "site")) == (0, FILES)
    assert "Made by this test." in err
