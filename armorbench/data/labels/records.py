"""What the readers share: their result, reading lines, and the checks that apply to every format."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from armorbench import limits
from armorbench.data.frame import BoxArray
from armorbench.data.images import ON_ITS_SIDE, orientation
from armorbench.errors import ArmorbenchError

Size = tuple[int, int]  # width and height

_COMMENT = re.compile(r"#(?!N/A\b|NAME\?|[A-Z/0]+!)")  # and not a spreadsheet's error, such as #DIV/0!


class Record(NamedTuple):
    """One labelled thing."""

    where: str  # its file and line, for messages
    label: str  # its class id, or its class name in a format without ids
    points: Sequence[float]  # x, y, x, y, ... of its corners or its outline
    unscored: bool = False  # marked difficult, a crowd, or a region to ignore


@dataclass(frozen=True)
class Labels:
    classes: NDArray[np.str_]
    boxes: BoxArray
    unscored: NDArray[np.bool_]

    @classmethod
    def of(cls, records: Sequence[Record], size: Size) -> "Labels":
        """The boxes around `records`, each once, in an image of `size`."""
        if len(records) > limits.BOXES_PER_IMAGE:
            raise ArmorbenchError(f"{records[-1].where}: past the limit of {limits.BOXES_PER_IMAGE:,} boxes an image.")
        rows = {}
        for where, label, points, unscored in records:
            if not all(map(math.isfinite, points)):
                raise ArmorbenchError(f"{where}: its coordinates are not all numbers.")
            box = min(points[::2]), min(points[1::2]), max(points[::2]), max(points[1::2])
            if box[0] > size[0] or box[1] > size[1] or min(box[2:]) < 0:
                raise ArmorbenchError(f"{where}: the box lies outside its image of {size[0]} x {size[1]} px.")
            rows[label, box] = unscored
        boxes = np.array([box for _, box in rows], dtype=np.float64).reshape(-1, 4)
        return cls(np.array([label for label, _ in rows], dtype=np.str_), boxes, np.array([*rows.values()], dtype=bool))

    def boxes_of(self, classes: Sequence[str]) -> BoxArray:
        return self.boxes[np.isin(self.classes, classes)]


def in_pixels(records: Sequence[Record]) -> Sequence[Record]:
    """Refuse shares of the image, in a format that counts pixels."""
    values = [abs(value) for record in records for value in record.points]
    if values and max(values) <= 2 and any(value % 1 for value in values):
        raise ArmorbenchError(f"{records[0].where}: coordinates must be pixels, and not shares of the image.")
    return records


def read_text(path: Path, limit: int = limits.LABEL_BYTES) -> str:
    try:
        limits.require_within(path, limit)
        return path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise ArmorbenchError(f"{path}: cannot read these labels as UTF-8 text ({error}).") from error


def lines(path: Path) -> Iterator[tuple[str, str]]:
    """Each line that holds more than a comment, after the words that say where it is."""
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if (text := line.strip()) and not _COMMENT.match(text):
            yield f"{path}, line {number}", text


def numbers(words: Sequence[str | None], where: str, expected: str) -> list[float]:
    try:
        return [float(word or "") for word in words]
    except ValueError:
        raise ArmorbenchError(f"{where}: expected {expected}, got '{' '.join(map(str, words))[:200]}'.") from None


def fitted(records: Sequence[Record], declared: Sequence[float], image: Path, size: Size) -> list[Record]:
    """Move records from the image that their file describes to the image as it is shown, of `size`."""
    if not records or not all(declared) or tuple(declared) == size:
        return list(records)
    turn = orientation(image) if tuple(declared) == size[::-1] else 1
    if turn not in ON_ITS_SIDE and not math.isclose(declared[0] / declared[1], size[0] / size[1], rel_tol=0.01):
        raise ArmorbenchError(
            f"{records[0].where}: labelled on {declared[0]:g} x {declared[1]:g} px, but {image} is "
            f"{size[0]} x {size[1]}. It was cropped or turned after labelling."
        )

    def move(points: Sequence[float]) -> list[float]:
        shares = np.reshape(points, (-1, 2)) / declared
        if turn in ON_ITS_SIDE:  # the labelling tool saw the stored pixels, and not their EXIF turn
            shares = np.where([turn in (6, 7), turn in (7, 8)], 1 - shares[:, ::-1], shares[:, ::-1])
        return list((shares * size).flatten())

    return [record._replace(points=move(record.points)) for record in records]
