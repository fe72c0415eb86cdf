"""YOLO text: boxes, polygons and rotated boxes, as shares of the image."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from armorbench.data.frame import BoxArray
from armorbench.data.labels.records import Labels, Record, Size, lines, numbers
from armorbench.errors import ArmorbenchError

_EXPECTED = "five numbers, 'class cx cy w h', or a class and three or more points"
_ROUNDING = 0.01  # how far exporters let a box pass the border
_OVERHANG = 0.5  # a rotated box's corners may really lie outside


def yolo_labels(path: Path, size: Size, *, classes: int | None = None, keypoints: bool = False) -> Labels:
    """`classes` is the number of classes, where it is known. With `keypoints`, what follows a box is not an outline."""
    records = []
    for where, line in lines(path):
        label, *values = numbers(line.split(), where, _EXPECTED)
        if not label.is_integer() or label < 0:
            raise ArmorbenchError(f"{where}: the class must be a whole number from 0, got {label:g}.")
        if classes and label >= classes:
            raise ArmorbenchError(f"{where}: there is no class {label:g}; the names go from 0 to {classes - 1}.")
        outline = len(values) >= 6 and not keypoints
        if len(values) < 4 or (outline and len(values) % 2) or (len(values) == 5 and not 0 <= values[4] <= 1):
            raise ArmorbenchError(f"{where}: expected {_EXPECTED}, got '{line[:200]}'.")
        values, slack = (values, _OVERHANG) if outline else (values[:4], _ROUNDING)  # a fifth is a confidence
        if not all(-slack <= value <= 1 + slack for value in values):
            raise ArmorbenchError(
                f"{where}: coordinates must be shares of the image, 0 to 1, and not pixels; got '{line[:200]}'."
            )
        points = [value * size[index % 2] for index, value in enumerate(values)]
        if not outline:
            x, y, width, height = points
            points = [x - width / 2, y - height / 2, x + width / 2, y + height / 2]
        records.append(Record(where, str(int(label)), points))
    return Labels.of(records, size)


def read_yolo(path: Path, size: Size) -> tuple[NDArray[np.int64], BoxArray]:
    """Class ids and pixel boxes, for an image of `size` (width, height)."""
    labels = yolo_labels(path, size)
    return labels.classes.astype(np.int64), labels.boxes
