"""Pasting patches: every copy is drawn in a small window around its car, all in one batched call."""

import math
from dataclasses import replace

import torch
import torch.nn.functional as F
from torch import Tensor

from armorbench import protocol
from armorbench.data.blur import box_blur
from armorbench.devices import uniform
from armorbench.patches.placement import Placements


def paste(images: Tensor, pixels: Tensor, placements: Placements, *, eot: bool = True) -> Tensor:
    """Paste `pixels` (`[3, h, w]`, or `[N, 3, h, w]` with one for each placement). Differentiable in `pixels`.

    With `eot`, each copy gets the protocol's random angle, size, contrast, brightness and noise.
    """
    if not len(placements):
        return images
    if eot:
        placements = _jitter(placements)
    corner, colour, alpha = _windows(pixels.to(images.device).expand(len(placements), -1, -1, -1), placements)
    if eot:
        colour = _relight(colour)
    return _composite(images, placements.image, corner, colour, alpha)


def _within(limit: float, *shape: int) -> Tensor:
    return uniform(-limit, limit, *shape)


def _jitter(placements: Placements) -> Placements:
    return replace(
        placements,
        angle=placements.angle + _within(math.radians(protocol.EOT_ANGLE), len(placements)),
        size=placements.size * (1 + _within(protocol.EOT_SIZE, len(placements), 1)),
    )


def _relight(colour: Tensor) -> Tensor:
    contrast = 1 + _within(protocol.EOT_CONTRAST, len(colour), 1, 1, 1)
    # Noise is drawn for each image pixel. Drawn for each patch value, antialiasing would average it away.
    offset = _within(protocol.EOT_BRIGHTNESS, len(colour), 1, 1, 1) + _within(protocol.EOT_NOISE, *colour.shape)
    return (colour * contrast.to(colour.device) + offset.to(colour.device)).clamp(0, 1)


def _windows(pixels: Tensor, placements: Placements) -> tuple[Tensor, Tensor, Tensor]:
    """Each copy's window: its corner `[N, 2]`, colour `[N, S, S, 3]` and coverage `[N, S, S, 1]`."""
    device = pixels.device
    side = math.ceil(float((placements.size + 1).norm(dim=1).max())) + 1
    corner = (placements.centre - side / 2).round()
    offsets = (corner - placements.centre)[..., None] + torch.arange(side) + 0.5  # [N, 2, S]
    x, y = offsets.to(device).unbind(1)
    x, y, angle = x[:, None, :], y[:, :, None], placements.angle.to(device)[:, None, None]
    local = torch.stack([x * angle.cos() + y * angle.sin(), y * angle.cos() - x * angle.sin()], -1)
    half = placements.size.to(device)[:, None, None] / 2
    alpha = (half - local.abs() + 0.5).clamp(0, 1).prod(-1, keepdim=True)
    smooth = box_blur(pixels, pixels.shape[-1] / placements.size[:, 0])
    colour = F.grid_sample(smooth, local / half, padding_mode="border", align_corners=False)
    return corner.long(), colour.permute(0, 2, 3, 1), alpha


def _composite(images: Tensor, owner: Tensor, corner: Tensor, colour: Tensor, alpha: Tensor) -> Tensor:
    count, _, height, width = images.shape
    x, y = (corner[..., None] + torch.arange(colour.shape[1])).to(images.device).unbind(1)
    x, y, owner = x[:, None, :], y[:, :, None], owner.to(images.device)[:, None, None]
    alpha = alpha * ((x >= 0) & (x < width) & (y >= 0) & (y < height))[..., None]
    place = ((owner * height + y.clamp(0, height - 1)) * width + x.clamp(0, width - 1)).flatten()
    # Where copies overlap they share the pixel, so the result does not depend on their order.
    total = alpha.new_zeros(count * height * width).index_add_(0, place, alpha.flatten())
    weight = alpha.flatten() / total[place].clamp(min=1)
    flat = images.permute(0, 2, 3, 1).reshape(-1, 3)
    change = (colour.reshape(-1, 3) - flat.index_select(0, place)) * weight[:, None]
    channels = (place[:, None] * 3 + torch.arange(3, device=place.device)).flatten()
    return flat.flatten().index_add(0, channels, change.flatten()).view(count, height, width, 3).permute(0, 3, 1, 2)
