"""Augmentation steps. Each draws afresh on every call."""

from dataclasses import dataclass, replace

import torch

from armorbench.data.blur import box_blur
from armorbench.data.crops import Batch
from armorbench.devices import uniform, upload
from armorbench.patches.placement import Geometry
from armorbench.patches.render import apply_patch


@dataclass(frozen=True)
class RandomPatches:
    """A patch of uniform noise on a `share` of the cars, pasted as an attacker's would be."""

    geometry: Geometry
    share: float = 1.0
    cells: int | None = None  # noise values along the patch's long side; by default as many as an attacker has

    def __call__(self, batch: Batch) -> Batch:
        cars = batch.cars[torch.rand(len(batch.cars)) < self.share]
        _, height, width = self.geometry.shape()
        cells = self.cells or width
        noise = torch.rand(len(cars), 3, max(1, round(cells * height / width)), cells)
        return batch.with_images(apply_patch(replace(batch, cars=cars), noise, self.geometry).images)


@dataclass(frozen=True)
class MaskBackground:
    """Black out everything outside the labelled boxes, in a `share` of the images."""

    share: float = 1.0

    def __call__(self, batch: Batch) -> Batch:
        raw = upload(torch.rand(len(batch.images), 1, 1, 1) >= self.share, batch.images.device)
        return batch.with_images(batch.images * (batch.labelled() | raw))


def vary_camera(batch: Batch) -> Batch:
    """Another camera on another day: hue, saturation, exposure, white balance, focus and sensor noise."""
    count, device = len(batch.images), batch.images.device
    grey = torch.full((3, 3), 1 / 3)
    about_grey = torch.tensor([[0.0, -1, 1], [1, 0, -1], [-1, 1, 0]]) / 3**0.5
    hue = uniform(-torch.pi, torch.pi, count, 1, 1) * (torch.rand(count, 1, 1) < 0.3)
    mix = grey + uniform(0.3, 1.6, count, 1, 1) * (hue.cos() * (torch.eye(3) - grey) + hue.sin() * about_grey)
    gain = uniform(0.6, 1.6, count, 1, 1) * uniform(0.93, 1.07, count, 3, 1)
    images = torch.einsum("bij,bjhw->bihw", upload(mix * gain, device), batch.images - 0.45)
    images = box_blur(images, uniform(-0.5, 2.0, count)) + upload(uniform(0.3, 0.6, count, 1, 1, 1), device)
    noise = uniform(-1, 1, count, 1, *images.shape[2:]) * uniform(0, 0.04, count, 1, 1, 1)
    return batch.with_images((images + upload(noise, device)).clamp(0, 1).contiguous(memory_format=torch.channels_last))
