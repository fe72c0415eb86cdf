"""The one training loop. Pre-training and every trained defense are lists of phases for it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

import torch

from armorbench.data.crops import Step, sample_crops
from armorbench.data.frames import Frames, Tick, no_tick
from armorbench.devices import mixed_precision
from armorbench.errors import ArmorbenchError
from armorbench.network import Network, channels_last
from armorbench.protocol import CROP, Effort

_JITTER = 36.0  # px from a car's centre to its crop's
_ANYWHERE = 0.25
_WARM_UP = 0.08  # share of a phase


@dataclass(frozen=True)
class Phase:
    """A stretch of training, with its own warm-up and cosine decay."""

    steps: Sequence[Step] = ()  # applied to every batch, in order
    share: float = 1.0  # of the budget, relative to the other phases: a recipe cannot buy more training
    lr: float = 3e-4
    crop: int = CROP  # px; larger crops come in smaller batches, which hold about as many cars

    def __post_init__(self) -> None:
        if not self.share > 0:
            raise ArmorbenchError(f"A phase's share must be above 0, got {self.share}.")


def train(network: Network, frames: Frames, recipe: Sequence[Phase], effort: Effort, tick: Tick = no_tick) -> None:
    """Train `network` in place on crops of `frames`, on the device that holds them."""
    device = frames.pixels.device
    parameters = [p for p in channels_last(network, device).train().parameters() if p.requires_grad]
    groups = [
        {"params": [p for p in parameters if p.ndim > 1], "weight_decay": 0.05},
        {"params": [p for p in parameters if p.ndim <= 1], "weight_decay": 0.0},
    ]
    optimiser = torch.optim.AdamW(groups, fused=True)
    shares = [0.0, *accumulate(phase.share for phase in recipe)]
    borders = [round(effort.steps * share / shares[-1]) for share in shares]
    for phase, (first, end) in zip(recipe, pairwise(borders), strict=True):
        crops = max(2, round(effort.crops * CROP / phase.crop))
        for index in range(first, end):
            batch = sample_crops(frames, crops, jitter=_JITTER, anywhere=_ANYWHERE, side=phase.crop)
            for step in phase.steps:
                batch = step(batch)
            with mixed_precision(device):
                loss = network.loss(batch.targets())
            loss.backward()
            torch.nn.utils.clip_grad_norm_(parameters, 10.0, foreach=True)
            for group in optimiser.param_groups:
                group["lr"] = phase.lr * _schedule((index - first + 0.5) / (end - first))
            optimiser.step()
            optimiser.zero_grad()
            tick((index + 1) / effort.steps)
    network.eval()
    if not all(parameter.isfinite().all() for parameter in parameters):
        raise ArmorbenchError("Training diverged: the weights are no longer finite. Lower the learning rate.")


def _schedule(progress: float) -> float:
    return min(1.0, progress / _WARM_UP) * (1 + math.cos(math.pi * progress)) / 2
