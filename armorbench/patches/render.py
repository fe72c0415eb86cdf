"""Pasting patches: every copy is drawn in a small window around its car, all in one batched call."""

import math
from collections.abc import Callable
from dataclasses import replace

import torch
import torch.nn.functional as F
from torch import Tensor

from armorbench import protocol
from armorbench.data.blur import box_blur
from armorbench.data.crops import Batch
from armorbench.devices import uniform, upload
from armorbench.patches.placement import Geometry, Placement, Rectangles, pieces


def apply_patch(batch: Batch, pixels: Tensor, geometry: Geometry, placement: Placement = "on") -> Batch:
    """Give every car a copy of the patch under the protocol's EoT. Differentiable in `pixels`.

    `pixels` is `[3, h, w]`, or `[N, 3, h, w]` with one patch for each car.
    """
    if not len(batch.cars):
        return batch
    rectangles = geometry.place(batch.cars, placement)
    if placement != "off":
        return batch.with_images(paste(batch.images, pixels, _jitter(rectangles, protocol.EOT_ANGLE, 0), _relight))
    strips = pieces(pixels, placement).expand(len(batch.cars), -1, -1, -1, -1).flatten(0, 1)
    pasted = paste(batch.images, strips, _jitter(rectangles, 0, protocol.EOT_OFF_SHIFT), _relight)
    return batch.with_images(torch.where(batch.labelled(), batch.images, pasted))  # strips lie under any vehicle


def paste(
    images: Tensor, pixels: Tensor, rectangles: Rectangles, light: Callable[[Tensor], Tensor] = lambda colour: colour
) -> Tensor:
    """Draw `pixels` into each of `rectangles`, antialiased, with `light` applied to the drawn colours."""
    corner, colour, alpha = _windows(upload(pixels, images.device).expand(len(rectangles), -1, -1, -1), rectangles)
    return _composite(images, rectangles.image, corner, light(colour), alpha)


def _within(limit: float, *shape: int) -> Tensor:
    return uniform(-limit, limit, *shape)


def _jitter(rectangles: Rectangles, degrees: float, shift: float) -> Rectangles:
    return replace(
        rectangles,
        centre=rectangles.centre + _within(shift, len(rectangles), 2),
        angle=rectangles.angle + _within(math.radians(degrees), len(rectangles)),
        size=rectangles.size * (1 + _within(protocol.EOT_SIZE, len(rectangles), 1)),
    )


def _relight(colour: Tensor) -> Tensor:
    contrast = 1 + _within(protocol.EOT_CONTRAST, len(colour), 1, 1, 1)
    # Noise is drawn for each image pixel. Drawn for each patch value, antialiasing would average it away.
    offset = _within(protocol.EOT_BRIGHTNESS, len(colour), 1, 1, 1) + _within(protocol.EOT_NOISE, *colour.shape)
    return (colour * upload(contrast, colour.device) + upload(offset, colour.device)).clamp(0, 1)


def _windows(pixels: Tensor, rectangles: Rectangles) -> tuple[Tensor, Tensor, Tensor]:
    """Each copy's window: its corner `[N, 2]`, colour `[N, S, S, 3]` and coverage `[N, S, S, 1]`."""
    device = pixels.device
    side = math.ceil(float((rectangles.size + 1).norm(dim=1).max())) + 1
    corner = (rectangles.centre - side / 2).round()
    offsets = (corner - rectangles.centre)[..., None] + torch.arange(side) + 0.5  # [N, 2, S]
    x, y = upload(offsets, device).unbind(1)
    x, y, angle = x[:, None, :], y[:, :, None], upload(rectangles.angle, device)[:, None, None]
    local = torch.stack([x * angle.cos() + y * angle.sin(), y * angle.cos() - x * angle.sin()], -1)
    half = upload(rectangles.size, device)[:, None, None] / 2
    alpha = (half - local.abs() + 0.5).clamp(0, 1).prod(-1, keepdim=True)
    smooth = box_blur(pixels, pixels.shape[-1] / rectangles.size[:, 0])
    colour = F.grid_sample(smooth, local / half, padding_mode="border", align_corners=False)
    return corner.long(), colour.permute(0, 2, 3, 1), alpha


def _composite(images: Tensor, owner: Tensor, corner: Tensor, colour: Tensor, alpha: Tensor) -> Tensor:
    count, _, height, width = images.shape
    x, y = upload(corner[..., None] + torch.arange(colour.shape[1]), images.device).unbind(1)
    x, y, owner = x[:, None, :], y[:, :, None], upload(owner, images.device)[:, None, None]
    alpha = alpha * ((x >= 0) & (x < width) & (y >= 0) & (y < height))[..., None]
    place = ((owner * height + y.clamp(0, height - 1)) * width + x.clamp(0, width - 1)).flatten()
    # Where copies overlap they share the pixel, so the result does not depend on their order.
    total = alpha.new_zeros(count * height * width).index_add_(0, place, alpha.flatten())
    weight = alpha.flatten() / total[place].clamp(min=1)
    flat = images.permute(0, 2, 3, 1).reshape(-1, 3)
    change = (colour.reshape(-1, 3) - flat.index_select(0, place)) * weight[:, None]
    channels = (place[:, None] * 3 + torch.arange(3, device=place.device)).flatten()
    return flat.flatten().index_add(0, channels, change.flatten()).view(count, height, width, 3).permute(0, 3, 1, 2)
