"""Matching one frame's detections to its labels."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from armorbench.data.boxes import areas, centres, contains, intersection, iou
from armorbench.protocol import CAR_LENGTH, CENTRE_TOLERANCE, MATCH_IOU, SCORE_FLOOR
from armorbench.scoring.detections import Detections

Scores = NDArray[np.float64]


@dataclass(frozen=True)
class Matches:
    """All that the metrics need of one frame."""

    confidence: Scores  # for each car, by the centre rule; 0 for a miss
    found_at: Scores  # for each car, the score of the detection matched to it; -1 for a miss
    false_alarms: Scores


def centre_scores(detections: Detections, points: Tensor, car_length: float = CAR_LENGTH) -> Scores:
    """For each point, the highest score among the detections centred within the tolerance of it, or 0."""
    distance = (centres(detections.boxes)[None] - points[:, None]).abs().amax(-1)
    near = distance < CENTRE_TOLERANCE * car_length / CAR_LENGTH
    return np.asarray((near * detections.scores.double()).numpy().max(1, initial=0))


def match(
    detections: Detections, cars: Tensor, ignore: Tensor, core: Tensor | None = None, car_length: float = CAR_LENGTH
) -> Matches:
    """Match one to one in order of score, as COCO does. Ignore regions act as its crowd boxes.

    A false alarm outside a tile's `core` is left to the neighbouring tile.
    """
    scores, order = detections.scores.double().sort(descending=True, stable=True)
    boxes = detections.boxes.double()[order, None]
    overlap = iou(boxes, cars.double()).numpy()
    excused = (intersection(boxes, ignore.double()) / areas(boxes) >= MATCH_IOU).any(1).numpy()
    if core is not None:
        excused |= ~contains(core, centres(boxes[:, 0])).numpy()
    found_at, ranked = np.full(len(cars), -1.0), scores.numpy()
    for row in np.flatnonzero((overlap >= MATCH_IOU).any(1)):
        free = np.where(found_at < 0, overlap[row], 0)
        if free.max() >= MATCH_IOU:
            found_at[np.flatnonzero(free == free.max())[-1]] = ranked[row]
            excused[row] = True
    confidence = centre_scores(detections, centres(cars), car_length)
    return Matches(np.where(confidence > SCORE_FLOOR, confidence, 0), found_at, ranked[~excused])
