"""Adversarial patches that learn for free, from the gradient that trains the detector."""

import torch
from torch import Tensor

from armorbench import colour_blocks, upload

_MOMENTUM = 0.8


class Bank:
    """Each patch climbs the training loss of the batches that it was lent to. In turn, each retires and starts anew."""

    def __init__(self, shape: tuple[int, int, int], size: int, step: float, life: int | None) -> None:
        self.shape, self.size, self.step, self.life = shape, size, step, life
        self._pixels: Tensor | None = None  # made on first use, so that it comes from the training's own seed
        self._retired: list[Tensor] = []
        self._age = 0

    def lend(self, device: torch.device) -> Tensor:
        """`[size, 3, h, w]`, moved by the gradient of the last batch. Call it once for each batch."""
        if self._pixels is None:
            pixels = upload(colour_blocks(self.size, self.shape), device)
            self._velocity = torch.zeros_like(pixels)
        else:
            pixels = self._pixels.detach()
            if (gradient := self._pixels.grad) is not None:
                direction = gradient / gradient.abs().mean((1, 2, 3), keepdim=True).clamp(min=1e-20)
                self._velocity = _MOMENTUM * self._velocity + direction
                pixels = (pixels + self.step * self._velocity.sign()).clamp(0, 1)
        self._age += 1
        if self.life and self._age % max(1, self.life // self.size) == 0:
            oldest = len(self._retired) % self.size
            self._retired.append(pixels[oldest].clone())
            pixels[oldest], self._velocity[oldest] = upload(colour_blocks(1, self.shape)[0], device), 0
        self._pixels = pixels.requires_grad_()
        return self._pixels

    @staticmethod
    def draw(patches: Tensor, count: int) -> Tensor:
        return patches.index_select(0, upload(torch.randint(len(patches), (count,)), patches.device))

    def remembered(self, count: int) -> Tensor:
        """`count` random patches, present or retired, that pass no gradient."""
        assert self._pixels is not None
        return self.draw(torch.stack([*self._pixels.detach(), *self._retired]), count)
