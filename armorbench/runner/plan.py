"""The task graph of one job: site -> defense -> attack -> detections."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from armorbench.contracts import Attack, Defense, Detector, Site
from armorbench.data.frame import Frame, Split, car_sizes, protocol_scale, spread
from armorbench.devices import gradient_precision, pick_device
from armorbench.errors import ArmorbenchError, unknown
from armorbench.files import sha256
from armorbench.patches.placement import Geometry
from armorbench.protocol import BUDGETS, PATCH_AREA
from armorbench.registry.catalogue import Registry
from armorbench.registry.fingerprint import digest
from armorbench.runner import work
from armorbench.runner.cast import Cast, Member
from armorbench.runner.graph import Task
from armorbench.runner.job import Job
from armorbench.runner.store import Artifact
from armorbench.scoring.conditions import CONDITIONS


@dataclass(frozen=True)
class CellTasks:
    patch: Task
    cars: Task
    decoys: Task


@dataclass(frozen=True)
class RowTasks:
    training: list[Task]
    validation: Task
    noise_decoys: Task
    cells: dict[str, CellTasks]  # by attack

    def goals(self) -> list[Task]:
        cells = [task for cell in self.cells.values() for task in (cell.patch, cell.cars, cell.decoys)]
        return [*self.training, self.validation, self.noise_decoys, *cells]


class Plan:
    """Making a plan checks every name, option and label, and computes nothing."""

    def __init__(self, job: Job, registry: Registry, note: Callable[[str], None]) -> None:
        for what, name, known in (("budget", job.budget, BUDGETS), ("condition", job.condition, CONDITIONS)):
            if name not in known:
                raise unknown(what, name, known)
        self.job, self.budget, self.device = job, BUDGETS[job.budget], pick_device(job.device)
        self.cast = Cast(job, registry, note)
        self.site: Member[Site] = self.cast.get("site", job.site)
        self.detector: Member[Detector] = self.cast.get("detector", job.detector)
        self.defenses = self.cast.expand("defense", [*job.defenses, *(["none"] if job.baseline else [])])
        self.attacks = self.cast.expand("attack", ["clean", *job.attacks])

        frames = list(self.site.plugin.frames())
        self.scale, self.geometry = _measure(self.site.plugin, self._split(frames, "train"), job.patch_area)
        self.train = self._read(frames, "train", job.train_frames or self.budget.train_frames)
        self.validation = self._read(frames, "validation", self.budget.validation_frames)
        self.scored = self._read(frames, job.split, job.test_frames or self.budget.test_frames)
        self.rows = {name: self._row(name) for name in self.defenses}

    def goals(self) -> list[Task]:
        return [task for row in self.rows.values() for task in row.goals()]

    def setting(self, detector: Member[Detector] | None = None) -> work.Setting:
        return work.Setting((detector or self.detector).plugin, self.geometry, self.job.seed, self.device)

    def _identity(self, detector: Member[Detector] | None = None) -> object:
        """The identity of `setting`, but for its geometry."""
        precision = str(gradient_precision(self.device))
        return (detector or self.detector).fingerprint, self.job.seed, self.device.type, precision

    def _split(self, frames: Sequence[Frame], split: Split) -> list[Frame]:
        chosen = [frame for frame in frames if frame.split == split]
        if not chosen:
            raise ArmorbenchError(f"The site '{self.site.name}' has no {split} frames.")
        return chosen

    def _read(self, frames: Sequence[Frame], split: Split, count: int | None) -> Task:
        chosen = spread(self._split(frames, split), count)
        return self.read(f"{split} frames of {self.site.name}", chosen, self.scale)

    def read(self, what: str, frames: Sequence[Frame], scale: float) -> Task:
        if not len(car_sizes(frames, scale)):
            raise ArmorbenchError(f"The {len(frames)} {what} hold no whole car.")
        return Task(
            activity="read",
            label=f"read {len(frames)} {what}",
            work=partial(work.read_frames, frames, scale),
            inputs={},
            identity=(self.site.fingerprint, scale, digest(*map(_content, frames))),
            units=len(frames),
            alike=self.site.name,
        )

    def chain(self, row: str) -> list[Member[Defense]]:
        return self.cast.chain(row, self.geometry)

    def _trainers(self, row: str) -> list[Member[Defense]]:
        return [member for member in self.chain(row) if member.plugin.recipe(self.geometry)]

    def _overriding(self, row: str, *methods: str) -> list[Member[Defense]]:
        return [member for member in self.chain(row) if member.plugin.overrides(*methods)]

    def training(self, row: str) -> list[Task]:
        """The trainings of a row, each starting from the one before."""
        tasks: list[Task] = []
        effort = self.budget.training
        usual = replace(self.geometry, area=PATCH_AREA)
        for member in self._trainers(row):
            # A recipe that ignores the patch's size is trained once for all patch areas.
            same = member.plugin.recipe(self.geometry) == member.plugin.recipe(usual)
            task = Task(
                activity="train",
                label=f"train {member.name}",
                work=partial(work.train_defense, self.setting(), member.plugin, effort),
                inputs={"frames": self.train, **_weights(tasks)},
                identity=(self._identity(), usual if same else self.geometry, member.fingerprint, effort),
                units=effort.steps * effort.crops,
                alike=f"{self.detector.name} {self.device}",
            )
            tasks.append(task)
        return tasks

    def patch(self, name: str, row: str, wanted_by: Sequence[str] = ()) -> Task:
        """Rows that give the attacker the same network share the task."""
        if name in wanted_by:
            raise ArmorbenchError(f"The attack '{name}' starts from itself.")
        member: Member[Attack] = self.cast.get("attack", name)
        attack, effort = member.plugin, self.budget.crafting
        detector = self.cast.get("detector", attack.detector) if attack.detector and attack.knows == "base" else None
        informed = attack.knows == "weights"
        trainers, modifiers = (self._trainers(row), self._overriding(row, "modify")) if informed else ([], [])
        victim = "+".join(member.name for member in trainers + modifiers)
        inputs = {"frames": self.train, **_weights(self.training(row) if informed else [])}
        if attack.starts_from:
            inputs["start"] = self.patch(attack.starts_from, row, [*wanted_by, name])
        idle = attack.knows == "nothing" or (not victim and "start" in inputs)
        trainer, changes = trainers[-1].plugin if trainers else None, [each.plugin for each in modifiers]
        return Task(
            activity="craft",
            label=f"craft {name}" + (f" against {victim}" if victim else ""),
            work=partial(work.craft_patch, self.setting(detector), attack, effort, trainer, changes),
            inputs=inputs,
            identity=(
                self._identity(detector),
                self.geometry,
                [each.fingerprint for each in (member, *modifiers)],
                effort,
            ),
            units=1 if idle else effort.steps * effort.crops,
            alike=f"{(detector or self.detector).name} {self.device} {idle}",
        )

    def score(
        self,
        row: str,
        what: str,
        frames: Task,
        patch: Task | None = None,
        condition: str = "none",
        function: Callable[..., Artifact] = work.detect_cars,
    ) -> Task:
        wrappers = self._overriding(row, "modify", "preprocess", "predict")
        return Task(
            activity="score",
            label=f"score {row} {what}",
            work=partial(function, self.setting(), [member.plugin for member in wrappers], CONDITIONS[condition]),
            inputs={"frames": frames, **_weights(self.training(row)), **({"patch": patch} if patch else {})},
            identity=(
                self._identity(),
                self.geometry,
                [each.fingerprint for each in wrappers],
                condition,
                function.__name__,
            ),
            units=frames.units,
            alike=" ".join([self.detector.name, str(self.device), *(member.name for member in wrappers)]),
        )

    def _decoys(self, row: str, name: str, patch: Task | None) -> Task:
        task = self.score(row, f"on {name} decoys", self.scored, patch, self.job.condition, work.detect_decoys)
        return replace(task, units=1 if name == "clean" else math.ceil(task.units / 2))

    def _row(self, row: str) -> RowTasks:
        cells = {}
        for name in self.attacks:
            patch = self.patch(name, row)
            cars = self.score(row, f"under {name}", self.scored, patch, self.job.condition)
            cells[name] = CellTasks(patch, cars, self._decoys(row, name, patch))
        validation = self.score(row, "for its threshold", self.validation)
        return RowTasks(self.training(row), validation, self._decoys(row, "noise", None), cells)


def _weights(training: Sequence[Task]) -> dict[str, Task]:
    return {"weights": training[-1]} if training else {}


def _measure(site: Site, train: Sequence[Frame], area: float) -> tuple[float, Geometry]:
    """The site's scale and patch sizes, from all its training frames, however few of them the job uses."""
    scale = site.frame_side / max(train[0].size) if site.frame_side else protocol_scale(train)
    width, length = np.median(np.sort(car_sizes(train, scale), 1), 0).tolist()
    if site.patch_box:
        return scale, Geometry(math.prod(site.patch_box) / (length * width), (length, width), upright=True)
    return scale, Geometry(area, (length, width))


def _content(frame: Frame) -> object:
    image = sha256(frame.image) if isinstance(frame.image, Path) else None
    boxes = [np.asarray(each).tolist() for each in (frame.cars, frame.ignore)]
    return frame.name, frame.scene, frame.size, frame.window, image, boxes
