"""Scoring photographs of cars with and without a printed patch."""

from collections.abc import Collection
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from armorbench.data.frame import Frame, car_sizes, protocol_scale
from armorbench.data.images import image_size, list_images
from armorbench.data.labels.yolo import read_yolo
from armorbench.data.scaling import Scaling
from armorbench.errors import ArmorbenchError
from armorbench.protocol import CAR_LENGTH
from armorbench.runner.artifacts import matches_of, threshold_of
from armorbench.runner.bench import Bench
from armorbench.runner.executor import Watcher
from armorbench.runner.job import Job
from armorbench.runner.results import Context
from armorbench.runner.tally import context_of
from armorbench.scoring import metrics
from armorbench.scoring.matching import Matches


class FolderScores(BaseModel):
    cars: int
    conf: float
    conf_std: float
    recall: float
    recall_at_half: float


class PhysicalRow(BaseModel):
    defense: str
    threshold: float
    clean: FolderScores
    patched: FolderScores
    aorr: float | None


class PhysicalStudy(Context):
    paired: bool  # whether AORR compares each car with itself, or else with the mean clean car
    rows: list[PhysicalRow]


def physical(
    job: Job, clean: str | Path, patched: str | Path, *, classes: Collection[int] = (), watcher: Watcher | None = None
) -> PhysicalStudy:
    """Show two folders of labelled photographs to each of the job's rows, as trained and thresholded on its site."""
    folders = {"clean": _photographs(Path(clean), classes), "patched": _photographs(Path(patched), classes)}
    bench = Bench(job, watcher=watcher)
    (plan,), obtain = bench.plans, bench.executor.obtain
    plan.require_sound()
    zoom = plan.imagery.car_length / CAR_LENGTH
    side = plan.site.plugin.frame_side
    scales = {
        kind: side / max(frames[0].size) if side else zoom * protocol_scale(frames) for kind, frames in folders.items()
    }
    read = {
        kind: plan.imagery.read(f"{kind} photographs", frames, Scaling(factor=scales[kind]))
        for kind, frames in folders.items()
    }
    tasks = {row: [plan.score(row, f"on {kind} photographs", read[kind]) for kind in read] for row in plan.rows}
    bench.executor.complete(task for row in plan.rows for task in (plan.rows[row].validation, *tasks[row]))
    counts = ([len(frame.labels(scales[kind])[0]) for frame in frames] for kind, frames in folders.items())
    paired, rows = next(counts) == next(counts), []
    for row in plan.rows:
        threshold = threshold_of(obtain(plan.rows[row].validation))
        without, with_patch = (matches_of(obtain(task)) for task in tasks[row])
        before, after = metrics.confidences(without), metrics.confidences(with_patch)
        aorr = metrics.aorr(before if paired else np.full_like(after, before.mean()), after)
        scores = {"clean": _scores(without, threshold), "patched": _scores(with_patch, threshold)}
        rows.append(PhysicalRow(defense=row, threshold=threshold, aorr=aorr, **scores))
    return PhysicalStudy(**context_of(plan).model_dump(), paired=paired, rows=rows)


def _scores(frames: list[Matches], threshold: float) -> FolderScores:
    conf, conf_std = metrics.conf(frames)
    recalls = {"recall": metrics.recall(frames, threshold), "recall_at_half": metrics.recall(frames, 0.5)}
    return FolderScores(cars=len(metrics.confidences(frames)), conf=conf, conf_std=conf_std, **recalls)


def _photographs(folder: Path, classes: Collection[int]) -> list[Frame]:
    images = list_images(folder / "images" if (folder / "images").is_dir() else folder)
    home = images[0].absolute().parent
    places = [home, home / "yolo-labels", home / "labels", *([home.parent / "labels"] * (home.name == "images"))]
    frames, seen = [], set()
    for image in images:
        label = next((path for place in places if (path := place / f"{image.stem}.txt").is_file()), None)
        if label is None:
            raise ArmorbenchError(
                f"{image} has no {image.stem}.txt beside it, in labels/ or in yolo-labels/. "
                "A photograph with no car needs an empty one."
            )
        size = image_size(image)
        ids, boxes = read_yolo(label, size)
        seen.update(ids.tolist())
        car = np.isin(ids, list(classes) or ids)
        frames.append(
            Frame(name=image.name, split="test", scene="", image=image, size=size, cars=boxes[car], ignore=boxes[~car])
        )
    if len(seen) > 1 and not classes:
        raise ArmorbenchError(f"The labels in {folder} have the classes {sorted(seen)}. Name the cars with --classes.")
    if not len(car_sizes(frames)):
        raise ArmorbenchError(f"The labels in {folder} hold no whole car. Their classes are {sorted(seen)}.")
    return frames
