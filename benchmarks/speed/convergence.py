"""Seconds of crafting until the whole-frame Conf of yolov3-r18 falls to a target, against a loop over whole frames."""

import itertools
import math
import statistics
from collections.abc import Callable, Iterator
from functools import partial

import torch
from workload import Workload, padded_frames

from armorbench import Descent, Network, Scene, losses, mixed_precision
from armorbench.patches.render import apply_patch
from armorbench.protocol import BUDGETS
from armorbench.scoring.metrics import conf
from armorbench_attacks.optimised import OPTIMISERS, Transfer
from armorbench_detectors import YoloV3R18

TARGET, SEEDS = 0.1, range(5)
EFFORT, CHECK, PATIENCE = BUDGETS["standard"].crafting, 3, 90  # the last two in steps
ADAM, PENALTY = OPTIMISERS["adam"], partial(losses.print_penalty, Transfer.tv, Transfer.nps, "on")
FRAMES = 4  # a step: as many cars as our crops hold


def crops(work: Workload, quick: Callable, start: torch.Tensor) -> Iterator[torch.Tensor]:
    scene = Scene(frames=work.train, geometry=work.geometry, placement="on", network=quick)
    descent = Descent(scene, start[None], [losses.largest_logit], PENALTY(work.device))
    return (descent.pixels[0] for _ in descent.steps(work.train.cars, EFFORT, ADAM))


def whole_frames(work: Workload, network: Network, mixed: bool, start: torch.Tensor) -> Iterator[torch.Tensor]:
    """Our loss, placement, optimiser and fused network."""
    pixels, penalty = start.to(work.device).requires_grad_(), PENALTY(work.device)
    optimiser, with_cars = ADAM([pixels]), work.train.cars.image.unique()
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, EFFORT.steps)
    for _ in range(EFFORT.steps):
        batch = padded_frames(work.train, with_cars[torch.randint(len(with_cars), (FRAMES,))])
        batch = apply_patch(batch, pixels, work.geometry)
        with mixed_precision(work.device) if mixed else torch.enable_grad():
            candidates = network(batch.images)
        optimiser.zero_grad()
        (losses.largest_logit(candidates, batch.cars) + penalty(pixels)).backward()
        optimiser.step()
        schedule.step()
        pixels.data.clamp_(0, 1)
        yield pixels


def time_to_target(work: Workload, network: Network, loop: Callable, seed: int) -> float:
    """Without the time of the checks. Every loop gets the same start."""
    torch.manual_seed(seed)
    steps, seconds, patches = loop(torch.rand(work.geometry.shape())), 0.0, []
    for _ in range(PATIENCE // CHECK):
        seconds += work.seconds(lambda: patches.extend(itertools.islice(steps, CHECK)))
        if conf(work.matches(network, work.test, patches[-1].detach(), 24))[0] <= TARGET:
            return seconds
    return math.inf


def measure(work: Workload) -> dict:
    network, figures = work.frozen(YoloV3R18().network()), {"target": TARGET}
    loops = {
        "ours": partial(crops, work, work.attacker(network, EFFORT).quickened(network)),
        "peer": partial(whole_frames, work, network, False),
        "peer in our precision": partial(whole_frames, work, network, True),
    }
    for name, loop in loops.items():
        next(loop(torch.rand(work.geometry.shape())))  # warms it up
        times = [time_to_target(work, network, loop, seed) for seed in SEEDS]
        figures[f"{name}: seeds"] = [each if each < math.inf else None for each in times]
        figures[name] = median if (median := statistics.median(times)) < math.inf else None
    return figures
