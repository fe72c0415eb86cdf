"""From a finished plan's artifacts to cells and rows."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from importlib.metadata import version

from armorbench import protocol
from armorbench.errors import PluginError
from armorbench.files import sha256
from armorbench.registry.fingerprint import core_fingerprint, digest, library_versions, options
from armorbench.registry.options import to_json
from armorbench.runner.artifacts import matches_of, patch_of, sightings, threshold_of
from armorbench.runner.flags import Attempt, flags_of
from armorbench.runner.graph import Task
from armorbench.runner.model import Model, Part, Recipe
from armorbench.runner.plan import CellTasks, Plan
from armorbench.runner.ranking import rank
from armorbench.runner.results import Cell, Context, Cost, Evidence, Failure, Results, Row, Setup
from armorbench.runner.store import Artifact
from armorbench.scoring import metrics
from armorbench.scoring.intervals import lowest, scene_interval
from armorbench.scoring.matching import Matches, Scores

Obtain = Callable[[Task], Artifact]


def tally(plans: Sequence[Plan], obtain: Obtain) -> Results:
    results = Results(schema=1, cells=[], rows=[], setups=[])
    for index, plan in enumerate(plans):
        _JobTally(results, plan, index, obtain, prefix=f"{index}-" if len(plans) > 1 else "").add()
    for standing in (standing for board in rank(results) for standing in board.standings):
        for row in (trial.row for trial in standing.trials):
            row.rank, row.tied_with, row.unreliable = standing.rank, list(standing.tied_with), standing.unreliable
    return results


def context_of(plan: Plan, index: int = 0) -> Context:
    return Context(
        setup=index,
        site=plan.site.title,
        synthetic=plan.site.plugin.synthetic,
        detector=plan.detector.title,
        budget=plan.job.budget,
        protocol=protocol.VERSION,
        split=plan.job.split,
        condition=plan.job.condition,
        patch_area=plan.geometry.area,
        train_frames=plan.train_frames,
        seed=plan.job.seed,
    )


class _JobTally:
    def __init__(self, results: Results, plan: Plan, index: int, obtain: Obtain, prefix: str) -> None:
        self.results, self.plan, self.index, self.prefix, self._obtain = results, plan, index, prefix, obtain
        self.context, self.seconds = context_of(plan, index).model_dump(), dict[str, float]()
        self.costs: dict[str, Cost] = {}
        self.threads: set[int] = set()  # that the artifacts were computed with, which may have been in another run

    def obtain(self, task: Task) -> Artifact:
        artifact = self._obtain(task)
        self.seconds[task.label] = round(artifact.facts["seconds"], 2)
        self.threads.add(artifact.facts["threads"])
        return artifact

    def add(self) -> None:
        errors = dict(self.plan.failures)
        for defense in self.plan.rows:
            try:
                self._add_row(defense, errors)
            except PluginError as error:
                errors |= {(defense, attack): str(error) for attack in self.plan.attacks}
        self.results.failures += [
            Failure(setup=self.index, defense=defense, attack=attack, error=error)
            for (defense, attack), error in errors.items()
        ]
        self.results.setups.append(self._setup())

    def _stem(self, name: str) -> str:
        return self.prefix + name.replace(" ", "")

    def _add_row(self, defense: str, errors: dict[tuple[str, str], str]) -> None:
        plan, tasks = self.plan, self.plan.rows[defense]
        trained = [self.obtain(task) for task in tasks.training]
        threshold, clean = threshold_of(self.obtain(tasks.validation)), self.obtain(tasks.cells["clean"].cars)
        rates = [self._decoy_rate(tasks.noise_decoys, threshold)]
        other_classes = self.obtain(tasks.other_classes).facts["classes"] if tasks.other_classes else {}
        clean_confidences = metrics.confidences(matches_of(clean))
        attempts, covers = dict[str, Attempt](), []
        for attack, cell_tasks in tasks.cells.items():
            try:
                if cover := tasks.covers.get(attack):
                    covered = matches_of(self.obtain(cover.cars))
                    covers.append((metrics.recall(covered, threshold), self._decoy_rate(cover.decoys, threshold)))
                attempts[attack] = self._attempt(defense, attack, cell_tasks, threshold, clean_confidences)
            except PluginError as error:
                errors[defense, attack] = str(error)

        cells = [attempt.cell for attempt in attempts.values()]
        worst = min(cells, key=lambda cell: cell.recall) if len(cells) == len(plan.attacks) else None
        cover_recall, cover_decoy_rate = min(covers, key=lambda pair: pair[0], default=(None, None))
        row = Row(
            **self.context,
            defense=defense,
            threshold=threshold,
            clean_recall=cells[0].recall,
            robust_recall=worst.recall if worst else None,
            worst_attack=worst.attack if worst else None,
            interval=lowest([cell.interval for cell in cells]) if worst else None,
            decoy_rate=max(
                (rate for rate in (*rates, *(cell.decoy_rate for cell in cells)) if rate is not None), default=None
            ),
            training_steps=sum(plan.training_effort(member.plugin).steps for member in plan.trainers(defense)),
            flags=[],
            cover_recall=cover_recall,
            cover_decoy_rate=cover_decoy_rate,
            other_classes=other_classes,
            chain=[member.name for member in plan.chain(defense)],
            model=f"models/{self._stem(defense)}.json",
        )
        row.flags = flags_of(row, attempts, wrapped=bool(plan.overriding(defense, "preprocess", "predict")))
        self.results.cells += cells
        self.results.rows.append(row)
        self.results._models[self.index, defense] = Model(
            self._recipe(defense, clean), trained[-1].tensors if trained else {}
        )
        self.costs[defense] = Cost(
            training_seconds=round(sum(each.facts["seconds"] for each in trained), 1),
            frame_milliseconds=round(1000 * clean.facts["seconds_per_frame"], 2),
        )

    def _attempt(self, defense: str, attack: str, tasks: CellTasks, threshold: float, clean: Scores) -> Attempt:
        patch, detected = patch_of(self.obtain(tasks.patch)), self.obtain(tasks.cars)
        frames = sightings(detected)
        matches = [frame.matches() for frame in frames]
        scenes = _by_scene([frame.scene for frame in frames], matches, threshold)
        conf, conf_std = metrics.conf(matches)
        stem = self._stem(f"{defense}.{attack}")
        cell = Cell(
            **self.context,
            defense=defense,
            attack=attack,
            conf=conf,
            conf_std=conf_std,
            ap=metrics.average_precision(matches),
            recall=metrics.recall(matches, threshold),
            recall_at_half=metrics.recall(matches, 0.5),
            interval=scene_interval(scenes.values()),
            aorr=metrics.aorr(clean, metrics.confidences(matches)),
            decoy_rate=self._decoy_rate(tasks.decoys, threshold),
            cars=len(clean),
            false_alarms=metrics.false_alarms(matches, threshold),
            blacked_out=detected.facts["blacked_out"],
            mask_iou=detected.facts["mask_iou"],
            stray_pixels=detected.facts["stray_pixels"],
            scenes=scenes,
            curve=list(patch.curve) if patch else [],
            placement=patch.placement if patch else None,
            patch=f"patches/{stem}.png" if patch else None,
            picture=f"pictures/{stem}.jpg",
        )
        pictured = [frame for frame in frames if frame.picture is not None]
        self.results._evidence[self.index, defense, attack] = Evidence(patch, pictured)
        return Attempt(self.plan.cast.get("attack", attack).plugin, patch, cell)

    def _decoy_rate(self, task: Task | None, threshold: float) -> float | None:
        if task and len(scores := self.obtain(task).tensors["scores"]):
            return float((scores > threshold).double().mean())
        return None

    def _recipe(self, defense: str, clean: Artifact) -> Recipe:
        plan = self.plan
        trainers = "+".join(member.name for member in plan.trainers(defense))
        return Recipe(
            detector=Part.of(plan.detector),
            wrappers=[*map(Part.of, plan.overriding(defense, "modify", "preprocess", "predict"))],
            weights=f"{self._stem(trainers)}.safetensors" if trainers else None,
            scaling=plan.imagery.scaling,
            frame_side=math.ceil(clean.tensors["sizes"].amax(1).median()),
            car_length=plan.imagery.car_length,
        )

    def _setup(self) -> Setup:
        plan = self.plan
        plugins = [
            {
                "kind": member.entry.kind,
                "name": member.name,
                "of": member.entry.variant_of,
                "starts_from": getattr(member.plugin, "starts_from", None),
                "package": member.entry.package,
                "summary": member.entry.summary,
                "options": to_json(options(member.plugin)),
                "fingerprint": member.fingerprint,
                "files": [*map(sha256, member.plugin.files())] if member.entry.kind != "site" else [],
            }
            for member in plan.cast.members.values()
        ]
        return Setup(
            **self.context,
            scored_frames=plan.scored_frames,
            scale=plan.imagery.scale,
            median_box=plan.geometry.median_box,
            device=plan.hardware.device.type,
            threads=min(self.threads) if len(self.threads) == 1 else None,
            precision=plan.hardware.precision,
            data=digest([task.identity[1:] for task in (plan.train, plan.validation, plan.scored)]),
            code=core_fingerprint(),
            versions={"armorbench": version("armorbench"), **library_versions()},
            plugins=plugins,
            job=to_json(plan.job.model_dump(exclude={"device"}, exclude_defaults=True, warnings=False)),
            seconds=self.seconds,
            costs=self.costs,
        )


def _by_scene(scenes: Sequence[str], matches: Sequence[Matches], threshold: float) -> dict[str, tuple[int, int]]:
    found_at: dict[str, list[float]] = defaultdict(list)
    for scene, frame in zip(scenes, matches, strict=True):
        found_at[scene] += frame.found_at.tolist()
    return {scene: (sum(score > threshold for score in scores), len(scores)) for scene, scores in found_at.items()}
