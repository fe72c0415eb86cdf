"""Seconds of fine-tuning to the same test AP, against Ultralytics' trainer.

The shipped yolo11n needs no training to find these cars, so both start from its backbone and neck under a new head.
"""

import copy
import tempfile
import time
from pathlib import Path

import torch
from PIL import Image
from workload import SIDE, Workload

from armorbench import Effort, Frames, Network, boxes
from armorbench.scoring.metrics import average_precision
from armorbench.training.loop import train
from armorbench_defenses import FineTune
from armorbench_detectors import Checkpoint, Yolo11n

TARGETS = 0.92, 0.95  # the shipped head has 0.966
LR = 2e-3  # for both; it is what Ultralytics picks by itself for one class
# Each rung starts afresh, and the first that reaches a target counts.
OURS = [*(Effort(steps, 16) for steps in (20, 30, 60, 150)), Effort(340, 32)]
# Every how many frames, epochs and batch. Its batch norm needs over a hundred steps, so short rungs have small batches.
PEERS = [(8, 1, 1), (5, 1, 1), (3, 1, 2), (1, 1, 4), (1, 2, 8)]


def write_frames(frames: Frames, folder: Path, every: int) -> None:
    for name in ("images", "labels"):
        (folder / name).mkdir(parents=True)
    for index in range(0, len(frames), every):
        pixels = (frames.image(index) * 255).round().byte().permute(1, 2, 0).cpu()
        Image.fromarray(pixels.numpy()).save(folder / "images" / f"{index}.bmp")
        cars = torch.cat([frames.cars.of(index), frames.ignore.of(index)])  # it has no ignore regions
        rows = torch.cat([boxes.centres(cars), boxes.sizes(cars)], 1) / frames.sizes[index].repeat(2)
        (folder / "labels" / f"{index}.txt").write_text(
            "".join("0 {} {} {} {}\n".format(*row) for row in rows.tolist())
        )


def ultralytics(
    work: Workload, start: Network, folder: Path, every: int, epochs: int, batch: int
) -> tuple[float, Network]:
    """Only its training loop is timed: no set-up, validation or saving."""
    from ultralytics import YOLO
    from ultralytics.utils import USER_CONFIG_DIR

    (USER_CONFIG_DIR / "Arial.ttf").touch()  # or it would download the font
    write_frames(work.train, folder / "train", every)
    write_frames(work.validation, folder / "val", 40)
    (folder / "data.yaml").write_text(f"path: {folder}\ntrain: train/images\nval: val/images\nnames: [car]\n")
    Yolo11n().export(start, folder / "start.pt", SIDE)
    model, threads, marks = YOLO(folder / "start.pt"), torch.get_num_threads(), []
    model.add_callback("on_train_start", lambda _: torch.set_num_threads(threads))  # it would leave a core idle
    for event in ("on_train_epoch_start", "on_train_epoch_end"):
        model.add_callback(event, lambda _: marks.append(time.perf_counter()))
    # Its defaults suit long trainings: three epochs of warm-up, a step every 64 frames, and mosaics.
    brief = {
        "optimizer": "AdamW",
        "lr0": LR,
        "warmup_epochs": 0,
        "batch": batch,
        "nbs": batch,
        "mosaic": 0,
        "scale": 0.1,
    }
    quiet = {"val": False, "plots": False, "amp": work.device.type == "cuda", "deterministic": False, "cache": "ram"}
    model.train(
        data=folder / "data.yaml", project=folder, device=work.device, imgsz=SIDE, epochs=epochs, **brief, **quiet
    )
    torch.set_num_threads(threads)
    return sum(marks[1::2]) - sum(marks[::2]), Checkpoint(weights=Path(model.trainer.last)).network()


def measure(work: Workload) -> dict:
    start = Yolo11n().network()
    start.model.model[-1].load_state_dict(Yolo11n().architecture().model.model[-1].state_dict())

    def theirs(rung: tuple[int, int, int]) -> tuple[float, Network]:
        with tempfile.TemporaryDirectory() as folder:
            return ultralytics(work, start, Path(folder), *rung)

    def ours(effort: Effort) -> tuple[float, Network]:
        network, recipe = copy.deepcopy(start), FineTune(lr=LR).recipe(work.geometry)
        return work.seconds(lambda: train(network, work.train, recipe, effort)), network

    figures: dict = {}
    for name, trainer, ladder in (("ours", ours, OURS), ("peer", theirs, PEERS)):
        figures[f"{name}: seconds and AP"] = tried = []
        for seconds, network in map(trainer, ladder):
            tried.append((seconds, average_precision(work.matches(work.frozen(network), work.test, every=2))))
            if tried[-1][1] >= max(TARGETS):
                break
        figures[name] = {target: next((each for each, ap in tried if ap >= target), None) for target in TARGETS}
    return figures
