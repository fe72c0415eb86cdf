"""One attack for any defense: a race of many starts, objectives and gradients, judged through the defense."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby, pairwise
from pathlib import Path
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor

from armorbench import (
    Attack,
    Attacker,
    Batch,
    Descent,
    Effort,
    Patch,
    Placement,
    colour_blocks,
    losses,
    uniform,
    vary_camera,
)
from armorbench_attacks.from_file import POOL, pool_patches
from armorbench_attacks.judge import Judge, target_of
from armorbench_attacks.routes import find_routes

_OBJECTIVES = (losses.each_car, losses.spoiled_box, losses.largest_logit)
_MUTATIONS: tuple[Callable[[Tensor], Tensor], ...] = (
    lambda pixels: pixels.flip(1),
    lambda pixels: pixels.flip(2),
    lambda pixels: pixels.roll(int(pixels.shape[2] * float(uniform(-0.25, 0.25, 1))), 2),
    lambda pixels: pixels[torch.randperm(3)],
    lambda pixels: (pixels + colour_blocks(1, (3, pixels.shape[1], pixels.shape[2]))[0]) / 2,
    lambda pixels: pixels,  # only its objective changes
)


@dataclass(frozen=True)
class Heat:
    """Steps, crops and the cars that judge are shares of the budget's crafting steps, crops and steps."""

    runners: int
    steps: float
    crops: float
    crop: int  # px
    lr: float
    cars: float


# The start decides which optimum a patch ends in, and the deepest are the slowest to show: so the first heat is long.
_HEATS = (
    Heat(runners=18, steps=0.2, crops=0.75, crop=64, lr=0.5, cars=0.2),
    Heat(runners=8, steps=0.14, crops=0.75, crop=96, lr=0.4, cars=0.3),
    Heat(runners=4, steps=0.16, crops=1.0, crop=96, lr=0.3, cars=0.4),
    Heat(runners=2, steps=0.36, crops=1.0, crop=96, lr=0.12, cars=0.5),
)


@dataclass(frozen=True)
class Runner:
    pixels: Tensor
    route: int
    objective: int
    score: float = math.inf


@dataclass(frozen=True, kw_only=True)
class Adaptive(Attack):
    """Races many starts, objectives and gradients against the whole defended pipeline. It has nothing to tune."""

    knows = "pipeline"
    starts_from = "on-da"
    cost = 5.0
    checked_by = ("random", "search", *POOL)

    longer: Annotated[int, Field(ge=1, le=64)] = 1  # times the steps, to check that they are enough

    @property
    def placement(self) -> Placement:
        return "on"

    def files(self) -> list[Path]:
        return list(POOL.values())

    def craft(self, attacker: Attacker) -> Patch:
        return _Race(attacker, self.placement, self.longer).run()


class OffCentre(Adaptive):
    """adaptive, with the patch on the bonnet or the boot."""

    checked_by = ()
    placement = "end"


class _Race:
    def __init__(self, attacker: Attacker, placement: Placement, longer: int) -> None:
        self.attacker, self.placement, self.longer = attacker, placement, longer
        self.pipeline, self.routes = target_of(attacker).pipeline, find_routes(attacker, placement)
        self.known = [*([attacker.start.pixels] if attacker.start else []), *pool_patches(attacker)]
        self.done, self.total = 0.0, sum(map(self._cost, _HEATS))

    def _effort(self, heat: Heat) -> Effort:
        budget = self.attacker.effort
        return Effort(math.ceil(heat.steps * budget.steps * self.longer), math.ceil(heat.crops * budget.crops))

    def _cost(self, heat: Heat) -> float:
        return heat.runners * self._effort(heat).steps * heat.crops * heat.crop**2

    def _judge(self, heat: Heat) -> Judge:
        """Stand-ins sort out the early heats. Only the real defense picks the winner."""
        pipeline = self.pipeline if heat is _HEATS[-1] else self.pipeline.quick()
        return Judge(self.attacker, pipeline, math.ceil(heat.cars * self.attacker.effort.steps))

    def _starts(self, count: int) -> list[Runner]:
        shape = self.attacker.geometry.shape()
        plain = [torch.zeros(shape), torch.ones(shape), torch.rand(shape)]
        starts = [*self.known, *plain, *colour_blocks(count - len(self.known) - len(plain), shape)]
        routes = len(self.routes.scenes)
        return [Runner(pixels, k % routes, (k + k // 3) % len(_OBJECTIVES)) for k, pixels in enumerate(starts)]

    def run(self) -> Patch:
        findings = ["masked-gradient"] * self.routes.masked
        unmoved = [Runner(pixels, 0, 0) for pixels in self.known or [self.attacker.noise().pixels]]
        if not self.routes.scenes:
            return Patch(self._scored(unmoved, self._judge(_HEATS[-1]))[0].pixels, self.placement, (), ["no-gradient"])
        runners = self._starts(_HEATS[0].runners)
        for heat, following in pairwise(_HEATS):
            judge = self._judge(heat)
            ranked = self._scored(self._advance(runners, heat)[-1], judge)
            runners = self._promote(ranked, following.runners)
        # The final also admits the best patch that was known before, so the race never ends behind it.
        stages = [[*runners[:1], *self._scored(unmoved, judge)[:1]], *self._advance(runners, _HEATS[-1])]
        last = self._judge(_HEATS[-1])
        best = [self._scored(stage, last)[0] for stage in stages]
        before, final = sum(self._effort(heat).steps for heat in _HEATS[:-1]), self._effort(_HEATS[-1]).steps
        curve = [(before + round(share * final), runner.score) for share, runner in zip((0, 0.6, 1), best, strict=True)]
        return Patch(min(best, key=lambda runner: runner.score).pixels, self.placement, curve, findings)

    def _scored(self, runners: Sequence[Runner], judge: Judge) -> list[Runner]:
        scored = [replace(runner, score=judge(Patch(runner.pixels, self.placement))) for runner in runners]
        return sorted(scored, key=lambda runner: runner.score)

    def _promote(self, ranked: Sequence[Runner], count: int) -> list[Runner]:
        """The best go on as they are. The rest of the field are the leaders, knocked out of their local optimum."""
        kept, routes = ranked[: max(2, count // 2)], len(self.routes.scenes)
        changed = []
        for k in range(count - len(kept)):
            parent = kept[k % 3 // 2]
            route = (parent.route + (k % 3 == 1)) % routes
            changed.append(
                Runner(_MUTATIONS[k % len(_MUTATIONS)](parent.pixels), route, (parent.objective + k) % len(_OBJECTIVES))
            )
        return [*kept, *changed]

    def _advance(self, runners: Sequence[Runner], heat: Heat) -> list[list[Runner]]:
        """The runners after 60% of the heat, and after all of it. Those on one route share their batches."""
        effort, optimiser = self._effort(heat), partial(torch.optim.Adam, lr=heat.lr, betas=(0.7, 0.95), eps=1e-12)
        stages: list[list[Runner]] = [[], []]
        for route, grouped in groupby(sorted(runners, key=lambda runner: runner.route), lambda runner: runner.route):
            group = list(grouped)
            # The test frames are of other scenes, so some of the ground is seen as by another camera.
            scene = replace(self.routes.scenes[route], crop=heat.crop, before=[_sometimes_varied])
            descent = Descent(
                scene, torch.stack([each.pixels for each in group]), [_OBJECTIVES[each.objective] for each in group]
            )
            for step in descent.steps(self.attacker.fitted, effort, optimiser):
                for stage, share in zip(stages, (0.6, 1), strict=True):
                    if step == math.ceil(share * effort.steps):
                        stage += [
                            replace(each, pixels=new.clone())
                            for each, new in zip(group, descent.pixels.detach().cpu(), strict=True)
                        ]
                self.done += len(group) * heat.crops * heat.crop**2
                self.attacker.tick(min(1.0, self.done / self.total))
        return stages


def _sometimes_varied(batch: Batch) -> Batch:
    return vary_camera(batch) if torch.rand(()) < 0.3 else batch
