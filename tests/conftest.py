import os
import socket
from pathlib import Path

import pytest
import torch
from hypothesis import settings

from armorbench import Frames, Geometry, Registry
from armorbench_sites import Demo

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")

# The tests run in a process for each core. Their subprocesses get one thread too, since the count decides rounding.
os.environ["OMP_NUM_THREADS"] = "1"
torch.set_num_threads(1)

REAL_DATA = Path(os.environ.get("ARMORBENCH_DATA") or Path(__file__).parents[2] / "shared" / "data")


@pytest.fixture(scope="session", autouse=True)
def _isolated(tmp_path_factory):
    """One store for the whole session, no data but what a test asks for, and no host but this one."""
    resolve = socket.getaddrinfo

    def loopback_only(host, *args, **kwargs):
        assert host == "127.0.0.1", f"a test tried to reach {host}"
        return resolve(host, *args, **kwargs)

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ARMORBENCH_CACHE", str(tmp_path_factory.mktemp("store")))
        patch.setenv("ARMORBENCH_DATA", str(tmp_path_factory.mktemp("data")))
        patch.setenv("NO_PROXY", "127.0.0.1")
        patch.setattr(socket, "getaddrinfo", loopback_only)
        yield


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.fixture
def real_data(monkeypatch):
    if not all((REAL_DATA / name).is_dir() for name in ("madison", "junkyard", "aerial-cars")):
        pytest.skip("point ARMORBENCH_DATA at the fetched sites to run this")
    monkeypatch.setenv("ARMORBENCH_DATA", str(REAL_DATA))
    return REAL_DATA


@pytest.fixture
def sam_weights():
    from armorbench import ArmorbenchError
    from armorbench_defenses import PadSam

    try:
        return PadSam().files()[0]
    except ArmorbenchError:
        pytest.skip("run 'armorbench data fetch pad-s' to run this")


@pytest.fixture
def registry():
    return Registry.discover()


@pytest.fixture(scope="session")
def frames():
    chosen = [frame for frame in Demo(streets=6, shots=2).frames() if frame.split == "train"]
    return Frames.decode(chosen, [1.0] * len(chosen))


@pytest.fixture(scope="session")
def geometry():
    return Geometry(0.3, (36.0, 17.0))


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    """Run the command line in this process, in a scratch folder. Gives the exit status, stdout and stderr."""
    from armorbench.cli import main

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "160")

    def call(*arguments):
        monkeypatch.setattr("sys.argv", ["armorbench", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        out, err = capsys.readouterr()
        status = stop.value.code
        return (1, out, err + status) if isinstance(status, str) else (status or 0, out, err)

    return call
