"""Confidence intervals that treat scenes, not cars, as the samples."""

import math
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from scipy.special import betaincinv, stdtrit

Interval = tuple[float, float]
Scenes = Mapping[str, tuple[int, int]]  # each scene's cars found, and cars in all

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


def paired_difference(first: Sequence[Scenes], second: Sequence[Scenes]) -> tuple[float, Interval | None]:
    """How much larger the first share is than the second, with its 95% interval. Each has a `Scenes` for each seed.

    Both were scored on the same cars, so what makes a scene hard for both cancels. What seeds add does not.
    """
    names = [name for name, (_, cars) in first[0].items() if cars]
    cars = np.array([first[0][name][1] for name in names], dtype=float)
    found = [np.array([[seed[name][0] for name in names] for seed in seeds]) for seeds in (first, second)]
    gains, total = found[0].mean(0) - found[1].mean(0), cars.sum()
    difference = float(gains.sum() / total)
    if len(names) < 2:
        return difference, None
    # Scenes may agree by luck. The variance is at least that of the cars on which the two must have differed.
    between_scenes = max(
        (len(names) - 1) * np.var((gains.sum() - gains) / (total - cars)), np.abs(gains).sum() / total**2
    )
    terms = [(between_scenes, len(names) - 1)]
    terms += [(np.var(each.sum(1) / total, ddof=1) / len(each), len(each) - 1) for each in found if len(each) > 1]
    variance = sum(term for term, _ in terms)
    if not variance:
        return difference, (difference, difference)
    freedom = variance**2 / sum(term**2 / count for term, count in terms)  # Welch and Satterthwaite
    margin = float(stdtrit(freedom, 1 - _TAIL) * variance**0.5)
    return difference, (difference - margin, difference + margin)


def over_seeds(shares: Sequence[float], intervals: Sequence[Interval]) -> Interval:
    """The interval of the mean share: each side of the seeds' mean interval, widened by the spread among the seeds."""
    mean, (low, high) = float(np.mean(shares)), np.mean(intervals, 0)
    spread = stdtrit(len(shares) - 1, 1 - _TAIL) * np.std(shares, ddof=1) / len(shares) ** 0.5 if len(shares) > 1 else 0
    return max(0.0, mean - math.hypot(mean - low, spread)), min(1.0, mean + math.hypot(high - mean, spread))


def lowest(intervals: Sequence[Interval | None]) -> Interval | None:
    """The interval of the lowest of several shares. Any may be the truly lowest, so each end is the lowest of all."""
    known = [interval for interval in intervals if interval]
    return (min(low for low, _ in known), min(high for _, high in known)) if len(known) == len(intervals) else None
