"""The user's own labelled frames."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from armorbench import Dataset, Frame, LabelFormat, Site, read_dataset


@dataclass(frozen=True, kw_only=True)
class Folder(Site):
    """Your export in YOLO, COCO, Pascal VOC, DOTA or VisDrone format; --site PATH means this."""

    path: Path  # a folder, a data.yaml or a COCO file
    classes: tuple[str, ...] = ()
    format: LabelFormat | None = None  # for a folder that holds several

    @cached_property
    def _dataset(self) -> Dataset:
        return read_dataset(self.path, self.classes, self.format)

    @property
    def title(self) -> str:
        return self._dataset.export.root.name

    def frames(self) -> list[Frame]:
        return self._dataset.frames

    def class_names(self) -> list[str]:
        return [name for name in self._dataset.target_names if not name.isdecimal()]

    def notes(self) -> list[str]:
        return self._dataset.notes
