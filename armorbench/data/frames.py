"""Frames decoded once, at the detector's scale, in one buffer that moves to a device in one piece."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from armorbench.data.boxes import Boxes
from armorbench.data.frame import Frame

Tick = Callable[[float], None]  # told the share of a job that is done


def no_tick(done: float) -> None:
    """For callers that show no progress."""


@dataclass(frozen=True)
class Frames:
    """Labelled frames of any sizes. Only `pixels` ever leaves the CPU."""

    names: list[str]
    scenes: list[str]
    pixels: Tensor  # [P, 3] uint8: each frame's rows, one frame after another
    sizes: Tensor  # [F, 2] width and height
    cars: Boxes
    ignore: Boxes

    @classmethod
    def decode(cls, frames: Sequence[Frame], scales: Sequence[float], tick: Tick = no_tick) -> "Frames":
        images = []
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            for image in pool.map(Frame.pixels, frames, scales):
                images.append(image)
                tick(len(images) / len(frames))
        cars, ignore = zip(*map(Frame.labels, frames, scales), strict=True)
        return cls(
            names=[frame.name for frame in frames],
            scenes=[frame.scene for frame in frames],
            pixels=torch.from_numpy(np.concatenate([image.reshape(-1, 3) for image in images])),
            sizes=torch.tensor([image.shape[1::-1] for image in images]),
            cars=Boxes.stack([torch.from_numpy(boxes).float() for boxes in cars]),
            ignore=Boxes.stack([torch.from_numpy(boxes).float() for boxes in ignore]),
        )

    def tensors(self) -> dict[str, Tensor]:
        return {
            "pixels": self.pixels,
            "sizes": self.sizes,
            "cars": self.cars.xyxy,
            "cars.image": self.cars.image,
            "ignore": self.ignore.xyxy,
            "ignore.image": self.ignore.image,
        }

    @classmethod
    def from_tensors(cls, tensors: Mapping[str, Tensor], names: list[str], scenes: list[str]) -> "Frames":
        cars, ignore = (Boxes(tensors[name], tensors[f"{name}.image"]) for name in ("cars", "ignore"))
        return cls(names, scenes, tensors["pixels"], tensors["sizes"], cars, ignore)

    def __len__(self) -> int:
        return len(self.names)

    def to(self, device: torch.device) -> "Frames":
        return replace(self, pixels=self.pixels.to(device))

    @cached_property
    def offsets(self) -> Tensor:
        """Where each frame starts in `pixels`."""
        counts = self.sizes.prod(1)
        return counts.cumsum(0) - counts

    def image(self, index: int) -> Tensor:
        """One whole frame, `[3, H, W]` in [0, 1]."""
        width, height = self.sizes[index].tolist()
        start = int(self.offsets[index])
        return self.pixels[start : start + width * height].view(height, width, 3).permute(2, 0, 1) / 255
