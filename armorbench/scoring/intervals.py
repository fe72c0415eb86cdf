"""Confidence intervals that treat scenes, not cars, as the samples."""

from collections.abc import Iterable

import numpy as np
from scipy.special import betaincinv, stdtrit

Interval = tuple[float, float]

_TAIL = 0.025
# A few scenes can agree by luck, and hide how much the next one differs. So however well they agree, each counts as
# no more than this many independent cars. With more, simulated coverage at eight scenes falls short.
_CARS_PER_SCENE = 8


def scene_interval(scenes: Iterable[tuple[int, int]]) -> Interval | None:
    """A 95% interval for a share, from each scene's cars found and cars in all. One scene gives none.

    This is Korn and Graubard's interval: Clopper-Pearson at the number of independent cars that would vary as much
    as the scenes do, cut for the few degrees of freedom. The variance is the jackknife's.
    """
    found, cars = np.array([scene for scene in scenes if scene[1]], dtype=float).reshape(-1, 2).T
    count, total = len(cars), cars.sum()
    if count < 2:
        return None
    share = found.sum() / total
    variance = (count - 1) * np.var((found.sum() - found) / (total - cars))
    independent = min(total, share * (1 - share) / variance) if variance > 0 else total
    independent = min(independent * (1.96 / stdtrit(count - 1, 1 - _TAIL)) ** 2, _CARS_PER_SCENE * count)
    hits, misses = share * independent, (1 - share) * independent
    low = betaincinv(hits, misses + 1, _TAIL) if hits else 0.0
    high = betaincinv(hits + 1, misses, 1 - _TAIL) if misses else 1.0
    return float(low), float(high)
