"""Seconds for the paper's Table I from an empty store, and whether its recalls lie in the committed CPU intervals."""

import tempfile
from pathlib import Path

from workload import Workload

from armorbench import Bench, Results, load_suite
from armorbench.runner.store import Store


def measure(work: Workload) -> dict:
    reference, found = Results.load(Path(__file__).parents[1] / "results/table-1"), []
    with tempfile.TemporaryDirectory() as store:
        jobs = load_suite("table-1", device=str(work.device))
        seconds = work.seconds(lambda: found.append(Bench(*jobs, store=Store(Path(store))).run()))
    intervals = [(cell, reference.cell(cell.defense, cell.attack).interval) for cell in found[0].cells]
    outside = [f"{cell.defense} x {cell.attack}" for cell, (low, high) in intervals if not low <= cell.recall <= high]
    return {"seconds": seconds, "outside the interval": outside}
