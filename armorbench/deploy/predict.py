"""Running any defended detector on new images."""

from pathlib import Path

import numpy as np
import torch

from armorbench.data.boxes import centres, contains
from armorbench.data.frame import Frame
from armorbench.data.images import image_size
from armorbench.data.scaling import Scaling
from armorbench.data.tiling import tiles
from armorbench.deploy.saved import Saved
from armorbench.devices import pick_device, reuse_freed_memory, seeded
from armorbench.errors import ArmorbenchError
from armorbench.network import freeze
from armorbench.registry.catalogue import Registry
from armorbench.runner.work import pipeline_of
from armorbench.scoring.detections import Detections, suppress

_SEAM = 0.25  # car lengths past its core that a tile still reports, so that a car on the seam is lost to neither


class Predictor:
    """One row of a run, with its threshold and scale. Call it with an image file."""

    def __init__(
        self,
        run: str | Path,
        defense: str | None = None,
        *,
        job: int | None = None,
        threshold: float | None = None,
        scale: float | None = None,
        device: str | None = None,
        registry: Registry | None = None,
    ) -> None:
        if not (scale is None or 0 < scale <= 16) or not 0 <= (threshold or 0) <= 1:
            raise ArmorbenchError("The scale must be above 0 and at most 16, and the threshold from 0 to 1.")
        saved, self._device = Saved.open(run, defense, job, registry), pick_device(device)
        self.threshold = saved.row.threshold if threshold is None else threshold
        self._scaling = Scaling(factor=scale) if scale else saved.recipe.scaling
        self._car_length = saved.recipe.car_length
        self._pipeline = pipeline_of(freeze(saved.network(saved.detector()), self._device), saved.wrappers())
        reuse_freed_memory()

    def __call__(self, image: str | Path) -> Detections:
        """The cars above the threshold, best first, in the pixels of the upright image."""
        frame = Frame(
            name="", split="test", scene="", image=Path(image), size=image_size(Path(image)), cars=np.zeros((0, 4))
        )
        scale, picture, found = self._scaling.of(frame.size), frame.picture(), []
        parts = tiles(frame, scale, self._car_length)
        for tile in parts:
            pixels = torch.tensor(tile.pixels(scale, picture), device=self._device).permute(2, 0, 1) / 255
            with seeded("predict", tile.name):
                ((boxes, scores),) = self._pipeline(pixels[None])
            window = torch.tensor(tile.window or (0, 0, *frame.size))
            zoom = (window[2:] - window[:2]) / torch.tensor(tile.size_at(scale))
            boxes = boxes * zoom.repeat(2) + window[:2].repeat(2)
            kept = scores > self.threshold
            if tile.core:
                reach = torch.tensor([-1, -1, 1, 1]) * _SEAM * self._car_length / scale
                kept &= contains(torch.tensor(tile.core) + reach, centres(boxes))
            found.append(Detections(boxes[kept], scores[kept]))
        boxes, scores = map(torch.cat, zip(*found, strict=True))
        order = scores.argsort(descending=True)
        return suppress(boxes, scores) if len(parts) > 1 else Detections(boxes[order], scores[order])
