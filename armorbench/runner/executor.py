"""Doing tasks one after another in this process."""

import contextlib
import time
from collections.abc import Iterable
from dataclasses import replace

import torch

from armorbench.devices import reuse_freed_memory
from armorbench.errors import ArmorbenchError, PluginError, explain
from armorbench.registry.fingerprint import core_fingerprint
from armorbench.runner.graph import Task, pending
from armorbench.runner.pace import Pace
from armorbench.runner.store import Artifact, Store


class Watcher:
    """Is told how a run goes. This one shows nothing."""

    def note(self, message: str) -> None:
        """Something the user should know, which does not stop the run."""

    def progress(self, label: str, done: float, seconds_left: float) -> None:
        """The share of the current task that is done, and the estimate for the whole run."""

    def finished(self, label: str, seconds: float, seconds_left: float) -> None:
        """A task was computed and stored."""


class Executor:
    def __init__(self, store: Store | None = None, watcher: Watcher | None = None) -> None:
        self.store, self.watcher = store or Store(), watcher or Watcher()
        self.failures: dict[str, str] = {}  # by key. They are not stored, so the next run tries again.
        self._pace = Pace(self.store)
        self._waiting: list[Task] = []

    def estimate(self, goals: Iterable[Task]) -> list[tuple[str, float]]:
        """The label and estimated seconds of each task that is left."""
        return [(task.label, self._pace.seconds(task)) for task in pending(goals, self.store)]

    def complete(self, goals: Iterable[Task], later: Iterable[Task] = ()) -> None:
        """Bring `goals` into the store, but for those whose plugins fail. `later` counts towards the time left."""
        todo = pending(goals, self.store)
        self._waiting = pending([*todo, *later], self.store)
        for task in todo:
            self._waiting.pop(0)
            with contextlib.suppress(PluginError):
                self.obtain(task)

    def obtain(self, task: Task) -> Artifact:
        """The task's artifact: from the store if it is there and sound, or else computed now."""
        if task.key in self.failures:
            raise PluginError(self.failures[task.key])
        if artifact := self.store.load(task.key):
            return artifact
        inputs = {name: self.obtain(needed) for name, needed in task.inputs.items()}
        with self.store.lock(task.key):
            if self.store.load(task.key) is None:  # another run may have made it meanwhile
                self._compute(task, inputs)
            artifact = self.store.load(task.key)  # so that fresh and resumed runs go on from the same bytes
        if artifact is None:
            raise ArmorbenchError(f"{self.store.path(task.key)} vanished or was damaged as soon as it was written.")
        return artifact

    def _later(self) -> float:
        return sum(map(self._pace.seconds, self._waiting))

    def _compute(self, task: Task, inputs: dict[str, Artifact]) -> None:
        reuse_freed_memory()
        started, later = time.perf_counter(), self._later()
        first: tuple[float, float] | None = None  # the first tick, by which imports and set-up are over
        measured: float | None = None

        def tick(done: float) -> None:
            nonlocal first, measured
            now = time.perf_counter()
            first = first or (now, done)
            if now - first[0] > 1 and done > first[1]:
                measured = (now - first[0]) / (done - first[1])
            self.watcher.progress(task.label, done, later + (1 - done) * (measured or self._pace.seconds(task)))

        self.watcher.progress(task.label, 0, later + self._pace.seconds(task))
        try:
            artifact = task.work(tick=tick, **inputs)
        except (Exception, SystemExit) as error:
            message = f"Could not {task.label}. {explain(error)}"
            if task.activity == "read":  # without its frames, nothing of the job can run
                raise ArmorbenchError(message) from error
            self.failures[task.key] = message
            self.watcher.note(message)
            raise PluginError(message) from error
        seconds = time.perf_counter() - started
        about = {
            "seconds": seconds,
            "activity": task.activity,
            "core": core_fingerprint(),
            "threads": torch.get_num_threads(),
        }
        try:
            self.store.save(task.key, replace(artifact, facts=artifact.facts | about))
        except OSError as error:
            raise ArmorbenchError(
                f"Could not write to the store in {self.store.root}: {error}. Finished work is kept. "
                "Make room, with 'armorbench cache prune' for instance, and run the same command again."
            ) from error
        if measured:
            self._pace.record(task, measured)
        self.watcher.finished(task.label, seconds, self._later())
