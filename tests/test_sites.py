from collections import Counter

import numpy as np
import pytest
from samples import du_download

from armorbench import ArmorbenchError, Bench, Job
from armorbench.data.frame import car_sizes, protocol_scale
from armorbench_sites import AerialCars, Demo, Du, Junkyard, Madison


def test_demo_is_repeatable_and_its_splits_and_worlds_share_no_street():
    frames = list(Demo(streets=3, shots=1).frames())
    assert np.array_equal(frames[0].pixels(), next(Demo(streets=3, shots=1).frames()).pixels())
    streets = [frame.image.args[0] for frame in [*frames, *Demo(streets=3, shots=1, world=1).frames()]]
    assert len(set(streets)) == len(streets)


def test_demo_cars_are_varied_and_near_the_protocols_scale():
    frames = list(Demo().frames())
    sizes = car_sizes(frames)
    assert 0.9 < protocol_scale(frames) < 1.05
    assert 0.25 < (sizes[:, 0] > sizes[:, 1]).mean() < 0.75
    assert sizes.max(1).std() > 3


def test_a_site_that_is_not_fetched_says_how_to_fetch_it():
    with pytest.raises(ArmorbenchError, match="armorbench data fetch madison"):
        Bench(Job(site="madison"))


def test_du_is_padded_and_scored_in_its_own_geometry(tmp_path):
    du_download(tmp_path)
    frames = list(Du(folder=tmp_path).frames())
    assert [frame.name for frame in frames if frame.split == "validation"] == ["frame12"]  # 12 follows 9
    original = next(Demo(streets=8, shots=1).frames())
    assert np.array_equal(frames[0].pixels()[16:-16], original.pixels()[16:-16])
    assert (frames[0].pixels()[:16] == 127).all()

    plan = Bench(Job(site="du", options={"du": {"folder": tmp_path}})).plans[0]
    patches = plan.geometry.on(plan.setting().frames(plan.train.work(tick=lambda done: None)).cars)
    assert plan.imagery.scale == 1
    np.testing.assert_allclose(patches.size, np.broadcast_to([9.41, 7.53], patches.size.shape), atol=0.01)
    assert not patches.angle.any()


def test_madison_is_split_by_scene(real_data):
    frames = list(Madison().frames())
    assert Counter(frame.split for frame in frames) == {"train": 785, "validation": 143, "test": 465}
    assert sum(len(frame.cars) for frame in frames) == 6606
    assert {frame.scene for frame in frames if frame.split == "test"} == set("23456789")


def test_junkyard_is_split_by_time_unstretched_and_without_its_banner(real_data):
    frames = list(Junkyard().frames())
    times = {split: [int(f.name[4:]) for f in frames if f.split == split] for split in ("train", "validation", "test")}
    assert (max(times["train"]), times["validation"], min(times["test"])) == (165, [195, 222, 261, 264], 306)
    assert len(frames) == 45
    width, length = np.median(np.sort(car_sizes(frames), 1), 0)
    assert 2 < length / width < 2.6
    red, green, _ = frames[0].pixels()[:3].mean((0, 1))
    assert red >= green  # the banner is turquoise


def test_aerial_cars_is_for_pre_training_only(real_data):
    frames = list(AerialCars().frames())
    assert (len(frames), sum(len(frame.cars) for frame in frames)) == (82, 2024)
    with pytest.raises(ArmorbenchError, match="no validation frames"):
        Bench(Job(site="aerial-cars"))


@pytest.mark.parametrize("site", [Madison, Junkyard, AerialCars])
def test_the_manifests_match_the_real_files(real_data, site):
    assert site.origin.fetch() == real_data / site.origin.name
