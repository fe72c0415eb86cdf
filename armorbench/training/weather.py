"""The seven weather effects of Du et al., on tensors. Gradients pass through all of them.

Their sizes were set for 1088 px frames with cars of about 150 px, and shrink here with the car.
"""

import math
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from armorbench.data.blur import box_blur
from armorbench.data.crops import Batch
from armorbench.devices import uniform, upload

_SOURCE_CAR = 150  # px
_SOURCE_FRAME = 1088  # px


def weather(batch: Batch) -> Batch:
    """One of the seven effects for each image, all equally likely."""
    images = batch.images.clone()
    drawn = torch.randint(len(EFFECTS), (len(images),))
    for number, effect in enumerate(EFFECTS.values()):
        chosen = upload((drawn == number).nonzero()[:, 0], images.device)
        if len(chosen):
            images[chosen] = effect(batch.images[chosen].contiguous(), batch.car_length / _SOURCE_CAR)
    return batch.with_images(images)


def _draw(low: float, high: float, images: Tensor) -> Tensor:
    return upload(uniform(low, high, len(images), 1, 1, 1), images.device)


def _lightness(images: Tensor) -> Tensor:
    return (images.amax(1, keepdim=True) + images.amin(1, keepdim=True)) / 2


def _full_chroma(lightness: Tensor) -> Tensor:
    return 1 - (2 * lightness - 1).abs()


def scale_lightness(images: Tensor, factor: Tensor | float) -> Tensor:
    """Multiply the L of HLS, keeping hue and saturation."""
    old = _lightness(images)
    new = (old * factor).clamp(0, 1)
    return (new + (images - old) * (_full_chroma(new) / _full_chroma(old).clamp(min=1e-4))).clamp(0, 1)


def _hue(images: Tensor) -> Tensor:
    """In degrees, `[B, 1, H, W]`."""
    red, green, blue = images.split(1, 1)
    top = images.amax(1, keepdim=True)
    chroma = (top - images.amin(1, keepdim=True)).clamp(min=1e-6)
    not_red = torch.where(top == green, 2 + (blue - red) / chroma, 4 + (red - green) / chroma)
    return 60 * (torch.where(top == red, (green - blue) / chroma, not_red) % 6)


def brighten(images: Tensor, scale: float) -> Tensor:
    return scale_lightness(images, _draw(1, 2, images))


def darken(images: Tensor, scale: float) -> Tensor:
    return scale_lightness(images, _draw(0, 1, images))


def snow(images: Tensor, scale: float) -> Tensor:
    return scale_lightness(images, torch.where(_lightness(images) < _draw(85 / 255, 212.5 / 255, images), 2.5, 1.0))


def rain(images: Tensor, scale: float) -> Tensor:
    count, _, height, width = images.shape
    length = max(1, round(20 * scale))
    drops = upload(torch.rand(count, 1, height + length - 1, width) < 1 / (600 * scale**2), images.device).float()
    cover = (drops.unfold(2, length, 1).sum(-1) * scale).clamp(max=1)  # a streak is `scale` px wide
    streaked = images + cover * (200 / 255 - images)
    return scale_lightness(box_blur(streaked, torch.full((count,), 7 * scale)), 0.7)


def fog(images: Tensor, scale: float) -> Tensor:
    density = uniform(0.3, 1, len(images))
    clear = upload(torch.stack([_fog_bank(float(f), scale, *images.shape[2:]) for f in density]), images.device)
    return box_blur(1 - (1 - images) * clear, density * (_SOURCE_FRAME / 30 * scale)).clamp(0, 1)


def _fog_bank(density: float, scale: float, height: int, width: int) -> Tensor:
    """The light that passes through white discs heaped towards the frame's middle, `[1, height, width]`.

    A crop gets a random part of a whole frame's fog.
    """
    diameter = density / 3  # in frame sides
    corners = []
    for ring in range(math.ceil(1 / density)):
        low = 0.5 - diameter * (torch.tensor([2.0, 1.0]) + 1.5 * ring)
        discs = (ring + 1) * int(diameter * _SOURCE_FRAME / 10)
        corners.append(low + torch.rand(discs, 2) * (1 - 2 * low - diameter))
    x, y = (torch.cat(corners) + diameter / 2)[:, :, None].unbind(1)
    frame = max(_SOURCE_FRAME * scale, height, width)
    # The bank is smooth, so a coarse grid is enough.
    xs, ys = ((float(uniform(0, frame - side)) + torch.linspace(0, side, 24)) / frame for side in (width, height))
    layers = ((xs - x)[:, None, :] ** 2 + (ys - y)[:, :, None] ** 2 < (diameter / 2) ** 2).sum(0)
    return F.interpolate((1 - 0.08 * density) ** layers[None, None], (height, width), mode="bilinear")[0]


def autumn(images: Tensor, scale: float) -> Tensor:
    block = max(1, round(8 * scale))
    means = F.avg_pool2d(torch.cat([_hue(images), images[:, 1:2]], 1).detach(), block, ceil_mode=True)
    hue, green = F.interpolate(means, scale_factor=block)[..., : images.shape[2], : images.shape[3]].split(1, 1)
    foliage = (hue > 40) & (hue < 200) & (green < 100 / 255)
    # Fully saturated hues of 2 to 22 degrees: red is highest, blue lowest and green in between.
    orange = torch.tensor([[0.5, degrees / 60 - 0.5, -0.5] for degrees in (2, 10, 18, 22)])
    tint = upload(orange[torch.randint(4, (len(images),)), :, None, None], images.device)
    lightness = _lightness(images)
    return torch.where(foliage, (lightness + _full_chroma(lightness) * tint).clamp(0, 1), images)


EFFECTS: dict[str, Callable[[Tensor, float], Tensor]] = {
    "brighten": brighten,
    "darken": darken,
    "snow": snow,
    "rain": rain,
    "fog": fog,
    "autumn": autumn,
    "none": lambda images, scale: images,
}
