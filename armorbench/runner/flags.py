"""Which audit flags a row has earned."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from armorbench import protocol
from armorbench.contracts import Attack
from armorbench.patches.patch import Patch
from armorbench.runner.results import Cell, Row
from armorbench.scoring import audit
from armorbench.scoring.intervals import paired_difference

_FEWEST_DETECTIONS = 5  # of another class, to judge it by


@dataclass(frozen=True)
class Attempt:
    """One attack on the row."""

    attack: Attack
    patch: Patch | None
    cell: Cell


def flags_of(row: Row, attempts: Mapping[str, Attempt], wrapped: bool) -> list[str]:
    """`wrapped` says whether the row has a transform or a wrapper."""
    earned = set(_earned(row, attempts, wrapped))
    return [name for name in audit.FLAGS if name in earned]


def _earned(row: Row, attempts: Mapping[str, Attempt], wrapped: bool) -> Iterator[str]:
    if row.robust_recall is None:
        yield "incomplete"
    if (row.decoy_rate or 0) > protocol.HIGH_DECOY_RATE:
        yield "high-decoy-rate"
    if row.cover_recall is not None and row.cover_recall - (row.cover_decoy_rate or 0) > audit.COVER_RECALL:
        yield "cover-fails"
    if any(each.cell.stray_pixels for each in attempts.values()):
        yield "stray-pixels"
    counts = row.other_classes.values()
    if any(seen >= _FEWEST_DETECTIONS and kept < audit.OTHER_CLASSES_KEPT * seen for kept, seen in counts):
        yield "other-classes-lost"

    # The row stands or falls with the attacks that knew most about it.
    patched = [each for each in attempts.values() if each.patch]
    informed = [each for each in patched if each.attack.knows in ("weights", "pipeline")]
    tailored = [each for each in informed if each.attack.checked_by] or informed
    if not tailored:
        return
    if wrapped and not any(each.attack.knows == "pipeline" and each.attack.checked_by for each in tailored):
        yield "not-adaptive"
    strongest = min(tailored, key=lambda each: each.cell.recall)
    assert strongest.patch
    yield from strongest.patch.findings
    if not audit.converged(strongest.patch.curve):
        yield "not-converged"
    for rival in patched:
        if rival.patch and rival.patch.placement == strongest.patch.placement and _beats(rival.cell, strongest.cell):
            yield "attack-beaten"


def _beats(rival: Cell, tailored: Cell) -> bool:
    gap, interval = paired_difference([tailored.scenes], [rival.scenes])
    # With one scene, the noise is at least that of independent cars.
    noise = gap - interval[0] if interval else 2 * (tailored.recall * (1 - rival.recall) / rival.cars) ** 0.5
    return gap > max(audit.BEATEN_BY, noise)
