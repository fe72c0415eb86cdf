"""Darknet's description of a network: read from a `.cfg`, or the standard YOLOv3."""

from dataclasses import dataclass, field
from pathlib import Path

from armorbench import ArmorbenchError
from armorbench_detectors.yolov3_head import ANCHORS


@dataclass(frozen=True)
class Section:
    """One layer."""

    kind: str
    values: dict[str, str] = field(default_factory=dict)
    where: str = "the standard YOLOv3"

    def numbers(self, name: str, default: str | None = None) -> list[float]:
        text = self.values.get(name, default)
        try:
            return [float(part) for part in (text or "").strip(", ").split(",")]
        except ValueError:
            raise self.error(f"'{name}' must be " + (f"numbers, got '{text}'" if text else "given")) from None

    def integers(self, name: str, default: str | None = None) -> list[int]:
        return [int(number) for number in self.numbers(name, default)]

    def integer(self, name: str, default: int | None = None) -> int:
        return self.integers(name, None if default is None else str(default))[0]

    def error(self, cause: str) -> ArmorbenchError:
        return ArmorbenchError(f"{self.where}, [{self.kind}]: {cause}.")


def read_cfg(path: Path) -> list[Section]:
    """The layers of a `.cfg`. Its `[net]` section holds training settings only, and is dropped."""
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except (OSError, UnicodeError) as error:
        raise ArmorbenchError(f"{path}: cannot read it as UTF-8 text ({error}).") from error
    sections: list[Section] = []
    for number, raw in enumerate(lines, 1):
        line, where = raw.partition("#")[0].partition(";")[0].strip(), f"{path}, line {number}"
        name, equals, value = line.partition("=")
        if line.startswith("[") and line.endswith("]"):
            sections.append(Section(line[1:-1].strip(), {}, where))
        elif equals and sections:
            sections[-1].values[name.strip()] = value.strip()
        elif line:
            raise ArmorbenchError(f"{where}: expected '[section]' or 'name=value' in one, got '{line}'.")
    return [section for section in sections if section.kind not in ("net", "network")]


def standard_yolov3(classes: int) -> list[Section]:
    """Darknet-53 with YOLOv3's three heads, layers 0 to 106."""
    layers: list[Section] = []

    def add(kind: str, **values: object) -> None:
        layers.append(Section(kind, {name: str(value) for name, value in values.items()}))

    def conv(filters: int, size: int, stride: int = 1) -> None:
        add("convolutional", batch_normalize=1, filters=filters, size=size, stride=stride, pad=1, activation="leaky")

    conv(32, 3)
    for filters, blocks in ((64, 1), (128, 2), (256, 8), (512, 8), (1024, 4)):
        conv(filters, 3, stride=2)
        for _ in range(blocks):
            conv(filters // 2, 1)
            conv(filters, 3)
            add("shortcut", activation="linear", **{"from": -3})
    anchors = ",".join(str(side) for level in ANCHORS.values() for anchor in level for side in anchor)
    for filters, backbone, mask in ((512, None, "6,7,8"), (256, 61, "3,4,5"), (128, 36, "0,1,2")):
        if backbone:
            add("route", layers=-4)
            conv(filters, 1)
            add("upsample", stride=2)
            add("route", layers=f"-1,{backbone}")
        for _ in range(3):
            conv(filters, 1)
            conv(2 * filters, 3)
        add("convolutional", filters=3 * (5 + classes), size=1, stride=1, pad=1, activation="linear")
        add("yolo", mask=mask, anchors=anchors, classes=classes, num=9)
    return layers
