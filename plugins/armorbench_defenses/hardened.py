"""Our own defense: varied and adversarial patches on the cars, and the same patches on empty ground as decoys."""

from dataclasses import dataclass, replace
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor

from armorbench import (
    Batch,
    Boxes,
    Defense,
    Geometry,
    MaskBackground,
    Phase,
    Step,
    apply_patch,
    boxes,
    colour_blocks,
    uniform,
    upload,
    vary_camera,
    weather,
)
from armorbench_defenses.bank import Bank
from armorbench_defenses.ranges import CropSide, Length, PatchArea, Positive, Share


@dataclass(frozen=True, kw_only=True)
class Hardened(Defense):
    """Varied and adversarial patches on most cars, and as decoys on empty ground."""

    patched: Share = 0.8  # of the cars
    decoys: Share = 1.0  # of the crops, where there is room
    adversarial: Share = 0.7  # of the patches: lent by the bank, which learns from them
    remembered: Share = 0.4  # of the rest: patches that the bank once held
    noise: Share = 0.2  # of the rest: noise instead of colour blocks
    patch_area: PatchArea | None = None  # by default the attacker's
    growth: Annotated[float, Field(ge=0, le=0.9)] = 0.2  # each patch's area varies by ± this share
    shift: Annotated[float, Field(ge=0, le=0.5)] = 0.08  # and its place by ± this share of the box
    bank: Annotated[int, Field(ge=1, le=1024)] = 2
    bank_step: Positive = 0.2
    bank_life: Annotated[int, Field(ge=1)] = 30  # steps
    weather: bool = True
    camera: bool = True
    masked: Share = 0.0  # of the images
    lr: Positive = 2e-3
    crop: CropSide = 96
    training_length: Length = 1.0

    def recipe(self, geometry: Geometry) -> list[Phase]:
        # The ground changes first. Weather over the patches would dim them, and slow the bank's gradient.
        steps: list[Step] = [*[vary_camera] * self.camera, *[weather] * self.weather]
        steps.append(Patching(self, replace(geometry, area=self.patch_area or geometry.area)))
        if self.masked:
            steps.append(MaskBackground(self.masked))
        return [Phase(steps, lr=self.lr, crop=self.crop)]


class Patching:
    def __init__(self, options: Hardened, geometry: Geometry) -> None:
        self.options, self.shape = options, geometry.shape()
        # Pasting caps a box's area, so every patch starts at the largest size, and is shrunk with its box.
        self.geometry = replace(geometry, area=geometry.area * (1 + options.growth))
        self.bank = Bank(self.shape, options.bank, options.bank_step, options.bank_life)

    def __call__(self, batch: Batch) -> Batch:
        options, learning = self.options, self.bank.lend(batch.images.device)
        cars = batch.cars[torch.rand(len(batch.cars)) < options.patched]
        cars = cars[torch.randperm(len(cars))]
        lent = round(options.adversarial * len(cars))
        places = cars + self._empty_ground(batch)
        # Decoys teach the bank nothing: it would learn to draw cars, not to hide them.
        pixels = torch.cat([self.bank.draw(learning, lent), self._designs(len(places) - lent, learning.device)])
        return batch.with_images(apply_patch(replace(batch, cars=self._vary(places)), pixels, self.geometry).images)

    def _designs(self, count: int, device: torch.device) -> Tensor:
        remembered = round(count * self.options.remembered) if self.options.adversarial else 0
        noisy = round((count - remembered) * self.options.noise)
        fresh = torch.cat([torch.rand(noisy, *self.shape), colour_blocks(count - remembered - noisy, self.shape)])
        designs = torch.cat([self.bank.remembered(remembered), upload(fresh, device)])
        return designs[upload(torch.randperm(count), device)]

    def _empty_ground(self, batch: Batch) -> Boxes:
        count, _, height, width = batch.images.shape
        car = torch.tensor(self.geometry.median_box)
        size = torch.where(torch.rand(count, 1) < 0.5, car, car.flip(0))
        spots = Boxes(boxes.around(torch.rand(count, 2) * torch.tensor([width, height]), size), torch.arange(count))
        taken = batch.cars + batch.ignore
        blocked = taken.any_per_image(boxes.intersection(taken.xyxy, spots.xyxy[taken.image]) > 0, count)
        return spots[~blocked & (torch.rand(count) < self.options.decoys)]

    def _vary(self, places: Boxes) -> Boxes:
        growth, shift, size = self.options.growth, self.options.shift, boxes.sizes(places.xyxy)
        centre = boxes.centres(places.xyxy) + size * uniform(-shift, shift, len(places), 2)
        area = uniform(1 - growth, 1 + growth, len(places), 1) / (1 + growth)
        return Boxes(boxes.around(centre, size * area.sqrt()), places.image)
