"""Matching one frame's detections to its labels."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from armorbench.data.boxes import areas, centres, intersection, iou
from armorbench.protocol import CENTRE_TOLERANCE, MATCH_IOU
from armorbench.scoring.detections import Detections

Scores = NDArray[np.float64]


@dataclass(frozen=True)
class Matches:
    """All that the metrics need of one frame."""

    confidence: Scores  # for each car, by the centre rule; 0 for a miss
    found_at: Scores  # for each car, the score of the detection matched to it; -1 for a miss
    false_alarms: Scores


def centre_scores(detections: Detections, points: Tensor) -> Scores:
    """For each point, the highest score among the detections centred within the tolerance of it, or 0."""
    near = (centres(detections.boxes)[None] - points[:, None]).abs().amax(-1) < CENTRE_TOLERANCE
    return np.asarray((near * detections.scores.double()).numpy().max(1, initial=0))


def match(detections: Detections, cars: Tensor, ignore: Tensor) -> Matches:
    """Match one to one in order of score, as COCO does. Ignore regions act as its crowd boxes."""
    scores, order = detections.scores.double().sort(descending=True, stable=True)
    boxes = detections.boxes.double()[order, None]
    overlap = iou(boxes, cars.double()).numpy()
    excused = (intersection(boxes, ignore.double()) / areas(boxes) >= MATCH_IOU).any(1)
    found_at = np.full(len(cars), -1.0)
    for row in np.flatnonzero((overlap >= MATCH_IOU).any(1)):
        free = np.where(found_at < 0, overlap[row], 0)
        if free.max() >= MATCH_IOU:
            found_at[np.flatnonzero(free == free.max())[-1]] = scores[row]
            excused[row] = True
    return Matches(centre_scores(detections, centres(cars)), found_at, scores[torch.logical_not(excused)].numpy())
