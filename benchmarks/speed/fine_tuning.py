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

LR = 2e-3  # for both; it is what Ultralytics picks by itself for one class
EPOCHS = 2
LADDER = (20, 30, 45, 70, 100, 150, 225, 340, 500)  # steps


def write_frames(frames: Frames, folder: Path, count: int) -> None:
    for name in ("images", "labels"):
        (folder / name).mkdir(parents=True)
    for index in range(count):
        pixels = (frames.image(index) * 255).round().byte().permute(1, 2, 0).cpu()
        Image.fromarray(pixels.numpy()).save(folder / "images" / f"{index}.bmp")
        cars = torch.cat([frames.cars.of(index), frames.ignore.of(index)])  # it has no ignore regions
        rows = torch.cat([boxes.centres(cars), boxes.sizes(cars)], 1) / frames.sizes[index].repeat(2)
        (folder / "labels" / f"{index}.txt").write_text(
            "".join("0 {} {} {} {}\n".format(*row) for row in rows.tolist())
        )


def ultralytics(work: Workload, start: Network, folder: Path) -> tuple[float, Network]:
    """Only its training loop is timed: no set-up, validation or saving."""
    from ultralytics import YOLO
    from ultralytics.utils import USER_CONFIG_DIR

    (USER_CONFIG_DIR / "Arial.ttf").touch()  # or it would download the font
    write_frames(work.train, folder / "train", len(work.train))
    write_frames(work.validation, folder / "val", 4)
    (folder / "data.yaml").write_text(f"path: {folder}\ntrain: train/images\nval: val/images\nnames: [car]\n")
    Yolo11n().export(start, folder / "start.pt", SIDE)
    model, threads, marks = YOLO(folder / "start.pt"), torch.get_num_threads(), []
    model.add_callback("on_train_start", lambda _: torch.set_num_threads(threads))  # it would leave a core idle
    for event in ("on_train_epoch_start", "on_train_epoch_end"):
        model.add_callback(event, lambda _: marks.append(time.perf_counter()))
    # Its defaults suit long trainings. These gave it the highest validation AP in two epochs.
    brief = {"optimizer": "AdamW", "lr0": LR, "warmup_epochs": 0, "batch": 8, "nbs": 8, "mosaic": 0, "scale": 0.1}
    quiet = {"val": False, "plots": False, "amp": work.device.type == "cuda", "deterministic": False, "cache": "ram"}
    model.train(
        data=folder / "data.yaml", project=folder, device=work.device, imgsz=SIDE, epochs=EPOCHS, **brief, **quiet
    )
    torch.set_num_threads(threads)
    return sum(marks[1::2]) - sum(marks[::2]), Checkpoint(weights=Path(model.trainer.last)).network()


def measure(work: Workload) -> dict:
    start = Yolo11n().network()
    start.model.model[-1].load_state_dict(Yolo11n().architecture().model.model[-1].state_dict())

    def precision(network: Network) -> float:
        return average_precision(work.matches(work.frozen(network), work.test, every=2))

    with tempfile.TemporaryDirectory() as folder:
        peer, trained = ultralytics(work, start, Path(folder))
    figures = {"peer": peer, "peer AP": precision(trained), "ours": None}
    for steps in LADDER:
        network, recipe = copy.deepcopy(start), FineTune(lr=LR).recipe(work.geometry)
        seconds = work.seconds(
            lambda steps=steps, network=network, recipe=recipe: train(network, work.train, recipe, Effort(steps, 32))
        )
        if (reached := precision(network)) >= figures["peer AP"]:
            return figures | {"ours": seconds, "our AP": reached, "our steps": steps}
    return figures | {"our AP": reached}
