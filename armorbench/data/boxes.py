"""The one box format: `x1, y1, x2, y2` in pixels, in the last dimension."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from armorbench.devices import upload


def centres(xyxy: Tensor) -> Tensor:
    return (xyxy[..., :2] + xyxy[..., 2:]) / 2


def sizes(xyxy: Tensor) -> Tensor:
    return xyxy[..., 2:] - xyxy[..., :2]


def areas(xyxy: Tensor) -> Tensor:
    return sizes(xyxy).clamp(min=0).prod(-1)


def around(centre: Tensor, size: Tensor) -> Tensor:
    return torch.cat([centre - size / 2, centre + size / 2], -1)


def intersection(a: Tensor, b: Tensor) -> Tensor:
    """Shared area of boxes that broadcast against each other."""
    return (torch.minimum(a[..., 2:], b[..., 2:]) - torch.maximum(a[..., :2], b[..., :2])).clamp(min=0).prod(-1)


def iou(a: Tensor, b: Tensor) -> Tensor:
    """Intersection over union of boxes that broadcast against each other."""
    shared = intersection(a, b)
    return shared / (areas(a) + areas(b) - shared).clamp(min=1e-9)


def contains(xyxy: Tensor, points: Tensor) -> Tensor:
    return ((points >= xyxy[..., :2]) & (points <= xyxy[..., 2:])).all(-1)


@dataclass(frozen=True)
class Boxes:
    """The boxes of several images in one flat list."""

    xyxy: Tensor  # [N, 4]
    image: Tensor  # [N], the index of each box's image

    @classmethod
    def stack(cls, per_image: Sequence[Tensor]) -> "Boxes":
        counts = torch.tensor([len(xyxy) for xyxy in per_image])
        return cls(torch.cat(list(per_image)), torch.repeat_interleave(counts))

    @classmethod
    def none(cls) -> "Boxes":
        return cls.stack([torch.zeros(0, 4)])

    def __len__(self) -> int:
        return len(self.image)

    def __getitem__(self, which: Tensor) -> "Boxes":
        return Boxes(self.xyxy[which], self.image[which])

    def __add__(self, other: "Boxes") -> "Boxes":
        return Boxes(torch.cat([self.xyxy, other.xyxy]), torch.cat([self.image, other.image]))

    def to(self, device: torch.device) -> "Boxes":
        return Boxes(upload(self.xyxy, device), upload(self.image, device))

    def of(self, image: int) -> Tensor:
        """The `[n, 4]` boxes of one image."""
        return self.xyxy[self.image == image]

    def take(self, images: Tensor) -> "Boxes":
        """The boxes of `images`, renumbered by their place in that list. `self` must be sorted by image."""
        first = torch.searchsorted(self.image, images)
        counts = torch.searchsorted(self.image, images, right=True) - first
        owner = torch.repeat_interleave(counts)
        within = torch.arange(len(owner)) - (counts.cumsum(0) - counts)[owner]
        return Boxes(self.xyxy[first[owner] + within], owner)

    def any_per_image(self, hits: Tensor, images: int) -> Tensor:
        """Reduce a boolean `[N, ...]` to `[images, ...]`: does it hold for any box of the image?"""
        total = hits.new_zeros((images, *hits.shape[1:]), dtype=torch.float32)
        return total.index_add_(0, upload(self.image, hits.device), hits.float()) > 0
