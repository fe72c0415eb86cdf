"""Simulated conditions at test time. None of them stands for a real photograph."""

import math
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from armorbench.data.blur import box_blur
from armorbench.data.crops import Batch, Step
from armorbench.devices import uniform
from armorbench.patches.losses import PRINTABLE
from armorbench.training.weather import weather

_SMEAR = 0.15  # car lengths: 0.7 m, which is 50 km/h at 1/20 s


@dataclass(frozen=True)
class Condition:
    """What happens to a patch before it is pasted, and to a frame after."""

    printed: bool = False
    steps: tuple[Step, ...] = ()

    def patch(self, pixels: Tensor) -> Tensor:
        return through_printer(pixels) if self.printed else pixels


def through_printer(pixels: Tensor) -> Tensor:
    """Move each colour halfway to the nearest printable one, and keep it between ink's black and paper's white."""
    nearest = PRINTABLE[torch.cdist(pixels.flatten(1).T, PRINTABLE).argmin(1)].T.reshape(pixels.shape)
    return ((pixels + nearest) / 2).clamp(0.06, 0.92)


def photograph(batch: Batch) -> Batch:
    """A lens's softness, another exposure and white balance, and sensor noise."""
    count, device = len(batch.images), batch.images.device
    gain = uniform(0.8, 1.15, count, 1, 1, 1) * uniform(0.95, 1.05, count, 3, 1, 1)
    noise = 0.015 * torch.randn(batch.images.shape)
    images = box_blur(batch.images, uniform(1.2, 1.8, count)) * gain.to(device) + noise.to(device)
    return batch.with_images(images.clamp(0, 1))


def motion_blur(batch: Batch) -> Batch:
    """Smear each car along its long side, as if it drove during the exposure."""
    images, radius = batch.images.clone(), math.ceil(_SMEAR * batch.car_length / 2)
    along_x, along_y = (
        F.avg_pool2d(batch.images, kernel, 1, (kernel[0] // 2, kernel[1] // 2), count_include_pad=False)
        for kernel in ((1, 2 * radius - 1), (2 * radius - 1, 1))
    )
    for image, (left, top, right, bottom) in zip(
        batch.cars.image.tolist(), batch.cars.xyxy.round().int().tolist(), strict=True
    ):
        smeared, dx, dy = (along_x, radius, 0) if right - left >= bottom - top else (along_y, 0, radius)
        region = image, slice(None), slice(max(0, top - dy), bottom + dy), slice(max(0, left - dx), right + dx)
        images[region] = smeared[region]
    return batch.with_images(images)


CONDITIONS = {
    "none": Condition(),
    "weather": Condition(steps=(weather,)),
    "simulated-print": Condition(printed=True, steps=(photograph,)),
    "simulated-motion": Condition(printed=True, steps=(motion_blur, photograph)),
}
