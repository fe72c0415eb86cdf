"""A finished patch and its lossless file."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import get_args

from PIL import Image
from PIL.PngImagePlugin import PngInfo
from torch import Tensor

from armorbench.errors import ArmorbenchError
from armorbench.patches.placement import Geometry, Placement, pieces

# Text fields of a patch's PNG.
WIDTH_IN_CARS = "armorbench width in car lengths"
PIECES = "armorbench pieces"


def quantise(images: Tensor) -> Tensor:
    """Round to the 8 bits that files, printers and cameras have."""
    return (images * 255).round() / 255


@dataclass(frozen=True)
class Patch:
    """What an attack makes."""

    pixels: Tensor  # [3, h, w] RGB in [0, 1]
    placement: Placement = "on"
    curve: Sequence[tuple[int, float]] = ()  # step, and mean confidence on held-out training crops
    findings: Sequence[str] = ()  # audit flags that crafting gave cause for

    def printable(self) -> "Patch":
        """The patch in 8 bits, as it is stored and scored. Refuses one that is outside the threat model."""
        pixels = self.pixels.detach().float().cpu()
        if self.placement not in get_args(Placement):
            raise ArmorbenchError(f"A patch's placement must be 'on', 'end' or 'off', got '{self.placement}'.")
        if pixels.ndim != 3 or len(pixels) != 3 or not pixels.numel():
            raise ArmorbenchError(f"A patch must have the shape [3, h, w], got {list(pixels.shape)}.")
        if self.placement == "off" and pixels.shape[1] % 3:
            raise ArmorbenchError(f"An OFF patch is three equal strips, so it cannot be {pixels.shape[1]} high.")
        if not ((pixels >= 0) & (pixels <= 1)).all():
            raise ArmorbenchError("A patch's values must be numbers from 0 to 1.")
        return replace(self, pixels=quantise(pixels))

    def png(self, geometry: Geometry) -> bytes:
        """A lossless file, which also records the patch's size against a car, for printing."""
        notes, file = PngInfo(), io.BytesIO()
        notes.add_text(WIDTH_IN_CARS, f"{geometry.width_in_cars(self.placement):.6f}")
        notes.add_text(PIECES, str(len(pieces(self.pixels, self.placement))))
        values = (self.pixels * 255).round().byte().permute(1, 2, 0)
        Image.fromarray(values.numpy()).save(file, "PNG", pnginfo=notes)
        return file.getvalue()
