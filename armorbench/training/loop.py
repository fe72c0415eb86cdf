"""The one training loop. Pre-training and every trained defense are lists of phases for it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, pairwise

import torch

from armorbench.data.crops import Batch, Step, crop_side, sample_crops
from armorbench.data.frames import Frames, Tick, no_tick
from armorbench.devices import Portions, mixed_precision
from armorbench.errors import ArmorbenchError
from armorbench.network import Network, channels_last
from armorbench.protocol import CROP, Effort

_JITTER = 0.375  # crop sides from a car's centre to its crop's
_ANYWHERE = 0.25
_WARM_UP = 0.08  # share of a phase
_SHORTEST_WARM_UP = 9  # steps
_MEMORIES, _QUICKEST_MEMORY = 10, 0.2  # of batch norm: time constants in a training, and the highest momentum


@dataclass(frozen=True)
class Phase:
    """A stretch of training, with its own warm-up and cosine decay."""

    steps: Sequence[Step] = ()  # applied to every batch, in order
    share: float = 1.0  # of the budget, relative to the other phases: a recipe cannot buy more training
    lr: float = 3e-4
    crop: int = CROP  # px at the protocol's scale; larger crops come in smaller batches, which hold about as many cars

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
    portions = Portions()
    # The running statistics must forget the old weights within this training, however short it is.
    norms = {layer: layer.momentum for layer in network.modules() if isinstance(layer, torch.nn.BatchNorm2d)}
    for layer, momentum in norms.items():
        layer.momentum = momentum and max(momentum, min(_QUICKEST_MEMORY, _MEMORIES / effort.steps))
    # Other classes are only kept if training sees them.
    centres = frames.cars + frames.ignore if network.other_classes else frames.cars

    def backward(batch: Batch, parts: list[range]) -> None:
        optimiser.zero_grad()
        for part in parts:
            with mixed_precision(device):
                loss = network.loss(batch.part(part).targets())
            # A step's own graph, which all parts share, lies behind the images.
            (loss * (len(part) / len(batch.images))).backward(
                retain_graph=part is not parts[-1] and batch.images.requires_grad
            )

    for phase, (first, end) in zip(recipe, pairwise(borders), strict=True):
        crops, side = max(2, round(effort.crops * CROP / phase.crop)), crop_side(frames, phase.crop)
        jitter = _JITTER * min(side, crop_side(frames))
        for index in range(first, end):
            batch = sample_crops(frames, crops, jitter=jitter, anywhere=_ANYWHERE, cars=centres, side=side)
            for step in phase.steps:
                batch = step(batch)
            portions.run(len(batch.images), partial(backward, batch))
            torch.nn.utils.clip_grad_norm_(parameters, 10.0, foreach=True)
            for group in optimiser.param_groups:
                group["lr"] = phase.lr * _schedule(index - first + 0.5, end - first)
            optimiser.step()
            tick((index + 1) / effort.steps)
    optimiser.zero_grad()
    network.eval()
    for layer, momentum in norms.items():
        layer.momentum = momentum
    if not all(parameter.isfinite().all() for parameter in parameters):
        raise ArmorbenchError("Training diverged: the weights are no longer finite. Lower the learning rate.")


def _schedule(step: float, steps: int) -> float:
    return min(1.0, step / max(_WARM_UP * steps, _SHORTEST_WARM_UP)) * (1 + math.cos(math.pi * step / steps)) / 2
