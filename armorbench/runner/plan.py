"""The task graph of one job: site -> defense -> attack -> detections."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

from armorbench.contracts import Attack, Defense, Detector, Site
from armorbench.data.frame import spread
from armorbench.devices import Hardware
from armorbench.errors import ArmorbenchError, PluginError, unknown
from armorbench.patches.placement import Geometry
from armorbench.protocol import BUDGETS, COVER_AREA, PATCH_AREA, Effort
from armorbench.registry.catalogue import Registry
from armorbench.runner import work
from armorbench.runner.cast import Cast, Member, recipe_of
from armorbench.runner.graph import Task
from armorbench.runner.imagery import Imagery
from armorbench.runner.job import Job
from armorbench.runner.store import Artifact
from armorbench.scoring.conditions import CONDITIONS

_KNOWN = {"weights": ("modify",), "pipeline": ("modify", "preprocess", "predict")}  # the methods that an attack sees
_COVER_STEPS, _COVER_FRAMES = 0.06, 0.125  # the audit's shares of the budget


@dataclass(frozen=True)
class CellTasks:
    patch: Task
    cars: Task
    decoys: Task | None  # none for a patch that only checks another attack

    def goals(self) -> list[Task]:
        return [task for task in (self.patch, self.cars, self.decoys) if task]


@dataclass(frozen=True)
class RowTasks:
    training: list[Task]
    validation: Task
    noise_decoys: Task
    other_classes: Task | None
    cells: dict[str, CellTasks] = field(default_factory=dict)  # by attack
    covers: dict[str, CellTasks] = field(default_factory=dict)  # the audit's: the same attack over the whole car

    def goals(self) -> list[Task]:
        own = [task for task in (*self.training, self.validation, self.noise_decoys, self.other_classes) if task]
        return own + [task for cell in (*self.cells.values(), *self.covers.values()) for task in cell.goals()]


class Plan:
    """Making a plan checks every name, option and label, and computes nothing."""

    def __init__(
        self, job: Job, registry: Registry, note: Callable[[str], None], hardware: Hardware | None = None
    ) -> None:
        for what, name, known in (("budget", job.budget, BUDGETS), ("condition", job.condition, CONDITIONS)):
            if name not in known:
                raise unknown(what, name, known)
        self.job, self.budget, self.hardware = job, BUDGETS[job.budget], hardware or Hardware.here(job.device)
        self.cast = Cast(job, registry, note)
        self.site: Member[Site] = self.cast.site()
        self.detector: Member[Detector] = self.cast.detector(self.site)
        self.defenses = self.cast.expand("defense", [*job.defenses, *(["none"] if job.baseline else [])])
        self._asked = self.cast.expand("attack", ["clean", *job.attacks])
        self.attacks = self.cast.with_checks(self._asked)

        self.imagery = imagery = Imagery(self.site, self.detector.plugin, job, note)
        self.geometry = imagery.geometry
        train = imagery.choose("train", job.train_frames or self.budget.train_frames)
        validation = imagery.choose("validation", self.budget.validation_frames)
        scored = imagery.choose(job.split, job.test_frames or self.budget.test_frames)
        self.train_frames, self.scored_frames = len(train), len(scored)
        self.train = imagery.read(f"train frames of {self.site.title}", train)
        self.validation = imagery.read(f"validation frames of {self.site.title}", validation)
        self.scored = imagery.read(f"{job.split} frames of {self.site.title}", scored)
        self.eyesight = self.score("none", "for its threshold", self.validation)  # shows whether the detector sees cars

        self.rows: dict[str, RowTasks] = {}
        self.failures: dict[tuple[str, str], str] = {}  # by row and attack: plugins that failed while being planned
        for row in self.defenses:
            self._add_row(row)

    def require_sound(self) -> None:
        """For studies, which have no way to show a failed cell."""
        for error in self.failures.values():
            raise PluginError(error)

    def groundwork(self) -> list[Task]:
        """What shows the user's mistakes soonest."""
        return [self.train, self.validation, self.scored, self.eyesight]

    def goals(self) -> list[Task]:
        return [task for row in self.rows.values() for task in row.goals()]

    def setting(self, detector: Member[Detector] | None = None, geometry: Geometry | None = None) -> work.Setting:
        return work.Setting(
            (detector or self.detector).plugin, geometry or self.geometry, self.job.seed, self.hardware.device
        )

    def _identity(self, detector: Member[Detector] | None = None) -> object:
        """The identity of `setting`, but for its geometry."""
        return (
            (detector or self.detector).fingerprint,
            self.job.seed,
            self.hardware.device.type,
            self.hardware.precision,
        )

    def chain(self, row: str) -> list[Member[Defense]]:
        return self.cast.chain(row, self.geometry)

    def trainers(self, row: str) -> list[Member[Defense]]:
        return [member for member in self.chain(row) if recipe_of(member, self.geometry)]

    def overriding(self, row: str, *methods: str) -> list[Member[Defense]]:
        return [member for member in self.chain(row) if member.plugin.overrides(*methods)]

    def training_effort(self, defense: Defense) -> Effort:
        return replace(self.budget.training, steps=max(1, round(self.budget.training.steps * defense.training_length)))

    def training(self, row: str) -> list[Task]:
        """The trainings of a row, each starting from the one before."""
        tasks: list[Task] = []
        usual = replace(self.geometry, area=PATCH_AREA)
        for member in self.trainers(row):
            # A recipe that ignores the patch's size is trained once for all patch areas.
            same = recipe_of(member, self.geometry) == recipe_of(member, usual)
            effort = self.training_effort(member.plugin)
            task = Task(
                activity="train",
                label=f"train {member.name}",
                work=partial(work.train_defense, self.setting(), member.plugin, effort),
                inputs={"frames": self.train, **_weights(tasks)},
                identity=(self._identity(), usual if same else self.geometry, member.fingerprint, effort),
                units=effort.steps * effort.crops,
                alike=f"{self.detector.title} {self.hardware.device}",
            )
            tasks.append(task)
        return tasks

    def patch(self, name: str, row: str, wanted_by: Sequence[str] = (), cover: Geometry | None = None) -> Task:
        """Rows that show the attacker the same share the task."""
        if name in wanted_by:
            raise ArmorbenchError(f"The attack '{name}' starts from itself.")
        member: Member[Attack] = self.cast.get("attack", name)
        attack, effort = member.plugin, self.budget.crafting
        effort = replace(effort, steps=math.ceil(_COVER_STEPS * effort.steps)) if cover else effort
        detector = self.cast.get("detector", attack.detector) if attack.detector and attack.knows == "base" else None
        informed = attack.knows in _KNOWN
        trainers, known = (self.trainers(row), self.overriding(row, *_KNOWN[attack.knows])) if informed else ([], [])
        victim = "+".join(member.name for member in trainers + known)
        inputs = {"frames": self.train, **_weights(self.training(row) if informed else [])}
        if attack.starts_from and not cover:
            inputs["start"] = self.patch(attack.starts_from, row, [*wanted_by, name])
        if attack.knows == "pipeline":
            inputs["validation"] = self.score(row, "for its threshold", self.validation)
        idle = attack.knows == "nothing" or (attack.knows == "weights" and not victim and "start" in inputs)
        trainer, plugins = trainers[-1].plugin if trainers else None, [each.plugin for each in known]
        return Task(
            activity="craft",
            label=f"craft {name}{' over the whole car' * bool(cover)}{f' against {victim}' * bool(victim)}",
            work=partial(work.craft_patch, self.setting(detector, cover), attack, effort, trainer, plugins),
            inputs=inputs,
            identity=(
                self._identity(detector),
                cover or self.geometry,
                [each.fingerprint for each in (member, *known)],
                effort,
            ),
            units=1 if idle else round(effort.steps * effort.crops * attack.cost),
            alike=f"{(detector or self.detector).title} {self.hardware.device} {idle} {[each.name for each in known]}",
        )

    def score(
        self,
        row: str,
        what: str,
        frames: Task,
        patch: Task | None = None,
        condition: str = "none",
        function: Callable[..., Artifact] = work.detect_cars,
        cover: Geometry | None = None,
    ) -> Task:
        wrappers = self.overriding(row, *_KNOWN["pipeline"])
        plugins, fingerprints = [each.plugin for each in wrappers], [each.fingerprint for each in wrappers]
        return Task(
            activity="score",
            label=f"score {row} {what}",
            work=partial(function, self.setting(geometry=cover), plugins, CONDITIONS[condition]),
            inputs={"frames": frames, **_weights(self.training(row)), **({"patch": patch} if patch else {})},
            identity=(self._identity(), cover or self.geometry, fingerprints, condition, function.__name__),
            units=frames.units if function is work.detect_cars else math.ceil(frames.units / 2),
            alike=" ".join([self.detector.title, str(self.hardware.device), *(member.name for member in wrappers)]),
        )

    def _cell(self, row: str, name: str, frames: Task, cover: Geometry | None = None) -> CellTasks:
        patch, what = self.patch(name, row, cover=cover), name + " over the whole car" * bool(cover)
        shown = partial(self.score, row, frames=frames, patch=patch, condition=self.job.condition, cover=cover)
        decoys = shown(f"on {what} decoys", function=work.detect_decoys) if name in self._asked[1:] else None
        return CellTasks(patch, shown(f"under {what}"), decoys)

    def _other_classes(self, row: str) -> Task | None:
        if not (self.detector.plugin.multiclass and (training := self.training(row))):
            return None
        return Task(
            activity="score",
            label=f"check the other classes of {row}",
            work=partial(work.compare_classes, self.setting()),
            inputs={"frames": self.scored, **_weights(training)},
            identity=(self._identity(), "other classes"),
            units=2 * self.scored.units,
            alike=f"{self.detector.title} {self.hardware.device}",
        )

    def _add_row(self, row: str) -> None:
        try:
            validation = self.score(row, "for its threshold", self.validation)
            noise = self.score(row, "on noise decoys", self.scored, None, self.job.condition, work.detect_decoys)
            self.rows[row] = tasks = RowTasks(self.training(row), validation, noise, self._other_classes(row))
        except PluginError as error:
            self.failures |= {(row, name): str(error) for name in self.attacks}
            return
        for name in self.attacks:
            try:
                tasks.cells[name] = self._cell(row, name, self.scored)
            except PluginError as error:
                self.failures[row, name] = str(error)
        for name in tasks.cells:
            if self.cast.get("attack", name).plugin.checked_by:
                tasks.covers[name] = self._cell(row, name, self._few_frames, replace(self.geometry, area=COVER_AREA))

    @cached_property
    def _few_frames(self) -> Task:
        with_cars = [frame for frame in self.imagery.choose(self.job.split, None) if len(frame.labels()[0])]
        few = spread(with_cars, max(2, round(_COVER_FRAMES * self.scored_frames)))
        return self.imagery.read(f"{self.job.split} frames of {self.site.title}", few)


def _weights(training: Sequence[Task]) -> dict[str, Task]:
    return {"weights": training[-1]} if training else {}
