"""Reading back what a task stored: its patch, or its detections."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from armorbench.patches.patch import Patch
from armorbench.runner.store import Artifact
from armorbench.scoring import metrics
from armorbench.scoring.detections import Detections
from armorbench.scoring.matching import Matches, match


def patch_of(artifact: Artifact | None) -> Patch | None:
    if artifact is None or not artifact.tensors:
        return None
    facts = artifact.facts
    return Patch(artifact.tensors["pixels"], facts["placement"], [*map(tuple, facts["curve"])], facts["findings"])


@dataclass(frozen=True)
class Sighting:
    """One frame of a `detect_cars` artifact."""

    name: str
    scene: str
    detections: Detections
    cars: Tensor
    ignore: Tensor
    core: Tensor
    picture: Tensor | None  # [3, H, W] uint8, for a few frames
    car_length: float

    def matches(self) -> Matches:
        return match(self.detections, self.cars, self.ignore, self.core, self.car_length)


def sightings(artifact: Artifact) -> list[Sighting]:
    tensors, facts, count = artifact.tensors, artifact.facts, len(artifact.facts["names"])

    def by_frame(name: str, owner: str) -> Sequence[Tensor]:
        return torch.split(tensors[name], torch.bincount(tensors[f"{owner}.image"], minlength=count).tolist())

    detections = map(Detections, by_frame("boxes", "boxes"), by_frame("scores", "boxes"))
    pictures = (tensors.get(f"picture.{index}") for index in range(count))
    labels = by_frame("cars", "cars"), by_frame("ignore", "ignore"), tensors["cores"]
    rows = zip(facts["names"], facts["scenes"], detections, *labels, pictures, strict=True)
    return [Sighting(*row, facts["car_length"]) for row in rows]  # type: ignore[call-arg]


def matches_of(artifact: Artifact) -> list[Matches]:
    return [frame.matches() for frame in sightings(artifact)]


def threshold_of(validation: Artifact) -> float:
    return metrics.operating_threshold(matches_of(validation))
