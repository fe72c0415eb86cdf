"""A finished patch and its lossless file."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from PIL import Image
from torch import Tensor

from armorbench.errors import ArmorbenchError


def quantise(images: Tensor) -> Tensor:
    """Round to the 8 bits that files, printers and cameras have."""
    return (images * 255).round() / 255


def to_picture(image: Tensor) -> Image.Image:
    """`[3, H, W]` in [0, 1] as an 8-bit picture."""
    return Image.fromarray((image.detach() * 255).round().byte().permute(1, 2, 0).cpu().numpy())


@dataclass(frozen=True)
class Patch:
    """What an attack makes."""

    pixels: Tensor  # [3, h, w] RGB in [0, 1]
    placement: Literal["on"] = "on"
    curve: Sequence[tuple[int, float]] = ()  # step, and mean confidence on held-out training crops

    def printable(self) -> "Patch":
        """The patch in 8 bits, as it is stored and scored. Refuses one that is outside the threat model."""
        pixels = self.pixels.detach().float().cpu()
        if self.placement != "on":
            raise ArmorbenchError(f"A patch's placement must be 'on', got '{self.placement}'.")
        if pixels.ndim != 3 or len(pixels) != 3 or not pixels.numel():
            raise ArmorbenchError(f"A patch must have the shape [3, h, w], got {list(pixels.shape)}.")
        if not ((pixels >= 0) & (pixels <= 1)).all():
            raise ArmorbenchError("A patch's values must be numbers from 0 to 1.")
        return replace(self, pixels=quantise(pixels))

    def png(self) -> bytes:
        file = io.BytesIO()
        to_picture(self.pixels).save(file, "PNG")
        return file.getvalue()
