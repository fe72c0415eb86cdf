"""What each kind of task computes."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from armorbench.attacker import Attacker, Target
from armorbench.contracts import Attack, Defense, Detector
from armorbench.data.boxes import Boxes, centres
from armorbench.data.crops import Batch, whole_frame
from armorbench.data.frame import Frame
from armorbench.data.frames import Frames, Tick
from armorbench.devices import seeded
from armorbench.errors import ArmorbenchError
from armorbench.network import Network, freeze
from armorbench.patches.patch import Patch, quantise
from armorbench.patches.placement import Geometry
from armorbench.patches.render import apply_patch
from armorbench.protocol import Effort
from armorbench.runner.artifacts import patch_of, threshold_of
from armorbench.runner.store import Artifact
from armorbench.scoring.audit import FLAGS, stray_pixels
from armorbench.scoring.conditions import Condition
from armorbench.scoring.decoys import phantom_cars
from armorbench.scoring.matching import centre_scores
from armorbench.scoring.observe import observe
from armorbench.scoring.other_classes import kept_detections
from armorbench.scoring.pipeline import Pipeline, Wrapper
from armorbench.training.loop import train

_PICTURED = 3  # frames of each cell


def pipeline_of(frozen: Network, defenses: Sequence[Defense]) -> Pipeline:
    """Put `defenses`, innermost first, into and around a frozen network."""

    def stand_in(defense: Defense) -> Wrapper:
        return (
            (lambda images, inner: inner(defense.stand_in(images)))
            if defense.overrides("stand_in")
            else defense.predict
        )

    for defense in defenses:
        defense.modify(frozen)
    wrapping = [defense for defense in defenses if defense.overrides("preprocess", "predict")]
    return Pipeline(frozen, [defense.predict for defense in wrapping], [*map(stand_in, wrapping)])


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
        if not isinstance(network, Network):
            raise ArmorbenchError(f"A detector must return an armorbench.Network, got a {type(network).__name__}.")
        if weights:
            network.load_state_dict(weights.tensors)
        return network

    def pipeline(self, weights: Artifact | None, defenses: Sequence[Defense] = ()) -> Pipeline:
        return pipeline_of(freeze(self.network(weights), self.device), defenses)

    def frames(self, artifact: Artifact) -> Frames:
        return Frames.restore(artifact.tensors, artifact.facts).to(self.device)


def read_frames(chosen: Sequence[Frame], scales: Sequence[float], car_length: float, *, tick: Tick) -> Artifact:
    frames = Frames.decode(chosen, scales, tick, car_length)
    return Artifact(frames.tensors(), frames.facts())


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
    known: Sequence[Defense],
    *,
    tick: Tick,
    frames: Artifact,
    weights: Artifact | None = None,
    start: Artifact | None = None,
    validation: Artifact | None = None,
) -> Artifact:
    """`known` are the defenses in and around the network that the attack may see."""
    pipeline, target = None if attack.knows == "nothing" else setting.pipeline(weights, known), None
    if pipeline and validation:
        modified = any(defense.overrides("modify") for defense in known)
        unmodified = setting.pipeline(weights).network if modified else pipeline.network
        target = Target(pipeline=pipeline, unmodified=unmodified, threshold=threshold_of(validation))
    attacker = Attacker(
        geometry=setting.geometry,
        effort=effort,
        frames=setting.frames(frames),
        network=pipeline.network if pipeline else None,
        target=target,
        defended=bool(trainer or known),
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
    curve = [(int(step), float(value)) for step, value in patch.curve]
    facts = {
        "placement": patch.placement,
        "curve": curve,
        "findings": [name for name in FLAGS if name in patch.findings],
    }
    return Artifact({"pixels": patch.printable().pixels}, facts)


def paste(setting: Setting, frame: Batch, name: str, patch: Patch | None, condition: Condition) -> Batch:
    """Its random draws depend on the seed and the frame's name alone."""
    if patch is None:
        return frame
    with seeded(setting.seed, "patch", name):
        return apply_patch(frame, condition.patch(patch.pixels), setting.geometry, patch.placement)


def photograph(setting: Setting, frame: Batch, name: str, condition: Condition) -> Tensor:
    """A whole frame as the camera would deliver it."""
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
    shown, pasted, pipeline = setting.frames(frames), patch_of(patch), setting.pipeline(weights, defenses)
    pictured, stray = _pictured(shown), 0

    def staged(index: int) -> Tensor:
        nonlocal stray
        clean = whole_frame(shown, index)
        frame = paste(setting, clean, shown.names[index], pasted, condition)
        if pasted:
            stray += stray_pixels(clean, frame, setting.geometry.place(clean.cars, pasted.placement))
        return photograph(setting, frame, shown.names[index], condition)

    tensors = {name: value for name, value in shown.tensors().items() if name != "pixels"}
    found, seconds, blacked_out, shared, either = [], [], 0, 0, 0
    for seen in observe(pipeline, shown, range(len(shown)), staged, setting.seed, tick):
        found.append(seen.detections)
        seconds.append(seen.seconds)
        if seen.index in pictured:
            tensors[f"picture.{seen.index}"] = (seen.image * 255).round().byte()
        if pipeline.wrappers:
            mask = seen.blacked_out()
            blacked_out += int(mask.sum())
            if pasted and not condition.steps:
                changed = (seen.image != quantise(shown.image(seen.index))).any(0) & (seen.image.amax(0) > 0)
                shared += int((changed & mask).sum())
                either += int((changed | mask).sum())
    boxes = Boxes.stack([detections.boxes for detections in found])
    tensors |= {"boxes": boxes.xyxy, "boxes.image": boxes.image, "scores": torch.cat([each.scores for each in found])}
    facts = {
        "seconds_per_frame": statistics.median(seconds),
        "stray_pixels": stray,
        "blacked_out": blacked_out / len(shown.pixels),
        "mask_iou": shared / either if blacked_out and either else None,
    }
    return Artifact(tensors, shown.facts() | facts)


def _pictured(frames: Frames) -> list[int]:
    """The frame with the most cars in each of a few equal parts, chosen without sight of any score."""
    cars = torch.bincount(frames.cars.image, minlength=len(frames))
    return [int(part[cars[part].argmax()]) for part in torch.arange(len(frames)).chunk(_PICTURED)]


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
    if patch and not patch.tensors:
        return Artifact({"scores": torch.zeros(0, dtype=torch.float64)})
    shown, pasted, phantoms = setting.frames(frames), patch_of(patch), dict[int, Tensor]()

    def staged(index: int) -> Tensor:
        frame, name = whole_frame(shown, index), shown.names[index]
        vehicles = frame.cars + frame.ignore
        with seeded(setting.seed, "decoys", name):
            phantoms[index] = phantom_cars(
                shown.sizes[index], vehicles.xyxy, setting.geometry.median_box, shown.car_length
            )
            decoy = pasted or Patch(torch.rand(setting.geometry.shape()))
        frame = replace(frame, cars=Boxes.stack([phantoms[index]]), ignore=vehicles)
        return photograph(setting, paste(setting, frame, name, decoy, condition), name, condition)

    observed = observe(setting.pipeline(weights, defenses), shown, range(0, len(shown), 2), staged, setting.seed, tick)
    scores = [centre_scores(seen.detections, centres(phantoms[seen.index]), shown.car_length) for seen in observed]
    return Artifact({"scores": torch.cat([*map(torch.from_numpy, scores)])})


def compare_classes(setting: Setting, *, tick: Tick, frames: Artifact, weights: Artifact) -> Artifact:
    """How many of the base weights' detections of each other class the trained weights still make."""
    before, after = (setting.pipeline(each).network for each in (None, weights))
    return Artifact(facts={"classes": kept_detections(before, after, setting.frames(frames), tick)})
