"""A long run meets trouble: faulty plugins, a shared or damaged store, a full disk."""

import errno
import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import pytest
import safetensors.torch
import torch
from samples import SMOKE, offer, smoke

from armorbench import ArmorbenchError, Attack, Bench, Defense, Detections, Patch, Phase, Registry, run
from armorbench.files import write_atomically
from armorbench.runner.executor import Executor
from armorbench.runner.graph import Task
from armorbench.runner.store import Artifact, Store


@dataclass(frozen=True)
class Faulty(Defense):
    fault: str = ""

    def __post_init__(self):
        assert self.fault != "raises when built"

    def recipe(self, geometry):
        assert self.fault != "raises when planned"
        return [Phase([lambda batch: batch.with_images(batch.images * torch.nan)])] * (self.fault == "nan in training")

    def preprocess(self, images):
        return images[..., ::2, ::2] if self.fault == "resized" else images * torch.nan

    def predict(self, images, inner):
        if self.fault in ("resized", "nan image"):
            return super().predict(images, inner)
        found = inner(images)
        return {
            "too few": lambda: found[1:],
            "nan score": lambda: [Detections(boxes, scores * torch.nan) for boxes, scores in found],
            "nothing": lambda: None,
            "exits": sys.exit,
        }[self.fault]()


FAULTS = ["resized", "nan image", "too few", "nan score", "nothing", "exits", "raises", "nan in training"]


@pytest.mark.parametrize("fault", [*FAULTS, "raises when built", "raises when planned"])
def test_a_faulty_defense_fails_its_own_cells_and_the_rest_finish(registry, fault):
    job = smoke(defenses="faulty,none", attacks="random", options={"faulty": {"fault": fault}})
    results = run(job, registry=offer(registry, "defense", "faulty", Faulty))
    assert [(each.defense, each.attack) for each in results.failures] == [("faulty", "clean"), ("faulty", "random")]
    assert results.cells == run(smoke(defenses="none", attacks="random")).cells
    with pytest.raises(ArmorbenchError, match="faulty"):
        results.cell("faulty", "clean")


@pytest.mark.parametrize("pixels", [lambda: torch.full((3, 4, 5), torch.nan), lambda: torch.rand(4, 5), lambda: 1 / 0])
def test_a_faulty_attack_leaves_its_rows_without_a_robust_recall(cli, registry, monkeypatch, tmp_path, pixels):
    class Broken(Attack):
        def craft(self, attacker):
            return Patch(pixels())

    monkeypatch.setattr(Registry, "discover", lambda: offer(registry, "attack", "broken", Broken))
    status, out, err = cli("run", *SMOKE, "--defense", "none", "--attack", "broken,random", "--out", "out")
    stored = json.loads((tmp_path / "out/results.json").read_text())
    assert (status, "Failed: none x broken" in out, "Traceback" in err) == (1, True, False)
    assert [cell["attack"] for cell in stored["cells"]] == ["clean", "random"]
    (row,) = stored["rows"]
    assert (row["robust_recall"], row["rank"], row["flags"]) == (None, None, ["incomplete"])


def test_a_plugins_exception_names_its_line(registry):
    with pytest.raises(ArmorbenchError, match=r"KeyError: '' \(test_trouble.py, line \d+\)"):
        run(smoke(defenses="faulty"), registry=offer(registry, "defense", "faulty", Faulty))


def counting_task(calls, name=""):
    def work(tick):
        calls.append(1)
        return Artifact({"values": torch.arange(100.0)}, {"answer": 42})

    return Task(activity="read", label="count", work=work, inputs={}, identity=(name,), units=1, alike="")


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[:-9],
        lambda data: data[:-1] + b"!",
        lambda data: data.replace(b": 42", b": 43"),
        lambda data: data.replace(b"F32", b"I32"),
        lambda data: b"\xff" * len(data),
    ],
)
def test_a_damaged_artifact_is_recomputed(tmp_path, damage):
    calls, path = [], Store(tmp_path).path(counting_task([]).key)
    Executor(Store(tmp_path)).obtain(counting_task(calls))
    path.write_bytes(damage(path.read_bytes()))
    found = Executor(Store(tmp_path)).obtain(counting_task(calls))
    assert (found.tensors["values"].tolist(), found.facts["answer"], len(calls)) == ([*range(100)], 42, 2)


def test_threads_that_share_a_store_compute_a_task_once(tmp_path):
    calls = []
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda _: Executor(Store(tmp_path)).obtain(counting_task(calls)), range(4)))
    assert (len(calls), [each.facts["answer"] for each in found]) == (1, [42] * 4)


def test_two_runs_share_a_store_and_a_folder(tmp_path):
    command = [sys.executable, "-m", "armorbench", "run", *SMOKE, "--json", "--out", tmp_path / "out"]
    environment = os.environ | {"ARMORBENCH_CACHE": str(tmp_path / "store")}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    outputs = [each.communicate() for each in [subprocess.Popen(command, env=environment, **pipes) for _ in range(2)]]
    done = [line.partition(" (")[0] for _, err in outputs for line in err.splitlines() if line.startswith("done")]
    assert len(done) == len(set(done)) > 10
    assert outputs[0][0] == outputs[1][0] == (tmp_path / "out/results.json").read_text()


def test_a_full_disk_loses_no_finished_work(tmp_path, monkeypatch):
    write, written = safetensors.torch.save_file, []

    def filling(tensors, path, metadata):
        if len(written) == 5:
            path.write_bytes(b"half")
            raise OSError(errno.ENOSPC, "No space left on device")
        written.append(write(tensors, path, metadata))

    bench = Bench(smoke(), store=Store(tmp_path))
    planned = len(bench.work_left())
    with monkeypatch.context() as patch:
        patch.setattr(safetensors.torch, "save_file", filling)
        with pytest.raises(ArmorbenchError, match=r"No space left.*Finished work is kept"):
            bench.run()
    assert (len(bench.work_left()), len([*(tmp_path / "artifacts").iterdir()])) == (planned - 5, 5)
    assert Bench(smoke(), store=Store(tmp_path)).run().cells == run(smoke()).cells


def test_a_kill_in_mid_write_leaves_the_old_file_and_no_half_artifact(tmp_path):
    program = """
import os, sys
from pathlib import Path
from armorbench.files import replacing
with replacing(Path(sys.argv[1])) as partial:
    partial.write_bytes(b"half")
    os._exit(9)
"""
    store, task = Store(tmp_path), counting_task([])
    write_atomically(tmp_path / "results.json", b"old")
    for path in (tmp_path / "results.json", store.path(task.key)):
        assert subprocess.run([sys.executable, "-c", program, path]).returncode == 9
    assert ((tmp_path / "results.json").read_bytes(), task.key in store) == (b"old", False)
    Executor(store).obtain(task)
    assert [*(tmp_path / "artifacts").iterdir()] == [store.path(task.key)]


def test_cache_shows_and_prunes_only_what_it_should(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("ARMORBENCH_CACHE", str(tmp_path))
    store, tasks = Store(), {name: counting_task([], name) for name in ("damaged", "old", "busy", "fresh")}
    paths = {name: store.path(task.key) for name, task in tasks.items()}
    Executor(store).complete(tasks.values())
    paths["damaged"].write_bytes(paths["damaged"].read_bytes()[:-1] + b"!")
    os.utime(paths["old"], (time.time() - 40 * 86400,) * 2)
    (tmp_path / "artifacts/mine.txt").write_text("not ours")
    shown = json.loads(cli("cache", "--json")[1])
    assert (shown["count"], shown["bytes"]) == (4, sum(path.stat().st_size for path in paths.values()))
    assert "frames" in cli("cache")[1]

    def left(*options):
        assert cli("cache", "prune", *options)[0] == 0
        return [name for name, path in paths.items() if path.exists()]

    assert left() == ["old", "busy", "fresh"]
    assert left("--older-than", "30") == ["busy", "fresh"]
    with store.lock(tasks["busy"].key):
        assert left("--all") == ["busy"]
    assert (left("--max-size", "0"), (tmp_path / "artifacts/mine.txt").exists()) == ([], True)
