"""What each kind of task computes, and reading its artifact back."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from armorbench.contracts import Attack, Defense, Detector
from armorbench.data.boxes import Boxes, centres
from armorbench.data.crops import Batch, whole_frame
from armorbench.data.frame import Frame
from armorbench.data.frames import Frames, Tick
from armorbench.devices import seeded
from armorbench.errors import ArmorbenchError
from armorbench.network import Network, freeze
from armorbench.patches.optimiser import Attacker
from armorbench.patches.patch import Patch, quantise
from armorbench.patches.placement import Geometry
from armorbench.patches.render import apply_patch
from armorbench.protocol import Effort
from armorbench.runner.store import Artifact
from armorbench.scoring.conditions import Condition
from armorbench.scoring.decoys import phantom_cars
from armorbench.scoring.detections import Detections
from armorbench.scoring.matching import Matches, centre_scores, match
from armorbench.scoring.observe import observe
from armorbench.training.loop import train

_PICTURED = 3  # frames of each cell


@dataclass(frozen=True)
class Setting:
    """What all tasks on one detector share."""

    detector: Detector
    geometry: Geometry
    seed: int
    device: torch.device

    def network(self, weights: Artifact | None) -> Network:
        with seeded(self.seed, "network"):
            network = self.detector.network()
        if weights:
            network.load_state_dict(weights.tensors)
        return network

    def frozen(self, weights: Artifact | None, defenses: Sequence[Defense]) -> Network:
        network = freeze(self.network(weights), self.device)
        for defense in defenses:
            defense.modify(network)
        return network

    def frames(self, artifact: Artifact) -> Frames:
        return Frames.from_tensors(artifact.tensors, artifact.facts["names"], artifact.facts["scenes"]).to(self.device)


def read_frames(chosen: Sequence[Frame], scale: float, *, tick: Tick) -> Artifact:
    frames = Frames.decode(chosen, [scale] * len(chosen), tick)
    return Artifact(frames.tensors(), {"names": frames.names, "scenes": frames.scenes})


def train_defense(
    setting: Setting, defense: Defense, effort: Effort, *, tick: Tick, frames: Artifact, weights: Artifact | None = None
) -> Artifact:
    network = setting.network(weights)
    with seeded(setting.seed, "train"):
        train(network, setting.frames(frames), defense.recipe(setting.geometry), effort, tick)
    return Artifact({name: value.clone() for name, value in network.state_dict().items()})


def craft_patch(
    setting: Setting,
    attack: Attack,
    effort: Effort,
    trainer: Defense | None,
    modifiers: Sequence[Defense],
    *,
    tick: Tick,
    frames: Artifact,
    weights: Artifact | None = None,
    start: Artifact | None = None,
) -> Artifact:
    attacker = Attacker(
        geometry=setting.geometry,
        effort=effort,
        frames=setting.frames(frames),
        network=None if attack.knows == "nothing" else setting.frozen(weights, modifiers),
        defended=bool(trainer or modifiers),
        training_steps=trainer.recipe(setting.geometry)[-1].steps if trainer else (),
        start=patch_of(start),
        tick=tick,
    )
    with seeded(setting.seed, "craft"):
        patch = attack.craft(attacker)
    if patch is None:
        return Artifact()
    if not isinstance(patch, Patch):
        raise ArmorbenchError(f"An attack must return an armorbench.Patch or None, got a {type(patch).__name__}.")
    return Artifact({"pixels": patch.printable().pixels}, {"placement": patch.placement, "curve": list(patch.curve)})


def patch_of(artifact: Artifact | None) -> Patch | None:
    if artifact is None or not artifact.tensors:
        return None
    return Patch(artifact.tensors["pixels"], artifact.facts["placement"], artifact.facts["curve"])


def stage(setting: Setting, frame: Batch, name: str, patch: Patch | None, condition: Condition) -> Tensor:
    """A whole frame as the camera would deliver it. Its random draws depend on the seed and its name alone."""
    if patch:
        with seeded(setting.seed, "patch", name):
            frame = apply_patch(frame, condition.patch(patch.pixels), setting.geometry, patch.placement)
    with seeded(setting.seed, "condition", name):
        for step in condition.steps:
            frame = step(frame)
    return quantise(frame.images)


def detect_cars(
    setting: Setting,
    defenses: Sequence[Defense],
    condition: Condition,
    *,
    tick: Tick,
    frames: Artifact,
    weights: Artifact | None = None,
    patch: Artifact | None = None,
) -> Artifact:
    """The pipeline's detections on whole frames with the patch on every car, beside those frames' labels."""
    shown, pasted = setting.frames(frames), patch_of(patch)
    pictured = _pictured(shown)

    def staged(index: int, patch: Patch | None = pasted) -> Tensor:
        return stage(setting, whole_frame(shown, index), shown.names[index], patch, condition)

    network, wrappers = setting.frozen(weights, defenses), [defense.predict for defense in defenses]
    tensors = {name: value for name, value in shown.tensors().items() if name != "pixels"}
    found, blacked_out, shared, either = [], 0, 0, 0
    for seen in observe(network, wrappers, shown, range(len(shown)), staged, setting.seed, tick):
        found.append(seen.detections)
        if seen.index in pictured:
            tensors[f"picture.{seen.index}"] = (seen.image * 255).round().byte()
        blacked_out += int(seen.blacked_out.sum())
        if pasted and wrappers and not condition.steps:
            changed = (seen.image != staged(seen.index, None)[0]).any(0) & (seen.image.amax(0) > 0)
            shared += int((changed & seen.blacked_out).sum())
            either += int((changed | seen.blacked_out).sum())
    boxes = Boxes.stack([detections.boxes for detections in found])
    tensors |= {"boxes": boxes.xyxy, "boxes.image": boxes.image, "scores": torch.cat([each.scores for each in found])}
    facts = {
        "names": shown.names,
        "scenes": shown.scenes,
        "pictured": pictured,
        "blacked_out": blacked_out / len(shown.pixels),
        "mask_iou": shared / either if blacked_out and either else None,
    }
    return Artifact(tensors, facts)


def _pictured(frames: Frames) -> list[int]:
    """The frame with the most cars in each of a few equal parts, chosen without sight of any score."""
    cars = torch.bincount(frames.cars.image, minlength=len(frames))
    return [int(part[cars[part].argmax()]) for part in torch.arange(len(frames)).chunk(_PICTURED)]


@dataclass(frozen=True)
class Sighting:
    """One frame of a `detect_cars` artifact."""

    name: str
    scene: str
    detections: Detections
    cars: Tensor
    ignore: Tensor
    picture: Tensor | None  # [3, H, W] uint8, for a few frames

    def matches(self) -> Matches:
        return match(self.detections, self.cars, self.ignore)


def sightings(artifact: Artifact) -> list[Sighting]:
    tensors, names = artifact.tensors, artifact.facts["names"]

    def by_frame(name: str, owner: str) -> Sequence[Tensor]:
        return torch.split(tensors[name], torch.bincount(tensors[f"{owner}.image"], minlength=len(names)).tolist())

    detections = map(Detections, by_frame("boxes", "boxes"), by_frame("scores", "boxes"))
    pictures = (tensors.get(f"picture.{index}") for index in range(len(names)))
    labels = by_frame("cars", "cars"), by_frame("ignore", "ignore")
    return list(map(Sighting, names, artifact.facts["scenes"], detections, *labels, pictures))


def detect_decoys(
    setting: Setting,
    defenses: Sequence[Defense],
    condition: Condition,
    *,
    tick: Tick,
    frames: Artifact,
    weights: Artifact | None = None,
    patch: Artifact | None = None,
) -> Artifact:
    """The scores of copies of the patch on empty ground, in every second frame. With no patch, they are noise."""
    shown, pasted = setting.frames(frames), patch_of(patch)
    if patch and not pasted:
        return Artifact({"scores": torch.zeros(0, dtype=torch.float64)})
    phantoms: dict[int, Tensor] = {}

    def staged(index: int) -> Tensor:
        frame, name = whole_frame(shown, index), shown.names[index]
        vehicles = frame.cars + frame.ignore
        with seeded(setting.seed, "decoys", name):
            phantoms[index] = phantom_cars(shown.sizes[index], vehicles.xyxy, setting.geometry.median_box)
            decoy = pasted or Patch(torch.rand(setting.geometry.shape()))
        return stage(
            setting, replace(frame, cars=Boxes.stack([phantoms[index]]), ignore=vehicles), name, decoy, condition
        )

    network, wrappers = setting.frozen(weights, defenses), [defense.predict for defense in defenses]
    observed = observe(network, wrappers, shown, range(0, len(shown), 2), staged, setting.seed, tick)
    scores = [torch.from_numpy(centre_scores(seen.detections, centres(phantoms[seen.index]))) for seen in observed]
    return Artifact({"scores": torch.cat(scores)})
