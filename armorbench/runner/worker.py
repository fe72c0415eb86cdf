"""What runs on a cluster's worker. It plans the jobs for itself, so that only names and keys are ever sent."""

import contextlib
import os
import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from importlib.metadata import version
from pathlib import Path

import torch

from armorbench.devices import Hardware
from armorbench.errors import ArmorbenchError, PluginError
from armorbench.registry.catalogue import Registry
from armorbench.registry.fingerprint import core_fingerprint, digest, library_versions
from armorbench.runner.executor import Executor
from armorbench.runner.graph import Task
from armorbench.runner.job import Job
from armorbench.runner.plan import Plan
from armorbench.runner.store import Store

_ONE_AT_A_TIME = threading.Lock()  # tasks seed torch's one global generator


@dataclass(frozen=True)
class Order:
    run: str  # unique
    jobs: tuple[Job, ...] = field(compare=False)
    store: Path
    folder: Path  # which the jobs' relative paths start from
    device: str | None
    threads: int  # the client's, because the count decides rounding


@dataclass(frozen=True)
class Outcome:
    seconds: float = 0.0
    error: str | None = None


def hardware(order: Order) -> Hardware:
    return Hardware.here(order.device)


def inventory_of(plans: Sequence[Plan]) -> dict[str, object]:
    """All that must be the same on the client and on a worker, by the words that name it in a message."""
    found: dict[str, object] = {f"version of {name}": each for name, each in library_versions().items()}
    found["version of armorbench"] = version("armorbench"), core_fingerprint()
    for index, plan in enumerate(plans):
        job = f" in job {index}" * (len(plans) > 1)
        found |= {f"{kind} '{name}'{job}": member.fingerprint for (kind, name), member in plan.cast.members.items()}
        found[f"copy of the frames of {plan.site.title}{job}"] = digest(
            [task.identity for task in plan.groundwork()[:3]]
        )
    return found


@contextlib.contextmanager
def _as_the_client(order: Order) -> Iterator[None]:
    with _ONE_AT_A_TIME, contextlib.chdir(order.folder if order.folder.is_dir() else "."):
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        torch.set_num_threads(min(order.threads, cores or 1))
        yield


@lru_cache(maxsize=2)
def _planned(order: Order) -> tuple[list[Plan], dict[str, Task], Store]:
    registry, tasks = Registry.discover(), {}
    plans = [Plan(job, registry, lambda note: None, hardware(order)) for job in order.jobs]
    todo = [task for plan in plans for task in (*plan.groundwork(), *plan.goals())]
    while todo:
        if (task := todo.pop()).key not in tasks:
            tasks[task.key] = task
            todo += task.inputs.values()
    return plans, tasks, Store(order.store)


def inventory(order: Order) -> dict[str, object]:
    with _as_the_client(order):
        return inventory_of(_planned(order)[0])


def compute(order: Order, key: str, failures: Mapping[str, str], *inputs: Outcome) -> Outcome:
    for outcome in inputs:
        if outcome.error:
            return outcome
    with _as_the_client(order):
        _, tasks, store = _planned(order)
        if key not in tasks:
            raise ArmorbenchError("A worker that joined after the start has other plugins, data or versions.")
        executor = Executor(store)
        executor.failures.update(failures)
        try:
            return Outcome(executor.obtain(tasks[key]).facts["seconds"])
        except PluginError as error:
            return Outcome(error=str(error))
