"""Tasks, and the order to do them in."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from armorbench.registry.fingerprint import core_fingerprint, digest
from armorbench.runner.store import Artifact, Store

Activity = Literal["read", "train", "craft", "score"]


@dataclass(frozen=True, kw_only=True, eq=False)
class Task:
    """One artifact and how to make it."""

    activity: Activity
    label: str
    work: Callable[..., Artifact]  # called with `tick`, and with each input's artifact under its name
    inputs: Mapping[str, "Task"]
    identity: tuple[object, ...]  # all that decides the artifact, besides its inputs and the core's code
    units: int  # crops or frames, for estimating time
    alike: str  # tasks of one activity that share this take the same time for a unit

    @cached_property
    def key(self) -> str:
        inputs = {name: task.key for name, task in self.inputs.items()}
        return digest(self.activity, self.identity, inputs, core_fingerprint())


def pending(goals: Iterable[Task], store: Store) -> list[Task]:
    """The tasks that are needed for `goals` and not in the store, each once, inputs first."""
    found: dict[str, Task] = {}

    def visit(task: Task) -> None:
        if task.key not in found and task.key not in store:
            for needed in task.inputs.values():
                visit(needed)
            found[task.key] = task

    for goal in goals:
        visit(goal)
    return list(found.values())
