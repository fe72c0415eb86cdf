"""How much each frame is shrunk or enlarged before a detector sees it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from armorbench.data.frame import Frame, car_sizes, protocol_scale
from armorbench.protocol import CAR_LENGTH

_OTHER_RESOLUTION = 1.3  # frames of one size whose cars differ by more than this get their own factor
_FEWEST_CARS = 3  # to tell that from a bus
_SHORTEST_CAR = 8.0  # px; no detector was trained on less


@dataclass(frozen=True)
class Scaling:
    """The first of these that is set for a frame decides."""

    by_side: dict[int, float] = field(default_factory=dict)  # factors, by the frame's longer side
    side: int | None = None  # px that the longer side becomes
    factor: float = 1.0

    def of(self, size: tuple[int, int]) -> float:
        return self.by_side.get(max(size)) or (self.side / max(size) if self.side else self.factor)


def _by_side(frames: Sequence[Frame]) -> dict[int, list[Frame]]:
    groups = defaultdict(list)
    for frame in frames:
        groups[max(frame.size)].append(frame)
    return groups


def to_protocol(train: Sequence[Frame], frames: Sequence[Frame]) -> Scaling:
    """Make the median car of the training frames as long as the protocol asks, at each resolution of `frames`."""
    own = {
        side: protocol_scale(group) for side, group in _by_side(frames).items() if len(car_sizes(group)) >= _FEWEST_CARS
    }
    usual = own.get(max(_by_side(train).items(), key=lambda pair: len(car_sizes(pair[1])))[0], 0)
    others = {
        side: own[side] for side in own if usual and not 1 / _OTHER_RESOLUTION < own[side] / usual < _OTHER_RESOLUTION
    }
    return Scaling(others, factor=protocol_scale([frame for frame in train if max(frame.size) not in others]))


def to_side(side: int, frames: Sequence[Frame]) -> Scaling:
    """Shrink each frame to a detector's training size. Where that leaves no visible car, it was trained on tiles."""
    tiled = {}
    for longer, group in _by_side(frames).items():
        if (
            longer > side
            and len(car_sizes(group))
            and CAR_LENGTH / protocol_scale(group) * side / longer < _SHORTEST_CAR
        ):
            tiled[longer] = 1.0
    return Scaling(tiled, side)


def median_box(frames: Sequence[Frame], scaling: Scaling) -> tuple[float, float]:
    """Length and width of the median car, after scaling."""
    sizes = np.concatenate([car_sizes([frame], scaling.of(frame.size)) for frame in frames])
    width, length = np.median(np.sort(sizes, 1), 0).tolist()
    return length, width
