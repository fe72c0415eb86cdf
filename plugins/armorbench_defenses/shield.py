"""SHIELD (Das et al., KDD 2018): stochastic local quantisation."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from armorbench import Batch, Defense, Geometry, Phase, weather
from armorbench_defenses.eight_bit import jpeg, pictures
from armorbench_defenses.ranges import Positive

_BLOCK = 8


@dataclass(frozen=True, kw_only=True)
class Shield(Defense):
    """JPEG compression at a random quality for each 8x8 block."""

    qualities: Annotated[tuple[Annotated[int, Field(ge=1, le=100)], ...], Field(min_length=1)] = (10, 30, 60, 90)
    vaccinate: bool = False  # fine-tune on compressed images, instead of building on `fine-tune`
    lr: Positive = 3e-4  # of vaccination

    @property
    def builds_on(self) -> str | None:
        return None if self.vaccinate else "fine-tune"

    def recipe(self, geometry: Geometry) -> list[Phase]:
        return [Phase([weather, self._compress], lr=self.lr)] if self.vaccinate else []

    def _compress(self, batch: Batch) -> Batch:
        return batch.with_images(self.preprocess(batch.images))

    def preprocess(self, images: Tensor) -> Tensor:
        count, _, height, width = images.shape
        originals = pictures(images)
        versions = np.array([[jpeg(picture, quality) for picture in originals] for quality in self.qualities])
        blocks = torch.randint(len(versions), (1, count, -(-height // _BLOCK), -(-width // _BLOCK), 1))
        choice = blocks.repeat_interleave(_BLOCK, 2).repeat_interleave(_BLOCK, 3)[:, :, :height, :width]
        mixed = torch.from_numpy(versions).take_along_dim(choice, 0)[0]
        return mixed.to(images.device).permute(0, 3, 1, 2) / 255
