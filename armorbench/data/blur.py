"""A box blur of fractional width, shared by patch antialiasing and weather."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from armorbench.devices import upload


def box_blur(images: Tensor, widths: Tensor) -> Tensor:
    """Average `[B, C, H, W]` images over squares of side `widths` (`[B]` px, on the CPU). Up to 1 changes nothing."""
    radius = math.ceil((float(widths.max()) - 1) / 2)
    if radius < 1:
        return images
    count, channels, height, width = images.shape
    taps = ((widths.clamp(min=1)[:, None] + 1) / 2 - torch.arange(-radius, radius + 1).abs()).clamp(0, 1)
    taps = upload((taps / taps.sum(1, keepdim=True)).repeat_interleave(channels, 0), images.device)
    planes = F.pad(images.reshape(1, count * channels, height, width), [radius] * 4, mode="replicate")
    planes = F.conv2d(planes, taps[:, None, None, :], groups=len(taps))
    return F.conv2d(planes, taps[:, None, :, None], groups=len(taps)).view(images.shape)
