"""Local gradients smoothing (Naseer et al., WACV 2019)."""

from dataclasses import dataclass
from typing import Annotated

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor

from armorbench import Defense
from armorbench_defenses.ranges import NonNegative, Share


@dataclass(frozen=True, kw_only=True)
class LocalGradientsSmoothing(Defense):
    """Darkens strong edges wherever they are dense."""

    builds_on = "fine-tune"

    window: Annotated[int, Field(ge=2, le=256)] = 15  # neighbours overlap by a third
    threshold: Share = 0.1
    strength: NonNegative = 5.0

    def preprocess(self, images: Tensor) -> Tensor:
        grey = torch.einsum("bchw,c->bhw", images, images.new_tensor([0.299, 0.587, 0.114]))[:, None]
        dx, dy = F.pad(grey.diff(dim=3), (0, 1)), F.pad(grey.diff(dim=2), (0, 0, 0, 1))
        edges = (dx**2 + dy**2 + 1e-12).sqrt()
        edges = edges - edges.amin((2, 3), keepdim=True)
        edges = edges / edges.amax((2, 3), keepdim=True).clamp(min=1e-6)
        stride = self.window - self.window // 3
        busy = (F.avg_pool2d(edges, self.window, stride, ceil_mode=True) > self.threshold).float()
        covered = F.conv_transpose2d(busy, busy.new_ones(1, 1, self.window, self.window), stride=stride) > 0.5
        return images * (1 - (self.strength * edges * covered[..., : grey.shape[2], : grey.shape[3]]).clamp(0, 1))
