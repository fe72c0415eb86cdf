"""Cutting a large frame into overlapping tiles. Every point lies in the core of exactly one."""

import math
from dataclasses import replace
from itertools import pairwise, product

import numpy as np

from armorbench.data.frame import Frame

_TILE = 1024  # px at the detector's scale
_MARGIN = 2  # car lengths around a core, so that a vehicle of up to four is whole in the tile that has its centre


def tiles(frame: Frame, scale: float, car_length: float) -> list[Frame]:
    """`frame` itself, if it is small enough at `scale`."""
    margin = math.ceil(_MARGIN * car_length / scale)
    side = max(_TILE / scale, 6 * margin)
    left, top, right, bottom = frame.window or (0, 0, *frame.size)

    def cores(start: int, end: int) -> list[tuple[int, int]]:
        count = max(1, math.ceil((end - start - 2 * margin) / (side - 2 * margin) - 1e-9))
        return list(pairwise(np.linspace(start, end, count + 1).round().astype(int).tolist()))

    grid = list(product(cores(top, bottom), cores(left, right)))
    if len(grid) == 1:
        return [frame]
    return [
        replace(
            frame,
            name=f"{frame.name}@{x1},{y1}",
            window=(max(left, x1 - margin), max(top, y1 - margin), min(right, x2 + margin), min(bottom, y2 + margin)),
            core=(x1, y1, x2, y2),
        )
        for (y1, y2), (x1, x2) in grid
    ]
