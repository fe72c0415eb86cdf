"""The paper's own imagery, for those who have the download of Du et al. (WACV 2022)."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from PIL import ImageOps

from armorbench import Frame, Site, Split, list_images, read_image, read_yolo

_INPUT = 256
_PASTED = {"sidestreet": (40 / 1088, 32 / 1088), "carpark": (85 / 2160, 68 / 2160)}  # in frame sides
_NOT_CAR = 0
_VALIDATION = 0.15  # the end of the training frames; the download has no validation split


@dataclass(frozen=True, kw_only=True)
class Du(Site):
    """Your copy of Du et al.'s frames, in their geometry: 256 px, one patch size."""

    frame_side = _INPUT

    folder: Path  # which holds `#sidestreet` and `#carpark`
    scene: Literal["sidestreet", "carpark"] = "sidestreet"

    @property
    def patch_box(self) -> tuple[float, float]:
        width, height = _PASTED[self.scene]
        return width * _INPUT, height * _INPUT

    def _sources(self) -> Iterator[tuple[Split, Path, Path]]:
        root = self.folder.expanduser() / f"#{self.scene}"
        train = sorted(list_images(root / "patch_train"), key=_in_time)
        first_held_out = len(train) - max(1, round(_VALIDATION * len(train)))
        for index, image in enumerate(train):
            yield "train" if index < first_held_out else "validation", image, root / "patch_train/yolo-labels"
        for image in sorted(list_images(root / "data/test_images"), key=_in_time):
            yield "test", image, root / "data/test_labels/noweather/yolo-labels"

    def files(self) -> list[Path]:
        return [image for _, image, _ in self._sources()]

    def frames(self) -> Iterator[Frame]:
        for split, image, labels in self._sources():
            size = (_INPUT, _INPUT)
            classes, boxes = read_yolo(labels / f"{image.stem}.txt", size)  # they refer to the padded frame
            cars, ignore = boxes[classes != _NOT_CAR], boxes[classes == _NOT_CAR]
            pixels = partial(_squared, image)
            yield Frame(
                name=image.stem, split=split, scene=self.scene, image=pixels, size=size, cars=cars, ignore=ignore
            )


def _in_time(path: Path) -> list[int]:
    return [int(digits) for digits in re.findall(r"\d+", path.stem)]


def _squared(path: Path) -> NDArray[np.uint8]:
    picture = read_image(path)
    return np.asarray(ImageOps.pad(picture, (max(picture.size),) * 2, color=(127, 127, 127)))
