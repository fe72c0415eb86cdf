"""A whole step against the bare forward and backward pass of its network, which is the limit."""

import torch
from workload import Workload

from armorbench import Effort, Network, Registry, mixed_precision
from armorbench.data.crops import sample_crops
from armorbench.network import channels_last
from armorbench.protocol import BUDGETS, CROP
from armorbench.training.loop import train

BUDGET, STEPS = BUDGETS["standard"], 12


def training(work: Workload, network: Network, defense: str) -> float:
    recipe = Registry.discover().get("defense", defense).build().recipe(work.geometry)
    crop = recipe[0].crop
    images = sample_crops(work.train, round(BUDGET.training.crops * CROP / crop), jitter=8, side=crop).images

    def bare() -> None:
        channels_last(network, work.device).train()
        for _ in range(STEPS):
            with mixed_precision(work.device):
                boxes, logits = network(images)
            (boxes.mean() + logits.mean()).backward()
            network.zero_grad()

    seconds = work.race(
        {"bare": bare, "whole": lambda: train(network, work.train, recipe, Effort(STEPS, BUDGET.training.crops))}
    )
    return seconds["whole"] / seconds["bare"] - 1


def crafting(work: Workload, network: Network) -> float:
    """With the held-out checks of a whole standard attack left in."""
    frozen, images = (
        work.frozen(network),
        sample_crops(work.train, BUDGET.crafting.crops, jitter=8).images.requires_grad_(),
    )
    forward = work.attacker(frozen, BUDGET.crafting).quickened(frozen)

    def bare(steps: int) -> None:
        for _ in range(steps):
            with mixed_precision(work.device):
                logits = forward(images).logits
            torch.autograd.grad(logits.mean(), images)

    bare(10)
    before, whole, after = map(
        work.seconds, (lambda: bare(50), lambda: work.craft(frozen, BUDGET.crafting), lambda: bare(50))
    )
    return whole / BUDGET.crafting.steps / ((before + after) / 100) - 1


def measure(work: Workload) -> dict:
    figures = {}
    for name in ("yolov3-r18", "yolo11n"):
        detector = Registry.discover().get("detector", name).build()
        figures[name] = {each: training(work, detector.network(), each) for each in ("fine-tune", "armor", "hardened")}
        figures[name]["on-t"] = crafting(work, detector.network())
    return figures
