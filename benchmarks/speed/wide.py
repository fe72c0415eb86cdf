"""Every command and defense on small and large inputs: seconds, and peak memory in GB."""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from workload import Workload

from armorbench import ArmorbenchError, Job, Predictor, Registry, Results, check_data, run
from armorbench.runner.work import pipeline_of
from armorbench_detectors import YoloV3R18
from armorbench_sites import Demo

PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""
# Frames, their size in generated streets, and px for each of a street's 256.
EXPORTS = {
    "1,400 frames of 640 px": (1400, (1, 1), 2.5),
    "14,000 frames of 640 px": (14_000, (1, 1), 2.5),
    "12 frames of 4K, 800 cars each": (12, (15, 8), 1),
    "one 10,000 px orthophoto": (1, (39, 39), 1),
}


def mosaic(streets: list, columns: int, rows: int, first: int) -> tuple[np.ndarray, np.ndarray]:
    chosen = [streets[(first + index) % len(streets)] for index in range(columns * rows)]
    pixels = np.vstack([np.hstack([each for each, _ in chosen[row * columns :][:columns]]) for row in range(rows)])
    cars = [each + 256 * np.array([index % columns, index // columns] * 2) for index, (_, each) in enumerate(chosen)]
    return pixels, np.vstack(cars)


def write_export(folder: Path, streets: list, count: int, grid: tuple[int, int], zoom: float) -> None:
    folder.mkdir()
    for index in range(count):
        image, label = folder / f"frame_{index}.jpg", folder / f"frame_{index}.txt"
        if index >= len(streets):  # a last byte of its own keeps it from being dropped as a copy
            image.write_bytes(image.with_stem(f"frame_{index % len(streets)}").read_bytes() + index.to_bytes(4))
            label.write_bytes(label.with_stem(f"frame_{index % len(streets)}").read_bytes())
            continue
        pixels, cars = mosaic(streets, *grid, index)
        size = np.array(pixels.shape[1::-1])
        Image.fromarray(pixels).resize(tuple((size * zoom).astype(int))).save(image)
        rows = np.hstack([(cars[:, :2] + cars[:, 2:]) / 2, cars[:, 2:] - cars[:, :2]]) / np.tile(size, 2)
        label.write_text("".join("0 {} {} {} {}\n".format(*row) for row in rows))


def command(home: Path, *arguments: object) -> tuple[float, float]:
    started, environment = time.perf_counter(), os.environ | {"ARMORBENCH_CACHE": str(home / "store")}
    line = [sys.executable, "-m", "armorbench", *map(str, arguments)]
    # Through a small parent: a child's peak memory would start at ours.
    done = subprocess.run(
        [sys.executable, "-c", PEAK, *line], env=environment, cwd=home, capture_output=True, text=True
    )
    if done.returncode:
        sys.exit(f"{line} failed:\n{done.stderr}")
    return time.perf_counter() - started, int(done.stdout) / 1e6


def defenses(work: Workload, streets: list) -> dict:
    """Milliseconds for a small frame, and for a dense tile of the largest size."""
    registry, figures = Registry.discover(), {}
    frames = [
        torch.from_numpy(mosaic(streets, side, side, 0)[0]).permute(2, 0, 1)[None].to(work.device) / 255
        for side in (1, 4)
    ]
    for name in ("none", "lgs", "fnc", "shield", "pad", "smoothing", "pad-s"):
        pipeline = pipeline_of(work.frozen(YoloV3R18().network()), [registry.get("defense", name).build()])
        try:
            pipeline(frames[0])
        except ArmorbenchError:  # SAM is not fetched
            continue
        figures[name] = [
            1000 * min(work.seconds(partial(pipeline, frame)) for _ in range(count))
            for frame, count in zip(frames, (3, 1), strict=True)
        ]
    return figures


def measure(work: Workload) -> dict:
    streets = [(frame.pixels(), frame.labels()[0]) for frame in Demo(streets=16, shots=1, world=9).frames()]
    figures = {"defenses": defenses(work, streets), "exports": {}, "commands": {}, "calls": {}}
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch)
        timed = partial(command, home)
        main = ("run", "--defense", "armor", "--attack", "on-da", "--out", "main")
        for name, arguments in {
            "--help": ["--help"],
            "run --defense armor --attack on-da, empty store": main,
            "the same again": main,
            "list": ["list"],
            "export to ONNX": ["export", "main", "--to", "armor.onnx"],
            "plugin check lgs": ["plugin", "check", "lgs"],
            "cache": ["cache"],
        }.items():
            figures["commands"][name] = timed(*arguments)
        for number, (name, shape) in enumerate(EXPORTS.items()):
            write_export(site := home / f"site-{number}", streets, *shape)
            every = ("--train-frames", shape[0], "--test-frames", shape[0])
            figures["exports"][name] = {
                "data check": timed("data", "check", site),
                "run": timed("run", "--site", site, "--budget", "smoke", *every, "--attack", "random", "--no-baseline"),
                "predict": timed("predict", "main", site / "frame_0.jpg", "--scale", 1 / shape[2]),
            }
        small, job = home / "site-0", Job(budget="smoke")
        predictor = Predictor(home / "main", scale=0.4)
        calls = {
            "check_data, 1,400 frames": partial(check_data, small),
            "Predictor, a 640 px frame": partial(predictor, small / "frame_0.jpg"),
            "run, all in the store": partial(run, job),
            "Results.load": partial(Results.load, home / "main"),
        }
        figures["calls"] = work.race(calls, rounds=1)
    return figures
