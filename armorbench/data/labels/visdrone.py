"""VisDrone-DET text: a corner and a size in pixels, separated by commas or blanks."""

import re
from pathlib import Path

from armorbench.data.labels.records import Labels, Record, Size, in_pixels, lines, numbers
from armorbench.errors import ArmorbenchError

_NAMES = "ignored-region pedestrian people bicycle car van truck tricycle awning-tricycle bus motor others"
NAMES = {str(number): name for number, name in enumerate(_NAMES.split())}
_EXPECTED = "'left,top,width,height,score,category,truncation,occlusion'"


def is_visdrone(line: str) -> bool:
    return bool(re.match(r"(-?[.\d]+\s*,\s*){5}\d|(-?\d+\s+){7}\d+$", line))


def visdrone_labels(path: Path, size: Size) -> Labels:
    records = []
    for where, line in lines(path):
        values = numbers(re.split(r"\s*,\s*|\s+", line.rstrip(",")), where, _EXPECTED)
        if len(values) != 8 or f"{values[5]:g}" not in NAMES:
            raise ArmorbenchError(f"{where}: expected {_EXPECTED} with a category from 0 to 11, got '{line[:200]}'.")
        left, top, width, height, score, category = values[:6]
        records.append(
            Record(where, f"{category:g}", [left, top, left + width, top + height], not score or not category)
        )
    return Labels.of(in_pixels(records), size)
