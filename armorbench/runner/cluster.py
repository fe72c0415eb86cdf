"""The same task graph on dask.distributed. Dask orders the tasks, and artifacts travel through the shared store."""

import importlib.metadata
import os
import tempfile
import uuid
import weakref
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import torch

from armorbench.errors import ArmorbenchError, summary
from armorbench.runner import worker
from armorbench.runner.executor import Executor, Watcher
from armorbench.runner.graph import Task, pending
from armorbench.runner.job import Job
from armorbench.runner.plan import Plan
from armorbench.runner.store import Store

if TYPE_CHECKING:
    from distributed import Client

T = TypeVar("T")

_PATIENCE = 60  # seconds for the first worker to join


def _connect(scheduler: str | None) -> "Client":
    try:
        import distributed
    except ImportError:
        raise ArmorbenchError('Several GPUs or machines need dask: pip install ".[cluster]" in a clone.') from None
    if scheduler is None:
        return distributed.Client(distributed.SpecCluster(**local_gpus()), set_as_default=False)
    try:
        client = distributed.Client(scheduler, timeout=15, set_as_default=False)
        client.wait_for_workers(1, timeout=_PATIENCE)
    except (OSError, ValueError) as error:
        raise ArmorbenchError(f"Found no dask scheduler with a worker at {scheduler}. {error}") from error
    return client


def local_gpus() -> dict[str, Any]:
    """A cluster that listens on this machine alone, with one worker for each GPU."""
    import distributed

    if not (count := torch.cuda.device_count()):
        raise ArmorbenchError("--device all needs at least one GPU, and none is present.")
    private = {"host": "127.0.0.1", "dashboard": False, "dashboard_address": "127.0.0.1:0"}
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(map(str, range(count)))).split(",")
    workers = {
        name: {
            "cls": distributed.Nanny,
            "options": {**private, "nthreads": 1, "memory_limit": 0, "env": {"CUDA_VISIBLE_DEVICES": name}},
        }
        for name in visible[:count]
    }
    return {"scheduler": {"cls": distributed.Scheduler, "options": {**private, "port": 0}}, "workers": workers}


def _close(client: "Client") -> None:
    cluster = client.cluster
    client.close()
    if cluster:
        cluster.close()


class Cluster(Executor):
    def __init__(self, jobs: Sequence[Job], scheduler: str | None, store: Store, watcher: Watcher) -> None:
        super().__init__(store, watcher)
        self._client = _connect(scheduler)
        weakref.finalize(self, _close, self._client)
        device = next((job.device for job in jobs if job.device != "all"), None)
        threads = torch.get_num_threads()
        self._order = worker.Order(uuid.uuid4().hex, tuple(jobs), store.root.absolute(), Path.cwd(), device, threads)
        # With the standard library, because a worker without armorbench could not even unpickle a function of ours.
        self._ask(importlib.metadata.version, "armorbench", "does not have armorbench")
        kinds = self._ask(worker.hardware, self._order, "has no usable device")
        self.hardware = next(iter(kinds.values()))
        if len(set(kinds.values())) > 1:
            listing = "; ".join(f"{name}: {each.device}, {each.precision}" for name, each in kinds.items())
            raise ArmorbenchError(f"The workers' hardware differs, so their results could not be compared. {listing}.")

    def _ask(self, function: Callable[[Any], T], argument: object, fault: str) -> dict[str, T]:
        answers = self._client.run(function, argument, on_error="return")
        problems = [
            f"The worker {name} {fault}. {answer}"
            for name, answer in answers.items()
            if isinstance(answer, BaseException)
        ]
        if problems:
            raise summary(problems)
        return dict(answers)

    def check(self, plans: Sequence[Plan]) -> None:
        """Refuse to start unless every worker sees the store, and would compute exactly what is planned here."""
        self.store.root.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=self.store.root.absolute(), prefix=".seen-") as marker:
            self._ask(
                os.stat,
                marker.name,
                f"does not share the store {self.store.root}; point ARMORBENCH_CACHE at a shared disk",
            )
        ours, problems = worker.inventory_of(plans), []
        for name, theirs in self._ask(worker.inventory, self._order, "cannot run this job").items():
            if other := [what for what in ours if theirs.get(what) != ours[what]]:
                problems.append(f"The worker {name} has another {', '.join(other)}.")
        if problems:
            raise summary(problems)

    def complete(self, goals: Iterable[Task], later: Iterable[Task] = ()) -> None:
        import distributed

        futures: dict[str, distributed.Future[worker.Outcome]] = {}
        todo = pending(goals, self.store)
        self._waiting = pending([*todo, *later], self.store)
        for task in todo:
            after = [futures[each.key] for each in task.inputs.values() if each.key in futures]
            key = f"{task.activity}-{task.key[:16]}{self._order.run[:16]}"
            futures[task.key] = self._client.submit(
                worker.compute, self._order, task.key, self.failures, *after, key=key
            )
        tasks = {futures[task.key].key: task for task in todo}
        for future in distributed.as_completed(futures.values(), loop=self._client.loop):
            task = tasks[future.key]
            self._waiting.remove(task)
            try:
                outcome = future.result()
            except distributed.KilledWorker:
                outcome = worker.Outcome(
                    error=f"Could not {task.label}. It, or a task before it, killed several workers."
                )
            left = self._later() / max(1, len(self._client.nthreads()))
            if outcome.error:
                self.failures[task.key] = outcome.error
                self.watcher.note(outcome.error)
            else:
                self.watcher.finished(task.label, outcome.seconds, left)
            self.watcher.progress(
                "tasks on the cluster", 1 - sum(each in self._waiting for each in todo) / len(todo), left
            )
