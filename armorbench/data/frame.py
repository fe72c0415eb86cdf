"""What a site supplies: labelled frames whose pixels are read only when needed."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from armorbench.data.images import read_image
from armorbench.errors import ArmorbenchError
from armorbench.protocol import CAR_LENGTH, EDGE_MARGIN

Split = Literal["train", "validation", "test"]
Pixels = NDArray[np.uint8]  # [H, W, 3], RGB
BoxArray = NDArray[np.float64]  # [N, 4]


@dataclass(frozen=True, kw_only=True, eq=False)
class Frame:
    """One labelled picture."""

    name: str
    split: Split
    scene: str  # frames that share a scene are not independent samples
    image: Path | Callable[[], Pixels]  # a callable must depend on the site's code and options alone
    size: tuple[int, int]  # width and height that the boxes refer to; the image is stretched to it
    cars: BoxArray
    ignore: BoxArray = field(default_factory=lambda: np.zeros((0, 4)))  # neither a miss nor a false alarm
    window: tuple[int, int, int, int] | None = None  # the part of the picture to use
    core: tuple[int, int, int, int] | None = None  # for a tile: the part of its window whose cars it answers for

    def _window(self) -> BoxArray:
        return np.array(self.window or (0, 0, *self.size), dtype=np.float64)

    def size_at(self, scale: float) -> tuple[int, int]:
        left, top, right, bottom = self._window()
        return max(1, round((right - left) * scale)), max(1, round((bottom - top) * scale))

    def _to_scale(self, boxes: BoxArray, scale: float) -> BoxArray:
        """`[N, 2, 2]` corners in the window at `scale`."""
        window, size = self._window(), np.array(self.size_at(scale))
        return np.asarray(((boxes.reshape(-1, 2, 2) - window[:2]) * size / (window[2:] - window[:2])).clip(0, size))

    def core_at(self, scale: float) -> BoxArray:
        return self._to_scale(np.array(self.core or self._window()), scale).flatten()

    def labels(self, scale: float = 1.0) -> tuple[BoxArray, BoxArray]:
        """Whole cars and ignore regions at `scale`. Cars cut by the frame move from the first to the second."""
        boxes = np.concatenate([np.reshape(self.cars, (-1, 4)), np.reshape(self.ignore, (-1, 4))])
        corners = self._to_scale(boxes, scale)
        visible = (corners[:, 1] > corners[:, 0]).all(1)
        whole = ((corners > EDGE_MARGIN) & (corners < np.array(self.size_at(scale)) - EDGE_MARGIN)).all((1, 2))
        whole[len(self.cars) :] = False
        if self.core:
            centres = (boxes[:, :2] + boxes[:, 2:]) / 2
            whole &= ((centres >= self.core[:2]) & (centres < self.core[2:])).all(1)
        return corners[visible & whole].reshape(-1, 4), corners[visible & ~whole].reshape(-1, 4)

    def picture(self) -> Image.Image:
        return read_image(self.image) if isinstance(self.image, Path) else Image.fromarray(self.image())

    def pixels(self, scale: float = 1.0, picture: Image.Image | None = None) -> Pixels:
        """The window of the image at `scale`, antialiased. Tiles pass the `picture` that they share."""
        picture = picture or self.picture()
        left, top, right, bottom = self._window() * np.tile(picture.size, 2) / np.tile(self.size, 2)
        return np.asarray(picture.resize(self.size_at(scale), Image.Resampling.BILINEAR, (left, top, right, bottom)))


def car_sizes(frames: Sequence[Frame], scale: float = 1.0) -> BoxArray:
    """Width and height of every whole car, `[N, 2]`."""
    cars = np.concatenate([np.zeros((0, 4)), *(frame.labels(scale)[0] for frame in frames)])
    return cars[:, 2:] - cars[:, :2]


def protocol_scale(frames: Sequence[Frame]) -> float:
    """The factor that makes the median car of `frames` as long as the protocol asks."""
    lengths = car_sizes(frames).max(1)
    if not len(lengths):
        raise ArmorbenchError("The frames hold no whole car, so their scale is unknown.")
    return CAR_LENGTH / float(np.median(lengths))


def by_scene(frames: Sequence[Frame]) -> list[list[Frame]]:
    scenes = defaultdict(list)
    for frame in frames:
        scenes[frame.scene].append(frame)
    return list(scenes.values())


def spread(frames: Sequence[Frame], count: int | None) -> list[Frame]:
    """`count` frames, shared equally among the scenes and evenly spaced within each."""
    scenes = by_scene(frames)
    if count is None:
        return [frame for scene in scenes for frame in scene]
    turns = sorted((turn, index) for index, scene in enumerate(scenes) for turn in range(len(scene)))
    quotas = np.bincount([index for _, index in turns[:count]], minlength=len(scenes))
    return [
        scene[int((turn + 0.5) * len(scene) / quota)]
        for scene, quota in zip(scenes, quotas, strict=True)
        for turn in range(quota)
    ]
