"""Seconds of crafting until the whole-frame Conf of yolov3-r18 falls to a target, against a loop over whole frames."""

import statistics
from collections.abc import Callable
from functools import partial

import torch
from workload import Workload, padded_frames

from armorbench import Effort, Network, losses, mixed_precision
from armorbench.patches.render import apply_patch
from armorbench.scoring.metrics import conf
from armorbench_detectors import YoloV3R18

TARGET = 0.2
LADDER = (12, 18, 27, 40, 60, 90, 135, 200)  # steps; each rung starts afresh, since the rate decays over its length
SEEDS = range(3)


def whole_frames(work: Workload, network: Network, count: int, mixed: bool, steps: int) -> torch.Tensor:
    """Our loss, placement, optimiser and fused network, on `count` whole frames a step."""
    pixels = torch.rand(work.geometry.shape()).to(work.device).requires_grad_()
    optimiser, palette = torch.optim.Adam([pixels], lr=0.3, amsgrad=True), losses.PRINTABLE.to(work.device)
    schedule, with_cars = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps), work.train.cars.image.unique()
    for _ in range(steps):
        batch = padded_frames(work.train, with_cars[torch.randint(len(with_cars), (count,))])
        batch = apply_patch(batch, pixels, work.geometry)
        with mixed_precision(work.device) if mixed else torch.enable_grad():
            candidates = network(batch.images)
        penalty = (2.5 / 8 * losses.total_variation(pixels)).clamp(min=0.1) + 0.01 * losses.non_printability(
            pixels, palette
        )
        optimiser.zero_grad()
        (losses.largest_logit(candidates, batch.cars) + penalty).backward()
        optimiser.step()
        schedule.step()
        pixels.data.clamp_(0, 1)
    return pixels.detach()


def time_to_target(work: Workload, network: Network, craft: Callable[[int], torch.Tensor]) -> float | None:
    """The first rung at which the median seed is at the target. `None` if there is none."""
    craft(2)
    for steps in LADDER:
        patches, times = [], []
        for seed in SEEDS:
            torch.manual_seed(seed)
            times.append(work.seconds(lambda steps=steps, patches=patches: patches.append(craft(steps))))
        if statistics.median(conf(work.matches(network, work.validation, each, 8))[0] for each in patches) <= TARGET:
            return statistics.median(times)
    return None


def measure(work: Workload) -> dict:
    network = work.frozen(YoloV3R18().network())
    loops = {
        "ours": lambda steps: work.craft(network, Effort(steps, 16)).pixels,
        "peer": partial(whole_frames, work, network, 4, False),
        "peer in our precision": partial(whole_frames, work, network, 4, True),
    }
    return {"target": TARGET, **{name: time_to_target(work, network, craft) for name, craft in loops.items()}}
