"""From a network's candidates to detections."""

from collections.abc import Callable
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from armorbench.errors import ArmorbenchError
from armorbench.network import Network
from armorbench.protocol import NMS_IOU, PADDING, PIXELS_PER_FAINT_CANDIDATE, SCORE_FLOOR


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
    """The candidates that survive NMS, of those above the score floor and the best few below it."""
    height, width = images.shape[2:]
    boxes, logits = network(padded(network, images))
    if logits.ndim != 2 or boxes.shape != (len(images), logits.shape[1], 4):
        shapes = f"{list(boxes.shape)} and {list(logits.shape)}"
        raise ArmorbenchError(f"A detector must return boxes [B, A, 4] and logits [B, A], got {shapes}.")
    boxes, logits = boxes.cpu(), logits.cpu()
    if logits.isnan().any() or boxes.isnan().any():
        raise ArmorbenchError("The detector returned NaN.")  # the score floor would pass it off as a miss
    scores = logits.sigmoid()
    likely = scores > SCORE_FLOOR
    faint = min(scores.shape[1], height * width // PIXELS_PER_FAINT_CANDIDATE)
    likely = likely.scatter(1, logits.masked_fill(likely, -torch.inf).topk(faint, sorted=False).indices, True)
    boxes = boxes.clamp(min=0).minimum(torch.tensor([width, height] * 2))
    return [
        suppress(*frame) for frame in ((b[keep], s[keep]) for b, s, keep in zip(boxes, scores, likely, strict=True))
    ]


def suppress(boxes: Tensor, scores: Tensor) -> Detections:
    """NMS. The result is in order of score."""
    from torchvision.ops import nms  # takes seconds to import, which a run served from the store never pays

    kept = nms(boxes, scores, NMS_IOU)
    kept = kept[(boxes[kept, 2:] > boxes[kept, :2]).all(1)]  # a box in the padding has no area left
    return Detections(boxes[kept], scores[kept])
