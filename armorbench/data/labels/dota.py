"""DOTA text: four corners in pixels, a class name and a difficulty."""

import re
from pathlib import Path

from armorbench.data.labels.records import Labels, Record, Size, in_pixels, lines, numbers
from armorbench.errors import ArmorbenchError

_HEADERS = ("imagesource:", "gsd:", "acquisition dates:")
_EXPECTED = "'x1 y1 x2 y2 x3 y3 x4 y4 class difficult'"


def is_dota(line: str) -> bool:
    return line.lower().startswith(_HEADERS) or bool(re.match(r"([-+.\de]+\s+){8}[^-+.\d\s]", line))


def dota_labels(path: Path, size: Size) -> Labels:
    records = []
    for where, line in lines(path):
        if not line.lower().startswith(_HEADERS):
            words = line.split()
            corners, rest = numbers(words[:8], where, _EXPECTED), words[8:]
            difficulty = rest.pop() if len(rest) > 1 and rest[-1].isdecimal() else "0"
            if not rest:
                raise ArmorbenchError(f"{where}: expected {_EXPECTED}, got '{line[:200]}'.")
            records.append(Record(where, " ".join(rest), corners, int(difficulty) > 0))
    return Labels.of(in_pixels(records), size)
