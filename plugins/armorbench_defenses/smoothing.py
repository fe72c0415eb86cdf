"""Median smoothing for object detection (Chiang et al., NeurIPS 2020), the paper's "RS"."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from armorbench import Defense, Detections, Predict, boxes
from armorbench_defenses.ranges import NonNegative, Share

_BATCH_VALUES = 1 << 24  # of noisy copies held at once


@dataclass(frozen=True, kw_only=True)
class MedianSmoothing(Defense):
    """The median of the detections in many noisy copies of a frame."""

    builds_on = "fine-tune"

    sigma: NonNegative = 0.18
    samples: Annotated[int, Field(ge=1, le=100_000)] = 32  # the source takes 2,000, for a certificate
    threshold: Share = 0.01  # what a copy's detection must score to take part
    bins: Annotated[int, Field(ge=1, le=1024)] = 12  # along each side; cars that share a bin can be confused
    order: Literal["centre", "score"] = "score"

    def predict(self, images: Tensor, inner: Predict) -> list[Detections]:
        found = []
        for image in images:
            copies: list[Detections] = []
            for batch in image.expand(self.samples, -1, -1, -1).split(max(1, _BATCH_VALUES // image.numel())):
                copies += inner(batch + self.sigma * torch.randn(batch.shape, device=image.device))
            found.append(self.median(copies, image.shape[2], image.shape[1]))
        return found

    def stand_in(self, images: Tensor) -> Tensor:
        return images + self.sigma * torch.randn(images.shape, device=images.device)

    def median(self, copies: Sequence[Detections], width: int, height: int) -> Detections:
        """Give each detection a slot, its bin and its rank there, and take each slot's median over the copies."""
        slots = defaultdict(list)
        for xyxy, scores in copies:
            centres = boxes.centres(xyxy)
            cells = (centres / torch.tensor([width, height]) * self.bins).int().clamp(0, self.bins - 1).tolist()
            keys = (centres if self.order == "centre" else -scores[:, None]).tolist()
            rows = torch.cat([xyxy, scores[:, None]], 1).tolist()
            ranks: dict[tuple[int, int], int] = defaultdict(int)
            for _, (x, y), row in sorted(zip(keys, cells, rows, strict=True)):
                if row[4] > self.threshold:
                    slots[x, y, ranks[x, y]].append(row)
                    ranks[x, y] += 1
        middle = len(copies) // 2  # a copy that leaves a slot empty counts as infinity, and so sorts last
        medians = [np.sort(rows, 0)[middle] for rows in slots.values() if len(rows) > middle]
        table = torch.tensor(np.reshape(medians, (-1, 5)), dtype=torch.float32)
        return Detections(table[:, :4], table[:, 4])
