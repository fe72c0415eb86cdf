"""Cars a second while crafting on yolo11n, against ART. It pastes one patch a frame, and is credited with every car."""

from functools import partial
from types import SimpleNamespace

import numpy as np
import torch
from workload import SIDE, Workload, padded_frames

from armorbench import Descent, Effort, Scene, losses
from armorbench.protocol import BUDGETS
from armorbench_detectors import Yolo11n

FRAMES = 32
RACE = 18, Effort(6, 12), 64  # patches, effort and crop of the adaptive attack's first heat


class ArtAdapter(torch.nn.Module):
    """ART 1.20 expects the loss of an older Ultralytics."""

    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model, model.args = model, SimpleNamespace(box=7.5, cls=0.5, dfl=1.5)

    def forward(self, images: torch.Tensor, targets: torch.Tensor) -> dict[str, torch.Tensor]:
        labels = {"img": images, "batch_idx": targets[:, 0], "cls": targets[:, 1], "bboxes": targets[:, 2:]}
        return {"loss_total": self.model.loss(labels)[0].sum()}


def art(work: Workload, batch_size: int) -> tuple[partial, int]:
    """One pass over some frames with equally many cars, which ART's loader needs; and those cars."""
    from art.attacks.evasion import AdversarialPatchPyTorch
    from art.estimators.object_detection import PyTorchYolo

    counts = torch.bincount(work.train.cars.image)
    usual = round(float(counts.float().mean()))
    batch = padded_frames(work.train, (counts == usual).nonzero()[:FRAMES, 0])
    ones = {"labels": np.zeros(usual, np.int64), "scores": np.ones(usual, np.float32)}
    labels = [{"boxes": batch.cars.of(index).numpy(), **ones} for index in range(len(batch.images))]
    model = Yolo11n().network().model.eval().fuse(verbose=False).requires_grad_(False)
    estimator = PyTorchYolo(
        ArtAdapter(model.to(work.device, memory_format=torch.channels_last)),
        input_shape=(3, SIDE, SIDE),
        clip_values=(0, 1),
        attack_losses=("loss_total",),
        device_type="gpu" if work.device.type == "cuda" else "cpu",
    )
    attack = AdversarialPatchPyTorch(
        estimator,
        scale_min=0.05,
        scale_max=0.07,
        learning_rate=0.1,
        max_iter=1,
        batch_size=batch_size,
        patch_shape=(3, 20, 20),
        patch_type="square",
        targeted=False,
        verbose=False,
    )
    return partial(attack.generate, batch.images.cpu().numpy(), labels), len(batch.cars)


def ours(work: Workload, patches: int, effort: Effort, crop: int) -> tuple[partial, list[int]]:
    """Steps of the one optimiser; and a count, which grows, of the cars in full view that its objective was given."""
    frozen, seen = work.frozen(Yolo11n().network()), [0]
    network = work.attacker(frozen, effort).quickened(frozen)

    def counting(candidates, cars):
        seen[0] += len(cars)
        return losses.largest_logit(candidates, cars)

    def steps() -> None:
        seen[0] = 0
        scene = Scene(frames=work.train, geometry=work.geometry, placement="on", network=network, crop=crop)
        descent = Descent(scene, torch.rand(patches, *work.geometry.shape()), [counting] * patches)
        list(descent.steps(work.train.cars, effort, partial(torch.optim.Adam, lr=0.3)))

    return partial(steps), seen


def measure(work: Workload) -> dict:
    peers = {f"art, batch {size}": art(work, size) for size in (4, 8, 32)}
    own = {"on-t": ours(work, 1, Effort(30, BUDGETS["standard"].crafting.crops), 96), "race": ours(work, *RACE)}
    seconds = work.race({name: job for name, (job, _) in (peers | own).items()})
    rates = {name: cars / seconds[name] for name, (_, cars) in peers.items()}
    return {
        "peer": max(rates.values()),
        **{name: seen[0] / seconds[name] for name, (_, seen) in own.items()},
        "peers": rates,
    }
