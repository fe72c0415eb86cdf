"""The one patch optimiser, and what an attack is given to work with."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from armorbench.data.boxes import Boxes
from armorbench.data.crops import Batch, Step, sample_crops
from armorbench.data.frames import Frames, Tick, no_tick
from armorbench.devices import mixed_precision, seeded
from armorbench.errors import ArmorbenchError
from armorbench.network import Candidates, Network
from armorbench.patches.losses import PRINTABLE, Objective, car_logits, largest_logit, non_printability, total_variation
from armorbench.patches.patch import Patch, quantise
from armorbench.patches.placement import Geometry, Placement, pieces
from armorbench.patches.render import apply_patch
from armorbench.protocol import Effort

Optimiser = Callable[[list[Tensor]], torch.optim.Optimizer]

_JITTER = 16.0  # px: a whole cell of the coarsest head that finds cars, so that no alignment is favoured
_HELD_OUT = 8  # one frame in this many judges patches and gives no gradient
_JUDGING_BATCHES = 6
_CHECKS = 10
_TV_FLOOR = 0.1


@dataclass(frozen=True, kw_only=True)
class Attacker:
    """All that an attack may use. It holds no validation or test frame."""

    geometry: Geometry
    effort: Effort
    frames: Frames  # the training frames
    network: Network | None  # a frozen copy, as the attack's `knows` asks
    defended: bool = False  # whether a defense trained or modified that network
    training_steps: Sequence[Step] = ()  # the augmentation of its last training phase
    start: Patch | None = None  # the patch of the attack's `starts_from`
    tick: Tick = no_tick

    def noise(self, placement: Placement = "on") -> Patch:
        """A patch of uniform noise."""
        return Patch(torch.rand(self.geometry.shape(placement)), placement)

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
        steps, device = self.effort.steps, self.frames.pixels.device
        pixels, palette = start.pixels.to(device, copy=True).requires_grad_(), PRINTABLE.to(device)
        descent = optimiser([pixels])
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(descent, steps)
        fitted, held_out = self._split()
        judges = [self._crops(held_out) for _ in range(_JUDGING_BATCHES)]
        tried = {0: self._judge(pixels, start.placement, judges)}
        for step in range(1, steps + 1):
            candidates, cars = self._look(pixels, start.placement, self._crops(fitted), views)
            roughness = total_variation(pieces(pixels, start.placement))
            penalty = (tv * roughness).clamp(min=_TV_FLOOR) + nps * non_printability(pixels, palette)
            descent.zero_grad()
            (objective(candidates, cars) + penalty).backward()
            descent.step()
            schedule.step()
            pixels.data.clamp_(0, 1)
            if step % math.ceil(steps / _CHECKS) == 0 or step == steps:
                tried[step] = self._judge(pixels, start.placement, judges)
            self.tick(step / steps)
        _, best = min(tried.values(), key=lambda trial: trial[0])
        return Patch(best, start.placement, curve=[(step, confidence) for step, (confidence, _) in tried.items()])

    def _split(self) -> tuple[Boxes, Boxes]:
        """The cars to fit on, and those of the held-out frames. With a single frame they are the same."""
        cars = self.frames.cars
        held = torch.isin(cars.image, cars.image.unique()[::_HELD_OUT])
        return cars if held.all() else cars[~held], cars[held]

    def _crops(self, cars: Boxes) -> Batch:
        return sample_crops(self.frames, self.effort.crops, jitter=_JITTER, cars=cars)

    def _look(
        self, pixels: Tensor, placement: Placement, batch: Batch, views: Sequence[Step] = ()
    ) -> tuple[Candidates, Boxes]:
        """The network's candidates with the patch on every car, and the cars that are wholly in view."""
        if self.network is None:
            raise ArmorbenchError("An attack that knows 'nothing' has no network to optimise against.")
        batch = apply_patch(batch, pixels, self.geometry, placement)
        for view in views:
            batch = view(batch)
        with mixed_precision(pixels.device):
            candidates = self.network(batch.images)
        visible = batch.visible()
        return candidates, batch.cars[visible >= 0.95 * visible.max()]  # relative, for vehicles longer than a crop

    @torch.no_grad()
    def _judge(self, pixels: Tensor, placement: Placement, judges: Sequence[Batch]) -> tuple[float, Tensor]:
        printed = quantise(pixels)
        with seeded("judging"):  # the same draws for every patch
            logits = torch.cat([car_logits(*self._look(printed, placement, batch)) for batch in judges])
        confidence = float(logits.sigmoid().mean())
        if math.isnan(confidence):
            raise ArmorbenchError("Crafting diverged: the patch or the detector's scores are no longer numbers.")
        return confidence, printed
