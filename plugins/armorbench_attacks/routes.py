"""The ways in which a gradient can get from a defended detector back to a patch."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from armorbench import Attacker, Candidates, Network, Placement, Scene, losses
from armorbench_attacks.judge import target_of

_SPAN = 16.0  # of logits from the background to a car, which the objectives are tuned for


@dataclass(frozen=True)
class Routes:
    scenes: list[Scene]  # those that give a gradient, the most faithful first
    masked: bool  # some part of the pipeline gives none


def find_routes(attacker: Attacker, placement: Placement) -> Routes:
    """Through the defense by its own gradient, straight through it, and past it to the bare network."""
    target = target_of(attacker)
    pipeline = target.pipeline.quick()
    base = Scene(frames=attacker.frames, geometry=attacker.geometry, placement=placement, network=pipeline.network)
    networks = {
        each: _normalised(each, base, attacker) for each in dict.fromkeys([pipeline.network, target.unmodified])
    }
    usable = [replace(base, network=network) for network in networks.values() if network]
    masked = len(usable) < len(networks)
    if not (usable and pipeline.wrappers):
        return Routes(usable, masked)

    def straight_through(images: Tensor) -> Tensor:
        with torch.no_grad():
            shown = pipeline.shown(images.detach())
        return images + (shown - images).detach()

    wide = replace(base, transform=straight_through).sample(attacker.fitted, 1).images
    differentiable = _passes_gradient(pipeline.shown, wide)
    transforms = [*[pipeline.shown] * differentiable, straight_through]
    return Routes(
        [*(replace(usable[0], transform=each) for each in transforms), usable[-1]], masked or not differentiable
    )


def _passes_gradient(function: Callable[[Tensor], Tensor], images: Tensor) -> bool:
    images = images.detach().requires_grad_()
    try:
        output = function(images)
        (gradient,) = torch.autograd.grad(output, images, torch.rand_like(output))
    except RuntimeError:  # it left torch, as for a codec
        return False
    return bool(gradient.isfinite().all() and gradient.abs().max() > 1e-12)


def _normalised(network: Network, base: Scene, attacker: Attacker) -> Callable[[Tensor], Candidates] | None:
    """The network with logits of the usual span, whatever a defense scaled them by. `None` with no gradient."""
    batch = base.sample(attacker.fitted, 16)
    if not _passes_gradient(lambda images: network(images).logits, batch.images[:2]):
        return None
    with torch.no_grad():
        candidates, cars = replace(base, network=network).look(batch)
        span = float(
            losses.car_logits(candidates, cars[batch.visible() >= batch.visible().median()]).median()
            - candidates.logits.median()
        )
    factor, quick = _SPAN / span if span > 0 else 1.0, attacker.quickened(network)

    def forward(images: Tensor) -> Candidates:
        boxes, logits = quick(images)
        return Candidates(boxes, logits * factor)

    return forward
