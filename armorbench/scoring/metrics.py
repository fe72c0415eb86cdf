"""The protocol's metrics over the matches of many frames."""

from collections.abc import Sequence

import numpy as np

from armorbench.protocol import FALSE_ALARMS_PER_CAR, SCORE_FLOOR
from armorbench.scoring.matching import Matches, Scores


def confidences(frames: Sequence[Matches]) -> Scores:
    return np.concatenate([frame.confidence for frame in frames])


def conf(frames: Sequence[Matches]) -> tuple[float, float]:
    """The paper's Conf: its mean over the cars, and its standard deviation."""
    values = confidences(frames)
    return float(values.mean()), float(values.std())


def recall(frames: Sequence[Matches], threshold: float) -> float:
    """The share of cars that are matched by a detection with a score above `threshold`."""
    return float((np.concatenate([frame.found_at for frame in frames]) > threshold).mean())


def false_alarms(frames: Sequence[Matches], threshold: float) -> int:
    return sum(int((frame.false_alarms > threshold).sum()) for frame in frames)


def operating_threshold(frames: Sequence[Matches]) -> float:
    """The lowest threshold at which the false alarms above it are within the protocol's allowance."""
    allowed = int(FALSE_ALARMS_PER_CAR * sum(len(frame.found_at) for frame in frames) + 1e-9)
    alarms = np.sort(np.concatenate([frame.false_alarms for frame in frames]))[::-1]
    return float(alarms[allowed]) if len(alarms) > allowed else 0.0


def average_precision(frames: Sequence[Matches]) -> float:
    """COCO's 101-point AP at IoU 0.5, with no cap on detections. Of equal scores, false alarms rank first."""
    found_at = np.concatenate([frame.found_at for frame in frames])
    alarms = np.concatenate([frame.false_alarms for frame in frames])
    hits, alarms = found_at[found_at > SCORE_FLOOR], alarms[alarms > SCORE_FLOOR]
    order = np.argsort(-np.concatenate([alarms, hits]), kind="stable")
    found = np.cumsum(order >= len(alarms))
    precision = np.maximum.accumulate(np.append(found / np.arange(1, len(found) + 1), 0)[::-1])[::-1]
    return float(precision[np.searchsorted(found / len(found_at), np.linspace(0, 1, 101))].mean())


def aorr(clean: Scores, attacked: Scores) -> float | None:
    """Average objectness reduction rate of paired cars. A car that is missed when clean has no rate."""
    seen = clean > 0
    return float(((clean - attacked)[seen] / clean[seen]).mean()) if seen.any() else None
