"""From a network's candidates to detections."""

from collections.abc import Callable
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from armorbench.errors import ArmorbenchError
from armorbench.network import Network
from armorbench.protocol import NMS_IOU, PADDING, SCORE_FLOOR


class Detections(NamedTuple):
    """What is reported for one frame."""

    boxes: Tensor  # [N, 4]
    scores: Tensor  # [N] in [0, 1]


Predict = Callable[[Tensor], list[Detections]]  # of whole frames, [B, 3, H, W]


def padded(network: Network, images: Tensor) -> Tensor:
    """Frames grown with grey to the right and below, until their sides fit the network's stride."""
    height, width = images.shape[2:]
    grown = F.pad(images, (0, -width % network.stride, 0, -height % network.stride), value=PADDING)
    return grown.contiguous(memory_format=torch.channels_last)


def detect(network: Network, images: Tensor) -> list[Detections]:
    """The candidates that survive the score floor and NMS."""
    from torchvision.ops import nms  # takes seconds to import, which a run served from the store never pays

    height, width = images.shape[2:]
    candidates = network(padded(network, images))
    if candidates.logits.isnan().any() or candidates.boxes.isnan().any():
        raise ArmorbenchError("The detector returned NaN.")  # the score floor would pass it off as a miss
    limit = torch.tensor([width, height] * 2)
    found = []
    for boxes, scores in zip(candidates.boxes.cpu(), candidates.logits.sigmoid().cpu(), strict=True):
        likely = scores > SCORE_FLOOR
        boxes, scores = boxes[likely].clamp(min=0).minimum(limit), scores[likely]
        kept = nms(boxes, scores, NMS_IOU)
        kept = kept[(boxes[kept, 2:] > boxes[kept, :2]).all(1)]  # a box in the padding has no area left
        found.append(Detections(boxes[kept], scores[kept]))
    return found
