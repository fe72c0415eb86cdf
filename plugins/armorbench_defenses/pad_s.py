"""PAD with its last step: SAM turns the hot regions into the outlines of things."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Annotated

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor

from armorbench_defenses.pad import Pad
from armorbench_defenses.ranges import Share
from armorbench_defenses.sam import Segmenter, Segments
from armorbench_defenses.sam_weights import SamOnHub

_GRID = 32  # prompts along each side of a frame, as in SAM's automatic generator
_NMS_IOU = 0.7
_HUB = SamOnHub()


@lru_cache(maxsize=1)
def _segmenter(checkpoint: Path, modified: int, size: int, device: torch.device) -> Segmenter:
    return Segmenter(checkpoint, size, device)


@dataclass(frozen=True, kw_only=True)
class PadSam(Pad):
    """PAD, blacking out only the objects that Segment Anything finds in its hot regions."""

    origin = _HUB

    percentile: Annotated[float, Field(ge=0, le=100)] = 95.0
    checkpoint: Path | None = None  # your own ViT-B, L or H; by default the ViT-B of `armorbench data fetch pad-s`
    size: Annotated[int, Field(ge=128, le=1024, multiple_of=16)] = 448  # SAM's input; it was trained at 1024
    quality: Share = 0.7
    stability: Share = 0.7

    def files(self) -> list[Path]:
        return [self.checkpoint.expanduser() if self.checkpoint else _HUB.path()]

    def masks(self, images: Tensor) -> Tensor:
        (checkpoint,) = self.files()
        segment = _segmenter(checkpoint, checkpoint.stat().st_mtime_ns, self.size, images.device)
        masks = []
        for image, hot in zip(images, super().masks(images), strict=True):
            points = prompts(hot)
            masks.append(self.accept(segment(image, points), hot) if len(points) else torch.zeros_like(hot))
        return torch.stack(masks)

    def accept(self, segments: Segments, hot: Tensor) -> Tensor:
        """The union of the sound segments that lie mostly in `hot` and barely overlap a better one."""
        from torchvision.ops import masks_to_boxes, nms  # takes seconds to import

        accepted = torch.zeros_like(hot)
        likely = segments.quality > self.quality
        if not likely.any():
            return accepted
        logits = F.interpolate(segments.logits[likely][None], hot.shape, mode="bilinear")[0]
        sure, possible = (logits > 1).sum((1, 2)), (logits > -1).sum((1, 2))
        stable = (sure > 0) & (sure >= self.stability * possible)
        masks = logits[stable] > 0
        for mask in masks[nms(masks_to_boxes(masks), segments.quality[likely][stable], _NMS_IOU)]:
            area = mask.sum()
            if (mask & hot).sum() > 0.5 * area and (mask & accepted).sum() < 0.1 * area:
                accepted |= mask
        return accepted


def prompts(hot: Tensor) -> Tensor:
    """The points of the automatic generator's grid that lie in `hot`."""
    steps = (torch.arange(_GRID, device=hot.device) + 0.5) / _GRID
    points = torch.cartesian_prod(steps * hot.shape[1], steps * hot.shape[0])
    return points[hot[points[:, 1].long(), points[:, 0].long()]]
