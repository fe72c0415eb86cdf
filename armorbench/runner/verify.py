"""Recomputing stored results, to see whether their scores are true."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from armorbench import protocol
from armorbench.data.images import read_image
from armorbench.errors import ArmorbenchError
from armorbench.registry.catalogue import Registry
from armorbench.runner.bench import run
from armorbench.runner.executor import Watcher
from armorbench.runner.job import Job
from armorbench.runner.results import Cell, Results, Setup

EXACT = 1e-4
_UNSCORED = {"patch", "picture", "model", "curve"}
# On other hardware these jump, however close the scores are.
_JUMPY = {"threshold", "worst_attack", "rank", "tied_with", "false_alarms", "scenes", "other_classes", "interval"}


@dataclass(frozen=True)
class Verdict:
    recomputed: Results
    problems: list[str]  # empty if the results hold
    differences: list[str]  # in hardware, code and versions, which can explain small problems


def verify(
    path: str | Path,
    *,
    tolerance: float = EXACT,
    device: str | None = None,
    registry: Registry | None = None,
    watcher: Watcher | None = None,
) -> Verdict:
    """Run the jobs of a `results.json` again, and compare every score and patch."""
    claimed = Results.load(path)
    if not claimed.setups or any(setup.protocol != protocol.VERSION for setup in claimed.setups):
        raise ArmorbenchError(f"{path} is not of protocol {protocol.VERSION}, the only one that this version computes.")
    jobs, threads = [_job(claimed, setup, device) for setup in claimed.setups], torch.get_num_threads()
    torch.set_num_threads(min(claimed.setups[0].threads or threads, os.cpu_count() or 1))  # the count decides rounding
    try:
        found = run(*jobs, registry=registry, watcher=watcher)
    finally:
        torch.set_num_threads(threads)
    pairs = list(zip(claimed.setups, found.setups, strict=True))
    differences = [
        f"{name}: {getattr(theirs, name)} there, {getattr(ours, name)} here"
        for theirs, ours in pairs
        for name in ("device", "precision", "threads", "versions", "code")
        if getattr(theirs, name) != getattr(ours, name)
    ]
    return Verdict(found, list(_problems(claimed, found, tolerance)), list(dict.fromkeys(differences)))


def _job(claimed: Results, setup: Setup, device: str | None) -> Job:
    """The job as it was given, but for the path of someone's own patch, which is now the copy in the results."""
    job = Job.model_validate(setup.job | {"device": device})
    for cell in (cell for cell in claimed.cells if cell.setup == setup.setup):
        for options in (job.options.get(cell.attack, {}), job.variants.get(cell.attack, {})):
            if "path" in options and "file" in (cell.attack, options.get("of")):
                options["path"] = claimed.file(cell.patch) or options["path"]
    return job


def _problems(claimed: Results, found: Results, tolerance: float) -> Iterator[str]:
    loose = _JUMPY if tolerance > EXACT else set()
    for theirs, ours in zip(claimed.setups, found.setups, strict=True):
        about = {"device", "precision", "threads", "versions", "code", "plugins", "seconds", "costs", "job"}
        yield from _compared(f"Job {ours.setup}", theirs.model_dump(exclude=about), ours.model_dump(), EXACT)
    for kind in ("cells", "rows"):
        sides = [{_name(each): each for each in getattr(results, kind)} for results in (claimed, found)]
        if len(sides[0]) < len(getattr(claimed, kind)):
            yield f"One of the {kind} is there twice."
        yield from (
            f"{name} is missing, or is not of these jobs." for name in sorted(sides[0].keys() ^ sides[1].keys())
        )
        for name in (name for name in sides[0] if name in sides[1]):
            values = [side[name].model_dump(exclude=_UNSCORED | loose) for side in sides]
            yield from _compared(name, values[0], values[1], tolerance)
    for cell in claimed.cells:
        yield from _inconsistent(cell)
        if cell.patch and not claimed.file(cell.patch):
            yield f"{_name(cell)}: its patch {cell.patch} is missing."
    for cell in (cell for cell in found.cells if not loose):
        patch, file = found.evidence(cell).patch, claimed.file(cell.patch)
        if (
            patch
            and file
            and not np.array_equal(np.array(read_image(file)), (patch.pixels * 255).round().permute(1, 2, 0))
        ):
            yield f"{_name(cell)}: {cell.patch} is not the patch that was scored."


def _inconsistent(cell: Cell) -> Iterator[str]:
    """Rankings are made from the counts by scene, so those must agree with the recall, at any tolerance."""
    counts = np.reshape([*cell.scenes.values()], (-1, 2)).sum(0)
    if counts[1] != cell.cars or abs(counts[0] - cell.recall * cell.cars) > 0.01:
        yield f"{_name(cell)}: its recall is not that of its scenes."


def _name(each: Any) -> str:
    return f"Job {each.setup}, {each.defense}" + (f" under {each.attack}" if isinstance(each, Cell) else "")


def _compared(name: str, claimed: Mapping[str, Any], found: Mapping[str, Any], tolerance: float) -> Iterator[str]:
    for field, value in claimed.items():
        numbers = all(isinstance(each, float | tuple) for each in (value, found[field]))
        if not (np.allclose(value, found[field], rtol=0, atol=tolerance) if numbers else value == found[field]):
            yield f"{name}: {field} is given as {value}, but is {found[field]}."
