"""Places on empty ground where a patch may be mistaken for a car."""

import torch
from torch import Tensor

from armorbench.data.boxes import around, intersection
from armorbench.protocol import CAR_LENGTH, CENTRE_TOLERANCE, DECOYS_PER_FRAME

_TRIES = 64


def phantom_cars(
    size: Tensor, occupied: Tensor, median_box: tuple[float, float], car_length: float = CAR_LENGTH
) -> Tensor:
    """Random boxes of the median car, `[n, 4]`, clear of each other and of the `occupied` boxes of one frame.

    The clearance is the centre rule's tolerance, so no real car's detection can be credited to a phantom.
    """
    extent = torch.tensor(median_box).expand(_TRIES, 2)
    extent = torch.where(torch.rand(_TRIES, 1) < 0.5, extent, extent.flip(1))
    centre = extent / 2 + torch.rand(_TRIES, 2) * (size - extent)
    clearance = extent.clamp(min=2 * CENTRE_TOLERANCE * car_length / CAR_LENGTH)
    kept: list[Tensor] = []
    for box, room in zip(around(centre, extent), around(centre, clearance), strict=True):
        fits = bool((box[:2] >= 0).all() and (box[2:] <= size).all())
        if fits and not intersection(room, torch.vstack([occupied, *kept])).any():
            kept.append(box)
            if len(kept) == DECOYS_PER_FRAME:
                break
    return torch.stack(kept) if kept else torch.zeros(0, 4)
