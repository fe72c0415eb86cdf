"""Plain patch adversarial training, in its "free" form (Shafahi et al., NeurIPS 2019)."""

from dataclasses import dataclass, replace

import torch

from armorbench import Batch, Defense, Geometry, Phase, apply_patch, weather
from armorbench_defenses.bank import Bank
from armorbench_defenses.ranges import PatchArea, Positive, Share


@dataclass(frozen=True, kw_only=True)
class PatchAdversarialTraining(Defense):
    """One universal patch on the cars, which climbs the training loss while the detector descends it."""

    patched: Share = 0.8  # of the cars
    patch_area: PatchArea | None = None  # by default the attacker's
    step: Positive = 0.2
    lr: Positive = 2e-3

    def recipe(self, geometry: Geometry) -> list[Phase]:
        geometry = replace(geometry, area=self.patch_area or geometry.area)
        bank = Bank(geometry.shape(), size=1, step=self.step, life=None)

        def adversarial(batch: Batch) -> Batch:
            cars = batch.cars[torch.rand(len(batch.cars)) < self.patched]
            pixels = bank.lend(batch.images.device)[0]
            return batch.with_images(apply_patch(replace(batch, cars=cars), pixels, geometry).images)

        return [Phase([weather, adversarial], lr=self.lr)]
