"""The paper's section V-C: the shape of a model's features, and where a patch moves them."""

from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from pydantic import BaseModel

from armorbench.data.crops import whole_frame
from armorbench.errors import ArmorbenchError
from armorbench.runner.artifacts import patch_of
from armorbench.runner.bench import Bench
from armorbench.runner.executor import Watcher
from armorbench.runner.job import Job
from armorbench.runner.results import Context
from armorbench.runner.tally import context_of
from armorbench.runner.work import paste, photograph
from armorbench.scoring.conditions import CONDITIONS
from armorbench.scoring.detections import padded

Array = NDArray[np.float64]

COMPONENTS = 30
NEIGHBOURS = 10
TANGENTS = 3
_GRID = 8  # feature maps are pooled to the size of the paper's


class Shape(NamedTuple):
    """One value for each point."""

    dimension: Array  # Levina and Bickel's maximum-likelihood estimate
    linearity_error: Array  # variance of the neighbourhood that its tangent space leaves out
    alignment: Array  # cosine between the point's move and that space


def local_shape(points: Array, moved: Array, neighbours: int = NEIGHBOURS, tangents: int = TANGENTS) -> Shape:
    """Measure `[N, D]` points, and their moves to `moved`. Repeated points count once."""
    points, first = np.unique(points, axis=0, return_index=True)
    if len(points) <= neighbours:
        raise ArmorbenchError(f"The analysis needs more than {neighbours} different frames, and has {len(points)}.")
    distances = np.stack([np.linalg.norm(points - point, axis=1) for point in points])
    nearest = distances.argsort(1)[:, : neighbours + 1]  # the point itself comes first
    radii = np.take_along_axis(distances, nearest[:, 1:], 1)
    dimension = (neighbours - 2) / np.log(radii[:, -1:] / radii[:, :-1]).sum(1)  # k - 2 makes it unbiased
    _, spread, axes = np.linalg.svd(points[nearest] - points[nearest].mean(1, keepdims=True), full_matrices=False)
    error = (spread[:, tangents:] ** 2).sum(1) / (spread**2).sum(1)
    moves = moved[first] - points
    lengths = np.linalg.norm(moves, axis=1)
    along = np.linalg.norm(np.einsum("ntd,nd->nt", axes[:, :tangents], moves), axis=1)
    return Shape(dimension, error, along[lengths > 0] / lengths[lengths > 0])  # a frame with no car does not move


class ManifoldRow(BaseModel):
    defense: str
    summary: dict[str, tuple[float, float]]  # mean and standard deviation of each measure
    values: dict[str, list[float]]


class ManifoldStudy(Context):
    attack: str
    rows: list[ManifoldRow]


def manifold(job: Job, *, watcher: Watcher | None = None) -> ManifoldStudy:
    """Measure the network of each of the job's rows, probed by its own patch of the job's one attack."""
    bench = Bench(job, watcher=watcher)
    (plan,), obtain = bench.plans, bench.executor.obtain
    if len(job.attacks) - ("clean" in job.attacks) != 1 or "all" in job.attacks:
        raise ArmorbenchError("The analysis needs exactly one attack besides 'clean'.")
    plan.require_sound()
    attack, setting = plan.attacks[1], plan.setting()
    if plan.scored.units <= NEIGHBOURS:
        raise ArmorbenchError(f"The analysis needs more than {NEIGHBOURS} frames. Raise --test-frames.")
    bench.executor.complete(task for row in plan.rows.values() for task in (*row.training, row.cells[attack].patch))
    condition = CONDITIONS[job.condition]
    frames, rows = setting.frames(obtain(plan.scored)), []
    for name, tasks in plan.rows.items():
        defenses = [member.plugin for member in plan.chain(name)]
        if any(defense.overrides("preprocess", "predict") for defense in defenses):
            raise ArmorbenchError(f"'{name}' works outside the network, so it has no features of its own.")
        network = setting.pipeline(obtain(tasks.training[-1]) if tasks.training else None, defenses).network
        features = []
        for patch in (None, patch_of(obtain(tasks.cells[attack].patch))):
            for index, frame in enumerate(frames.names):
                image = photograph(
                    setting, paste(setting, whole_frame(frames, index), frame, patch, condition), frame, condition
                )
                features.append(F.adaptive_avg_pool2d(network.features(padded(network, image)), _GRID).flatten().cpu())
        clean, patched = np.split(_principal(torch.stack(features).double().numpy()), 2)
        shape = local_shape(clean, patched)._asdict()
        summary = {measure: (values.mean(), values.std()) for measure, values in shape.items()}
        rows.append(ManifoldRow(defense=name, summary=summary, values={k: v.tolist() for k, v in shape.items()}))
    return ManifoldStudy(**context_of(plan).model_dump(), attack=attack, rows=rows)


def _principal(features: Array) -> Array:
    centred = features - features.mean(0)
    return np.asarray(centred @ np.linalg.svd(centred, full_matrices=False)[2][:COMPONENTS].T)
