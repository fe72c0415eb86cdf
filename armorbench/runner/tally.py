"""From a finished plan's artifacts to cells and rows."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from importlib.metadata import version
from typing import Any

from armorbench import protocol
from armorbench.devices import gradient_precision
from armorbench.registry.fingerprint import core_fingerprint, digest, library_versions, options
from armorbench.registry.options import to_json
from armorbench.runner.graph import Task
from armorbench.runner.plan import Plan
from armorbench.runner.results import Cell, Context, Evidence, Results, Row, Setup
from armorbench.runner.store import Artifact
from armorbench.runner.work import patch_of, sightings
from armorbench.scoring import metrics
from armorbench.scoring.intervals import scene_interval
from armorbench.scoring.matching import Matches

Obtain = Callable[[Task], Artifact]


def tally(plans: Sequence[Plan], obtain: Obtain) -> Results:
    results = Results(schema=1, cells=[], rows=[], setups=[])
    for index, plan in enumerate(plans):
        context = context_of(plan, index).model_dump()
        seconds: dict[str, float] = {}

        def timed(task: Task, seconds: dict[str, float] = seconds) -> Artifact:
            artifact = obtain(task)
            seconds[task.label] = round(artifact.facts["seconds"], 2)
            return artifact

        for defense in plan.rows:
            _add_row(results, plan, defense, context, timed, prefix=f"{index}-" if len(plans) > 1 else "")
        results.setups.append(_setup(plan, context, seconds))
    return results


def threshold_of(validation: Artifact) -> float:
    return metrics.operating_threshold([frame.matches() for frame in sightings(validation)])


def context_of(plan: Plan, index: int = 0) -> Context:
    return Context(
        setup=index,
        site=plan.site.name,
        synthetic=plan.site.plugin.synthetic,
        detector=plan.detector.name,
        budget=plan.job.budget,
        protocol=protocol.VERSION,
        split=plan.job.split,
        condition=plan.job.condition,
        patch_area=plan.geometry.area,
        train_frames=plan.train.units,
        seed=plan.job.seed,
    )


def _add_row(results: Results, plan: Plan, defense: str, context: dict[str, Any], obtain: Obtain, prefix: str) -> None:
    tasks = plan.rows[defense]
    for training in tasks.training:
        obtain(training)
    threshold = threshold_of(obtain(tasks.validation))
    cells: list[Cell] = []
    confidences = {}
    for attack, cell_tasks in tasks.cells.items():
        patch, detected = patch_of(obtain(cell_tasks.patch)), obtain(cell_tasks.cars)
        frames = sightings(detected)
        matches = [frame.matches() for frame in frames]
        confidences[attack] = metrics.confidences(matches)
        scenes = _by_scene([frame.scene for frame in frames], matches, threshold)
        conf, conf_std = metrics.conf(matches)
        stem = f"{prefix}{defense.replace(' ', '')}.{attack}"
        cell = Cell(
            **context,
            defense=defense,
            attack=attack,
            conf=conf,
            conf_std=conf_std,
            ap=metrics.average_precision(matches),
            recall=metrics.recall(matches, threshold),
            recall_at_half=metrics.recall(matches, 0.5),
            interval=scene_interval(scenes.values()),
            aorr=metrics.aorr(confidences["clean"], confidences[attack]),
            decoy_rate=_decoy_rate(obtain(cell_tasks.decoys), threshold),
            cars=len(confidences[attack]),
            false_alarms=metrics.false_alarms(matches, threshold),
            blacked_out=detected.facts["blacked_out"],
            mask_iou=detected.facts["mask_iou"],
            scenes=scenes,
            curve=list(patch.curve) if patch else [],
            patch=f"patches/{stem}.png" if patch else None,
            picture=f"pictures/{stem}.jpg",
        )
        cells.append(cell)
        pictured = [frame for frame in frames if frame.picture is not None]
        results._evidence[cell.setup, defense, attack] = Evidence(patch, pictured)

    rates = [_decoy_rate(obtain(tasks.noise_decoys), threshold), *(cell.decoy_rate for cell in cells)]
    decoy_rate = max((rate for rate in rates if rate is not None), default=None)
    worst = min(cells, key=lambda cell: cell.recall)
    intervals = [cell.interval for cell in cells if cell.interval]
    row = Row(
        **context,
        defense=defense,
        threshold=threshold,
        clean_recall=cells[0].recall,
        robust_recall=worst.recall,
        worst_attack=worst.attack,
        # Any attack may be the truly worst one, so each end is the lowest over all of them.
        interval=(min(low for low, _ in intervals), min(high for _, high in intervals)) if intervals else None,
        decoy_rate=decoy_rate,
        training_steps=len(tasks.training) * plan.budget.training.steps,
        flags=["high-decoy-rate"] if (decoy_rate or 0) > protocol.HIGH_DECOY_RATE else [],
    )
    results.cells += cells
    results.rows.append(row)


def _by_scene(scenes: Sequence[str], matches: Sequence[Matches], threshold: float) -> dict[str, tuple[int, int]]:
    found_at: dict[str, list[float]] = defaultdict(list)
    for scene, frame in zip(scenes, matches, strict=True):
        found_at[scene] += frame.found_at.tolist()
    return {scene: (sum(score > threshold for score in scores), len(scores)) for scene, scores in found_at.items()}


def _decoy_rate(decoys: Artifact, threshold: float) -> float | None:
    scores = decoys.tensors["scores"]
    return float((scores > threshold).double().mean()) if len(scores) else None


def _setup(plan: Plan, context: dict[str, Any], seconds: dict[str, float]) -> Setup:
    plugins = [
        {
            "kind": member.entry.kind,
            "name": member.name,
            "package": member.entry.package,
            "options": to_json(options(member.plugin)),
            "fingerprint": member.fingerprint,
        }
        for member in plan.cast.members.values()
    ]
    return Setup(
        **context,
        scored_frames=plan.scored.units,
        scale=plan.scale,
        median_box=plan.geometry.median_box,
        device=plan.device.type,
        precision=str(gradient_precision(plan.device)).removeprefix("torch."),
        data=digest([task.identity for task in (plan.train, plan.validation, plan.scored)]),
        code=core_fingerprint(),
        versions={"armorbench": version("armorbench"), **library_versions()},
        plugins=plugins,
        seconds=seconds,
    )
