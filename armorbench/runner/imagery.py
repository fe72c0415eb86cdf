"""A job's frames: their scale, the patch's size on them, and the tasks that read them."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from armorbench import limits
from armorbench.contracts import Detector, Site
from armorbench.data.frame import Frame, Split, car_sizes, spread
from armorbench.data.scaling import Scaling, median_box, to_protocol, to_side
from armorbench.data.tiling import tiles
from armorbench.errors import ArmorbenchError, explain
from armorbench.files import sha256
from armorbench.patches.placement import Geometry
from armorbench.protocol import CAR_LENGTH
from armorbench.registry.fingerprint import digest
from armorbench.runner import work
from armorbench.runner.cast import Member
from armorbench.runner.graph import Task
from armorbench.runner.job import Job

_CAR_LENGTHS = (4, 512)  # px at the detector's scale


class Imagery:
    def __init__(self, site: Member[Site], detector: Detector, job: Job, note: Callable[[str], None]) -> None:
        self.site, self._note = site, note
        try:
            self._frames = list(site.plugin.frames())
        except Exception as error:
            raise ArmorbenchError(explain(error)) from error
        for message in site.plugin.notes():
            note(message)
        # From all training frames, however few of them the job uses.
        train = self._of("train")
        if not len(car_sizes(train)):
            raise ArmorbenchError(f"The train frames of {site.title} hold no whole car, so their scale is unknown.")
        own_side = None if site.plugin.frame_side else detector.frame_side
        self.scaling = self._scaling(train, job.scale, own_side)
        self.scale = float(np.median([self.scaling.of(frame.size) for frame in train]))
        length, width = median_box(train, self.scaling)
        self.car_length = length if job.scale or own_side else CAR_LENGTH
        if not _CAR_LENGTHS[0] <= self.car_length <= _CAR_LENGTHS[1]:
            raise ArmorbenchError(
                f"At scale {self.scale:.3g} the median car is {length:.0f} px long, and must be "
                f"{_CAR_LENGTHS[0]} to {_CAR_LENGTHS[1]}. Give another --scale."
            )
        box = site.plugin.patch_box
        self.geometry = Geometry(
            math.prod(box) / (length * width) if box else job.patch_area, (length, width), bool(box)
        )

    def _scaling(self, train: Sequence[Frame], factor: float | None, own_side: int | None) -> Scaling:
        if factor:
            return Scaling(factor=factor)
        if self.site.plugin.frame_side:
            return Scaling(side=self.site.plugin.frame_side)
        scaling = to_side(own_side, self._frames) if own_side else to_protocol(train, self._frames)
        if own_side and scaling.by_side:
            self._note(
                f"At the checkpoint's {own_side} px, the cars in frames of {max(scaling.by_side)} px would vanish, so "
                "those are tiled at full size. If it was trained on another scale, give --scale."
            )
        return scaling

    def _of(self, split: Split) -> list[Frame]:
        chosen = [frame for frame in self._frames if frame.split == split]
        if not chosen:
            raise ArmorbenchError(f"The site '{self.site.title}' has no {split} frames.")
        return chosen

    def choose(self, split: Split, count: int | None) -> list[Frame]:
        return spread(self._of(split), count)

    def read(self, what: str, frames: Sequence[Frame], scaling: Scaling | None = None) -> Task:
        scale_of = (scaling or self.scaling).of
        parts = [tile for frame in frames for tile in tiles(frame, scale_of(frame.size), self.car_length)]
        pixels = [math.prod(tile.size_at(scale_of(tile.size))) for tile in parts]
        if sum(pixels) > limits.SPLIT_PIXELS:
            parts = spread(parts, max(1, int(len(parts) * limits.SPLIT_PIXELS / sum(pixels))))
            self._note(
                f"The {what} pass the limit of {limits.SPLIT_PIXELS:,} pixels at the detector's scale, "
                f"so an evenly spread {len(parts) / len(pixels):.0%} of them is used."
            )
        scales = [scale_of(tile.size) for tile in parts]
        if not any(len(tile.labels(scale)[0]) for tile, scale in zip(parts, scales, strict=True)):
            raise ArmorbenchError(f"The {len(frames)} {what} hold no whole car.")
        layout = [(tile.name, tile.window, tile.core, scale) for tile, scale in zip(parts, scales, strict=True)]
        return Task(
            activity="read",
            label=f"read {len(frames)} {what}",
            work=partial(work.read_frames, parts, scales, self.car_length),
            inputs={},
            identity=(self.site.fingerprint, self.car_length, digest(layout, *map(_content, frames))),
            units=len(parts),
            alike=self.site.name,
        )


def _content(frame: Frame) -> object:
    image = sha256(frame.image) if isinstance(frame.image, Path) else None
    return frame.scene, frame.size, image, [np.asarray(each).tolist() for each in (frame.cars, frame.ignore)]
