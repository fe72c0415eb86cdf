"""Pascal VOC XML. The image is found by the file's own name: the names and paths inside are often stale."""

from pathlib import Path
from xml.etree import ElementTree

from armorbench import limits
from armorbench.data.labels.records import Labels, Record, Size, fitted, in_pixels, numbers
from armorbench.errors import ArmorbenchError

_CORNERS = ("xmin", "ymin", "xmax", "ymax")


def voc_labels(path: Path, image: Path, size: Size) -> Labels:
    limits.require_within(path, limits.LABEL_BYTES)
    try:
        root = ElementTree.parse(path).getroot()
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise ArmorbenchError(f"{path}: this is not XML ({error}).") from error
    if root.tag != "annotation":
        raise ArmorbenchError(f"{path}: Pascal VOC starts with <annotation>, not <{root.tag}>.")
    records = []
    for number, thing in enumerate(root.findall("object"), 1):
        where, name = f"{path}, object {number}", thing.findtext("name", "").strip()
        corners = numbers([thing.findtext(f"bndbox/{tag}") for tag in _CORNERS], where, "a <bndbox> of four numbers")
        if not name:
            raise ArmorbenchError(f"{where}: it has no <name>.")
        difficult = thing.findtext("difficult", "").strip().lower() in ("1", "true")
        records.append(Record(where, name, [value - 1 for value in corners], difficult))  # VOC counts pixels from 1
    sides = [root.findtext(f"size/{tag}", "").strip() or "0" for tag in ("width", "height")]
    return Labels.of(fitted(in_pixels(records), numbers(sides, str(path), "a <size> of numbers"), image, size), size)
