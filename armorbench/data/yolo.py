"""Reading YOLO label files."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from armorbench.data.frame import BoxArray
from armorbench.errors import ArmorbenchError


def read_yolo(path: Path, size: tuple[int, int]) -> tuple[NDArray[np.int64], BoxArray]:
    """Class ids and pixel boxes from lines of `class cx cy w h`, for an image of `size` (width, height)."""
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except (OSError, UnicodeError) as error:
        raise ArmorbenchError(f"{path}: cannot read these labels as UTF-8 text ({error}).") from error
    rows = [_row(line, f"{path}, line {number}") for number, line in enumerate(lines, 1) if line.strip()]
    table = np.array(rows).reshape(-1, 5)
    centre, extent = table[:, 1:3] * size, table[:, 3:] * size
    return table[:, 0].astype(np.int64), np.hstack([centre - extent / 2, centre + extent / 2])


def _row(line: str, where: str) -> list[float]:
    try:
        label, x, y, width, height = map(float, line.split())
    except ValueError:
        raise ArmorbenchError(f"{where}: expected five numbers, 'class cx cy w h', got '{line.strip()}'.") from None
    if not label.is_integer() or label < 0:
        raise ArmorbenchError(f"{where}: the class must be a whole number from 0, got {label:g}.")
    if not all(0 <= value <= 1.001 for value in (x, y, width, height)):  # exporters round a little past 1
        raise ArmorbenchError(f"{where}: coordinates must be shares of the image, 0 to 1, got '{line.strip()}'.")
    return [label, x, y, width, height]
