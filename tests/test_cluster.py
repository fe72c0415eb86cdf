"""A real dask scheduler with two worker processes, all on 127.0.0.1."""

import os
import signal
from collections import Counter

import pytest
import torch
from samples import offer, smoke

from armorbench import ArmorbenchError, Bench, Defense, Job, Watcher
from armorbench.runner import worker
from armorbench.runner.cluster import local_gpus
from armorbench.runner.store import Store

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1, "memory_limit": 0}
    with distributed.LocalCluster(n_workers=2, **options) as cluster, distributed.Client(cluster) as client:
        yield client


def log_computations(log):
    from armorbench.runner.store import Store

    save = Store.save

    def logged(store, key, artifact):
        save(store, key, artifact)
        with log.open("a") as file:
            print(key, os.getpid(), file=file)

    Store.save = logged


def test_results_equal_the_local_runs_each_task_runs_once_and_a_kill_loses_nothing(client, tmp_path):
    job, log = smoke(defenses="fine-tune,armor,lgs", attacks="on-t,on-da"), tmp_path / "log"
    local = Bench(job, store=Store(tmp_path / "local")).run()
    client.register_worker_callbacks(lambda: log_computations(log))  # also for the worker that replaces the killed one
    victim = min(client.run(os.getpid).values())

    class Killer(Watcher):
        count = 0

        def finished(self, label, seconds, seconds_left):
            self.count += 1
            if self.count == 9:
                os.kill(victim, signal.SIGKILL)

    bench = Bench(job, store=Store(tmp_path / "shared"), watcher=Killer(), scheduler=client.scheduler.address)
    planned, results = len(bench.work_left()), bench.run()
    assert (results.cells, results.rows, results.failures) == (local.cells, local.rows, [])
    keys, processes = zip(*map(str.split, log.read_text().splitlines()), strict=True)
    assert max(Counter(keys).values()) == 1
    assert len(keys) >= planned - 1  # the kill may fall between a save and its line
    assert (len(set(processes)) > 1, str(os.getpid()) in processes) == (True, False)
    client.wait_for_workers(2)
    assert victim not in client.run(os.getpid).values()


def test_a_worker_that_lacks_a_plugin_is_reported_before_any_work(client, registry, tmp_path):
    registry = offer(registry, "defense", "mine", type("Mine", (Defense,), {}))
    with pytest.raises(
        ArmorbenchError, match=r"worker tcp://127.0.0.1:\d+ cannot run this job. Unknown defense 'mine'"
    ):
        Bench(smoke(defenses="mine"), registry=registry, store=Store(tmp_path), scheduler=client.scheduler.address)
    assert not (tmp_path / "artifacts").exists()


def test_a_worker_that_lacks_the_data_is_reported(client, tmp_path, monkeypatch):
    from armorbench_sites import Demo, Madison

    monkeypatch.setattr(Madison, "frames", lambda self: Demo(streets=2, shots=1).frames())
    with pytest.raises(ArmorbenchError, match=r"cannot run this job.*data fetch madison"):
        Bench(Job(site="madison"), store=Store(tmp_path), scheduler=client.scheduler.address)


def test_a_worker_with_other_versions_is_reported(client, tmp_path, monkeypatch):
    monkeypatch.setattr(worker, "library_versions", lambda: {"torch": "1.0"})
    with pytest.raises(ArmorbenchError, match="has another version of torch"):
        Bench(smoke(), store=Store(tmp_path), scheduler=client.scheduler.address)


def test_each_local_gpu_gets_one_worker_that_sees_it_alone(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,5")
    with distributed.SpecCluster(**local_gpus()) as cluster, distributed.Client(cluster) as client:
        seen = client.run(os.getenv, "CUDA_VISIBLE_DEVICES")
        assert sorted(seen.values()) == ["3", "5"]
        assert all(address.startswith("tcp://127.0.0.1:") for address in (*seen, cluster.scheduler_address))
