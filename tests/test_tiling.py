import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from samples import demo_frames, write_export

from armorbench import Detections, Frame, Job, Predictor, boxes, run, save
from armorbench.data import tiling
from armorbench.scoring.matching import match


@given(st.integers(300, 9000), st.integers(300, 9000), st.floats(0.2, 1.5), st.integers(0, 999))
def test_every_car_is_scored_in_exactly_one_tile(width, height, scale, seed):
    draws, length = np.random.default_rng(seed), 36 / scale
    frame = Frame(name="f", split="test", scene="", image=None, size=(width, height), cars=np.zeros((0, 4)))
    seams = [tile.core[:2] for tile in tiling.tiles(frame, scale, 36) if tile.core and all(tile.core[:2])]
    centres = np.vstack([draws.uniform(0, 1, (50, 2)) * (width, height), *seams])
    half = length * draws.uniform(0.2, 1.9, centres.shape)
    frame = Frame(**vars(frame) | {"cars": np.hstack([centres - half, centres + half])})
    parts = tiling.tiles(frame, scale, 36)
    assert sum(len(tile.labels(scale)[0]) for tile in parts) == len(frame.labels(scale)[0])
    assert max(max(tile.size_at(scale)) for tile in parts) <= 1024 + 2 * 74


def test_a_false_alarm_in_the_overlap_belongs_to_one_tile():
    alarm, nothing = Detections(torch.tensor([[90.0, 10, 120, 30]]), torch.tensor([0.9])), torch.zeros(0, 4)
    cores = torch.tensor([[0.0, 0, 100, 50], [100, 0, 200, 50]])
    assert [len(match(alarm, nothing, nothing, core).false_alarms) for core in cores] == [0, 1]


def mosaic(columns, rows, first):
    frames = [demo_frames()[(first + index) % 14] for index in range(columns * rows)]
    pixels = np.vstack([np.hstack([each for each, _ in frames[row * columns :][:columns]]) for row in range(rows)])
    cars = [each + 256 * np.array([index % columns, index // columns] * 2) for index, (_, each) in enumerate(frames)]
    return pixels, np.vstack(cars)


def test_a_large_frame_scores_and_predicts_as_it_would_whole(tmp_path, monkeypatch):
    frames = [mosaic(2, 1, 0), mosaic(2, 2, 2), mosaic(5, 5, 6)]
    root = write_export(tmp_path / "site", frames=frames, split=lambda index: ("train", "val", "test")[index])
    job = Job(site=root, defenses="none", attacks="random", scale=1)
    tiled = run(job)
    save(tiled, tmp_path / "run")
    found = Predictor(tmp_path / "run", threshold=0.5)(root / "test/images/street_2.png")
    assert Image.open(root / "test/images/street_2.png").size == (1280, 1280)
    monkeypatch.setattr(tiling, "_TILE", 4096)
    whole, reference = run(job), Predictor(tmp_path / "run", threshold=0.5)(root / "test/images/street_2.png")
    ours, theirs = (results.cell("none", "clean") for results in (tiled, whole))
    assert ours.cars == theirs.cars == len(frames[2][1]) > 100
    assert abs(ours.ap - theirs.ap) < 0.015
    assert abs(len(found.boxes) - len(reference.boxes)) <= 0.03 * len(reference.boxes)
    assert (boxes.iou(reference.boxes[:, None], found.boxes).amax(1) > 0.6).float().mean() > 0.97
