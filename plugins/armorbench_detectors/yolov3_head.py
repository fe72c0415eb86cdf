"""YOLOv3's anchors, decoding and loss, for any backbone."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from armorbench import Batch, Candidates, Network, boxes
from armorbench_detectors.ignoring import inside

Anchors = tuple[tuple[float, float], ...]
Levels = tuple[tuple[int, Anchors], ...]  # stride and anchors of each output map

ANCHORS: dict[int, Anchors] = {
    8: ((10, 13), (16, 30), (33, 23)),
    16: ((30, 61), (62, 45), (59, 119)),
    32: ((116, 90), (156, 198), (373, 326)),
}
_IGNORE_IOU = 0.5
_LARGEST_LOG_SIZE = 6.0  # keeps exp() finite


class _Priors(NamedTuple):
    """For each candidate, in the order level, row, column, anchor."""

    corner: Tensor  # [A, 2] of its cell, px
    stride: Tensor  # [A, 1]
    anchor: Tensor  # [A, 2]


def _priors(levels: Levels, height: int, width: int, device: torch.device) -> _Priors:
    rows = []
    for stride, anchors in levels:
        y, x = (stride * torch.arange(side // stride, dtype=torch.float32, device=device) for side in (height, width))
        y, x = torch.meshgrid(y, x, indexing="ij")
        cells = [
            torch.stack([x, y, *(torch.full_like(x, value) for value in (stride, *anchor))], -1) for anchor in anchors
        ]
        rows.append(torch.stack(cells, 2).flatten(0, 2))
    return _Priors(*torch.cat(rows).split([2, 1, 2], 1))


@lru_cache(maxsize=16)
def _cached_priors(levels: Levels, height: int, width: int, device: torch.device) -> _Priors:
    with torch.inference_mode(False):  # they must be usable in a later backward pass
        return _priors(levels, height, width, device)


class YoloV3Network(Network):
    """Subclasses supply `maps`. Scores are objectness alone."""

    levels: Levels

    @abstractmethod
    def maps(self, images: Tensor) -> Sequence[Tensor]:
        """For each level, `[B, anchors · (tx, ty, tw, th, objectness), h, w]`."""

    def _decode(self, images: Tensor) -> tuple[Tensor, Candidates, _Priors]:
        priors = (_priors if torch.compiler.is_exporting() else _cached_priors)(
            self.levels, images.shape[2], images.shape[3], images.device
        )
        raw = torch.cat([level.permute(0, 2, 3, 1).reshape(images.shape[0], -1, 5) for level in self.maps(images)], 1)
        raw = raw.float()
        centre = priors.corner + raw[..., :2].sigmoid() * priors.stride
        size = priors.anchor * raw[..., 2:4].clamp(max=_LARGEST_LOG_SIZE).exp()
        return raw, Candidates(boxes.around(centre, size), raw[..., 4]), priors

    def forward(self, images: Tensor) -> Candidates:
        return self._decode(images)[1]

    def loss(self, batch: Batch) -> Tensor:
        count, cars = len(batch.images), batch.cars.to(batch.images.device)
        raw, candidates, priors = self._decode(batch.images)
        centre, size = boxes.centres(cars.xyxy), boxes.sizes(cars.xyxy)

        # A car is the job of one candidate: in the cell of its centre, the anchor that fits its shape best.
        offset = (centre[:, None] - priors.corner) / priors.stride  # [N, A, 2]
        fit = boxes.iou(F.pad(size, (2, 0))[:, None], F.pad(priors.anchor, (2, 0)))
        best = (fit * ((offset >= 0) & (offset < 1)).all(-1)).argmax(1)
        chosen = raw.flatten(0, 1).index_select(0, cars.image * raw.shape[1] + best)
        in_cell = (centre - priors.corner[best]) / priors.stride[best]
        placing = F.binary_cross_entropy_with_logits(chosen[:, :2], in_cell, reduction="sum")
        sizing = F.mse_loss(chosen[:, 2:4], (size / priors.anchor[best]).log(), reduction="sum")

        close = boxes.iou(candidates.boxes.detach()[cars.image], cars.xyxy[:, None]) > _IGNORE_IOU
        excused = cars.any_per_image(close, count) | inside(batch.ignore, priors.corner + priors.stride / 2, count)
        target = torch.zeros_like(candidates.logits)
        target[cars.image, best] = 1
        weight = torch.maximum(target, (~excused).float())
        objectness = F.binary_cross_entropy_with_logits(candidates.logits, target, weight, reduction="sum")
        return (objectness + placing + 4 * sizing) / count
