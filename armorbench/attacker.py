"""What an attack is given to work with."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from armorbench.data.boxes import Boxes
from armorbench.data.crops import Batch, Step, crop_side, sample_crops, whole_frame
from armorbench.data.frames import Frames, Tick, no_tick
from armorbench.devices import seeded
from armorbench.errors import ArmorbenchError
from armorbench.network import Candidates, Network, for_crafting
from armorbench.patches.losses import Objective, car_logits, largest_logit, print_penalty
from armorbench.patches.optimiser import Descent, Optimiser, Scene
from armorbench.patches.patch import Patch, quantise
from armorbench.patches.placement import Geometry, Placement
from armorbench.patches.render import apply_patch
from armorbench.protocol import Effort
from armorbench.scoring.audit import NO_GRADIENT, VANISHING
from armorbench.scoring.matching import Scores, match
from armorbench.scoring.pipeline import Pipeline

_HELD_OUT = 8  # one frame in this many judges patches and gives no gradient
_JUDGING_BATCHES = 6
_CHECKS = 10


@dataclass(frozen=True, kw_only=True)
class Target:
    """The whole defended detector, for an attack that `knows = "pipeline"`."""

    pipeline: Pipeline
    unmodified: Network  # the pipeline's own network, unless a defense changed its inside
    threshold: float  # the row's


@dataclass(frozen=True, kw_only=True)
class Attacker:
    """All that an attack may use. It holds no validation or test frame."""

    geometry: Geometry
    effort: Effort
    frames: Frames  # the training frames
    network: Network | None  # a frozen copy, as the attack's `knows` asks
    target: Target | None = None
    defended: bool = False  # whether a defense trained or modified that network
    training_steps: Sequence[Step] = ()  # the augmentation of its last training phase
    start: Patch | None = None  # the patch of the attack's `starts_from`
    tick: Tick = no_tick

    def noise(self, placement: Placement = "on") -> Patch:
        """A patch of uniform noise."""
        return Patch(torch.rand(self.geometry.shape(placement)), placement)

    @cached_property
    def held_out(self) -> Boxes:
        """The cars that judge patches."""
        cars = self.frames.cars
        return cars[torch.isin(cars.image, cars.image.unique()[::_HELD_OUT])]

    @cached_property
    def fitted(self) -> Boxes:
        """The cars to take gradients on. With a single frame they are the held-out ones."""
        others = self.frames.cars[~torch.isin(self.frames.cars.image, self.held_out.image)]
        return others if len(others) else self.held_out

    def quickened(self, network: Network) -> Callable[[Tensor], Candidates]:
        """A frozen network in the form that is quickest to take gradients through, for a `Scene`."""
        with seeded("probing"):
            return for_crafting(network, sample_crops(self.frames, 32, jitter=8, side=crop_side(self.frames)).images)

    def optimise(
        self,
        start: Patch,
        *,
        optimiser: Optimiser,
        tv: float,
        nps: float,
        objective: Objective = largest_logit,
        views: Sequence[Step] = (),
    ) -> Patch:
        """Minimise `objective + max(tv·TV, 0.1) + nps·NPS` under EoT, on crops seen through `views`.

        Returns the patch, `start` included, that leaves the lowest confidence on held-out raw crops.
        """
        if self.network is None:
            raise ArmorbenchError("An attack that knows 'nothing' has no network to optimise against.")
        steps, penalty = self.effort.steps, print_penalty(tv, nps, start.placement, self.frames.pixels.device)
        raw = Scene(frames=self.frames, geometry=self.geometry, placement=start.placement, network=self.network)
        scene = replace(raw, network=self.quickened(self.network), views=views)
        descent = Descent(scene, start.pixels[None], [objective], penalty)
        judges = [raw.sample(self.held_out, self.effort.crops) for _ in range(_JUDGING_BATCHES)]
        tried = {0: self._judge(raw, descent.pixels, judges)}
        for step in descent.steps(self.fitted, self.effort, optimiser):
            if step % math.ceil(steps / _CHECKS) == 0 or step == steps:
                tried[step] = self._judge(raw, descent.pixels, judges)
            self.tick(step / steps)
        _, best = min(tried.values(), key=lambda trial: trial[0])
        curve = [(step, confidence) for step, (confidence, _) in tried.items()]
        return Patch(best, start.placement, curve, [NO_GRADIENT] * bool(descent.steepest < VANISHING))

    @torch.no_grad()
    def _judge(self, scene: Scene, pixels: Tensor, judges: Sequence[Batch]) -> tuple[float, Tensor]:
        printed = quantise(pixels)
        with seeded("judging"):  # the same draws for every patch
            dressed = (scene.dress(batch, printed, self.effort.crops)[0] for batch in judges)
            logits = torch.cat([car_logits(*scene.look(batch)) for batch in dressed])
        confidence = float(logits.sigmoid().mean())
        if math.isnan(confidence):
            raise ArmorbenchError("Crafting diverged: the patch or the detector's scores are no longer numbers.")
        return confidence, printed[0]

    def found_at(self, pipeline: Pipeline, patch: Patch | None, frames: Sequence[Batch]) -> Scores:
        """For each car of these whole frames, the score of the detection that matches it, or -1.

        Every patch meets the same random draws.
        """
        found: list[Scores] = []
        for places in pipeline.batches([frame.images.shape[2:] for frame in frames], self.frames.pixels.device):
            some = [frames[place] for place in places]
            with torch.no_grad(), seeded("judging", len(found)):
                if patch:
                    some = [apply_patch(each, quantise(patch.pixels), self.geometry, patch.placement) for each in some]
                detections = pipeline(quantise(torch.cat([each.images for each in some])))
            found += [
                match(seen, each.cars.xyxy, each.ignore.xyxy).found_at
                for seen, each in zip(detections, some, strict=True)
            ]
        return np.concatenate(found)

    def judging_frames(self, cars: int) -> list[Batch]:
        """Held-out frames with about this many cars. Every second is on its side: streets run both ways."""
        frames, counts = self.held_out.image.unique(return_counts=True)
        count = max(2, min(2 * len(frames), round(cars / float(counts.float().mean()))))
        chosen = [whole_frame(self.frames, int(frames[(2 * k + 1) * len(frames) // (2 * count)])) for k in range(count)]
        return chosen[::2] + [frame.transposed() for frame in chosen[1::2]]
