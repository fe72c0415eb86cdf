"""An export as frames."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from natsort import natsorted

from armorbench.data.classes import choose_classes
from armorbench.data.exports.pairing import LabelFormat
from armorbench.data.exports.reading import Export, read_export
from armorbench.data.exports.splits import place_pictures
from armorbench.data.frame import Frame
from armorbench.errors import ArmorbenchError

_LONGEST_VEHICLE = 6  # in median cars; a longer box of another class is a place, such as a harbour


@dataclass(frozen=True)
class Dataset:
    export: Export
    counts: dict[str, int]  # boxes, by class name
    targets: list[str]  # the classes that count as cars, by id where the export has ids
    frames: list[Frame]
    notes: list[str]

    @property
    def target_names(self) -> list[str]:
        return [self.export.names.get(key, key) for key in self.targets]


def read_dataset(path: str | Path, classes: Sequence[str] = (), format: LabelFormat | None = None) -> Dataset:
    """The frames of a folder, a `data.yaml` or a COCO file, in which `classes` are the cars."""
    export = read_export(Path(path), format)
    counts = Counter(str(label) for picture in export.pictures for label in picture.labels.classes)
    if not counts:
        raise ArmorbenchError(f"The labels in {export.root} hold no box.")
    names = {key: export.names.get(key, key) for key in natsorted(counts)}
    targets = choose_classes(export.names | names if classes else names, classes, str(path))
    if not any(counts[key] for key in targets):
        raise ArmorbenchError(f"No box in {path} is a {' or '.join(classes)}. It has: {', '.join(names.values())}.")
    notes = list(export.notes)
    if not classes and len(names) > 1:
        notes.append(
            f"The cars are the class '{names[targets[0]]}'. --classes picks others: {', '.join(names.values())}."
        )
    boxes = np.concatenate([each.labels.boxes_of(targets) for each in export.pictures])
    longest = _LONGEST_VEHICLE * np.median((boxes[:, 2:] - boxes[:, :2]).max(1))
    frames, numbers = [], Counter[str]()
    for placed in place_pictures(export.pictures, targets, export.root, notes):
        assert placed.split
        picture, labels = placed.picture, placed.picture.labels
        car = np.isin(labels.classes, targets) & ~labels.unscored
        vehicle = (labels.boxes[:, 2:] - labels.boxes[:, :2]).max(1) <= longest
        numbers[placed.split] += 1
        frame = Frame(
            name=f"{placed.split}-{numbers[placed.split]}",  # names seed the test draws, so renaming a file must not
            split=placed.split,
            scene=placed.scene,
            image=picture.path,
            size=picture.size,
            cars=labels.boxes[car].round(2),  # formats differ in the digits that they keep
            ignore=labels.boxes[~car & (vehicle | labels.unscored)].round(2),
            window=placed.window,
        )
        frames.append(frame)
    by_name = Counter[str]()
    for key, name in names.items():
        by_name[name] += counts[key]
    return Dataset(export, dict(by_name), targets, frames, notes)
