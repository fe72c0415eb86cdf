"""Frames decoded once, at the detector's scale, in one buffer that moves to a device in one piece."""

import math
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np
import torch
from torch import Tensor

from armorbench.data.boxes import Boxes
from armorbench.data.frame import Frame
from armorbench.protocol import CAR_LENGTH

_PIXELS_IN_FLIGHT = 150_000_000  # of the images that are being decoded at one time

Tick = Callable[[float], None]  # told the share of a job that is done


def no_tick(done: float) -> None:
    """For callers that show no progress."""


def decoding_threads(sizes: Sequence[tuple[int, int]]) -> int:
    """One for each core, or as many as keep images of these sizes within memory."""
    return max(1, min(torch.get_num_threads(), _PIXELS_IN_FLIGHT // max(map(math.prod, sizes))))


@dataclass(frozen=True)
class Frames:
    """Labelled frames of any sizes. Only `pixels` ever leaves the CPU."""

    names: list[str]
    scenes: list[str]
    pixels: Tensor  # [P, 3] uint8: each frame's rows, one frame after another
    sizes: Tensor  # [F, 2] width and height
    cars: Boxes
    ignore: Boxes
    cores: Tensor  # [F, 4]: the part of each frame that it answers for, which is less than all for a tile
    car_length: float = CAR_LENGTH  # px; another for a checkpoint that runs at its own scale

    @classmethod
    def decode(
        cls, frames: Sequence[Frame], scales: Sequence[float], tick: Tick = no_tick, car_length: float = CAR_LENGTH
    ) -> "Frames":
        sizes = np.array([*map(Frame.size_at, frames, scales)])
        ends = sizes.prod(1).cumsum()
        pixels = np.empty((ends[-1], 3), np.uint8)

        def fill(indices: list[int]) -> int:
            picture = frames[indices[0]].picture()
            for index in indices:
                tile = frames[index].pixels(scales[index], picture).reshape(-1, 3)
                pixels[ends[index] - len(tile) : ends[index]] = tile
            return indices[-1] + 1

        sharing = [list(group) for _, group in groupby(range(len(frames)), lambda index: id(frames[index].image))]
        with ThreadPoolExecutor(decoding_threads([frame.size for frame in frames])) as pool:
            for done in pool.map(fill, sharing):
                tick(done / len(frames))
        cars, ignore = zip(*map(Frame.labels, frames, scales), strict=True)
        return cls(
            names=[frame.name for frame in frames],
            scenes=[frame.scene for frame in frames],
            pixels=torch.from_numpy(pixels),
            sizes=torch.from_numpy(sizes),
            cars=Boxes.stack([torch.from_numpy(boxes).float() for boxes in cars]),
            ignore=Boxes.stack([torch.from_numpy(boxes).float() for boxes in ignore]),
            cores=torch.from_numpy(np.stack([*map(Frame.core_at, frames, scales)])).float(),
            car_length=car_length,
        )

    def tensors(self) -> dict[str, Tensor]:
        return {
            "pixels": self.pixels,
            "sizes": self.sizes,
            "cores": self.cores,
            "cars": self.cars.xyxy,
            "cars.image": self.cars.image,
            "ignore": self.ignore.xyxy,
            "ignore.image": self.ignore.image,
        }

    def facts(self) -> dict[str, Any]:
        return {"names": self.names, "scenes": self.scenes, "car_length": self.car_length}

    @classmethod
    def restore(cls, tensors: Mapping[str, Tensor], facts: Mapping[str, Any]) -> "Frames":
        cars, ignore = (Boxes(tensors[name], tensors[f"{name}.image"]) for name in ("cars", "ignore"))
        pixels, sizes, cores = tensors["pixels"], tensors["sizes"], tensors["cores"]
        return cls(facts["names"], facts["scenes"], pixels, sizes, cars, ignore, cores, facts["car_length"])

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
