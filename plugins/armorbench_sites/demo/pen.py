"""Antialiased drawing in a turned and shifted frame of reference."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

ZOOM = 2  # canvas pixels for each frame pixel
_SHIFT = 4  # fractional bits of OpenCV's coordinates
_CIRCLE = np.exp(2j * np.pi * (np.arange(32) + 0.5) / 32)


@dataclass(frozen=True)
class Pen:
    """Draws on an 8-bit canvas. Its points are complex numbers in frame pixels, from `origin` along `heading`."""

    canvas: NDArray[np.uint8]
    origin: complex = 0
    heading: complex = 1

    def at(self, point: complex, heading: complex = 1) -> "Pen":
        return replace(self, origin=self.origin + point * self.heading, heading=self.heading * heading)

    def polygon(self, points: Sequence[complex] | NDArray[np.complex128], colour: ArrayLike) -> None:
        cv2.fillPoly(self.canvas, [self._fixed(points)], _ink(colour), cv2.LINE_AA, _SHIFT)

    def line(self, points: Sequence[complex], colour: ArrayLike, width: float = 0.5) -> None:
        thickness = max(1, round(width * ZOOM))
        cv2.polylines(self.canvas, [self._fixed(points)], False, _ink(colour), thickness, cv2.LINE_AA, _SHIFT)

    def rectangle(self, centre: complex, length: float, width: float, colour: ArrayLike) -> None:
        self.polygon(
            [centre + complex(x * length, y * width) / 2 for x, y in ((-1, -1), (1, -1), (1, 1), (-1, 1))], colour
        )

    def oval(self, centre: complex, length: float, width: float, colour: ArrayLike, roundness: float = 1.0) -> None:
        """An ellipse, which becomes a rectangle as `roundness` goes to 0."""
        x, y = (np.sign(part) * np.abs(part) ** roundness for part in (_CIRCLE.real, _CIRCLE.imag))
        self.polygon(centre + (x * length + 1j * y * width) / 2, colour)

    def _fixed(self, points: Sequence[complex] | NDArray[np.complex128]) -> NDArray[np.int32]:
        placed = (self.origin + np.asarray(points, dtype=np.complex128) * self.heading) * ZOOM - (0.5 + 0.5j)
        return np.asarray(np.rint(placed.view(np.float64).reshape(-1, 2) * 2**_SHIFT), np.int32)


def _ink(colour: ArrayLike) -> list[float]:
    """Three levels from a colour or a grey."""
    return [float(level) for level in np.zeros(3) + np.asarray(colour)]
