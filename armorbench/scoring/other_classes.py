"""Whether training for cars cost a detector its other classes. It needs no labels for them."""

import torch
from torch import Tensor

from armorbench.data.boxes import iou
from armorbench.data.frames import Frames, Tick
from armorbench.network import Network
from armorbench.protocol import MATCH_IOU
from armorbench.scoring.detections import padded, suppress

_REPORTED = 0.25  # Ultralytics' default threshold


def _reported(network: Network, image: Tensor) -> dict[int, Tensor]:
    """The boxes of each other class that is seen in one frame."""
    boxes, logits = (part[0].cpu() for part in network.every_class(padded(network, image[None])))
    scores, classes = logits.sigmoid().max(1)
    kept = (scores > _REPORTED) & (classes > 0)
    return {
        k - 1: suppress(boxes[kept & (classes == k)], scores[kept & (classes == k)]).boxes
        for k in classes[kept].unique().tolist()
    }


@torch.no_grad()
def kept_detections(before: Network, after: Network, frames: Frames, tick: Tick) -> dict[str, list[int]]:
    """For each other class: how many of the detections of `before` `after` also makes, and how many there were."""
    counts = {name: [0, 0] for name in before.other_classes}
    for index in range(len(frames) if counts else 0):
        old, new = (_reported(network, frames.image(index)) for network in (before, after))
        for number, boxes in old.items():
            count = counts[before.other_classes[number]]
            count[0] += int((iou(boxes[:, None], new.get(number, boxes[:0])) >= MATCH_IOU).any(1).sum())
            count[1] += len(boxes)
        tick((index + 1) / len(frames))
    return counts
