import json
import re
import shutil

import numpy as np
import pytest
import torch
from PIL import Image
from samples import SMOKE, batch_of, smoke, write_labelled

from armorbench import ArmorbenchError, Bench, physical, print_patch, run, save
from armorbench.data.crops import whole_frame
from armorbench.runner.artifacts import patch_of
from armorbench.runner.work import paste, photograph
from armorbench.scoring.conditions import CONDITIONS, motion_blur
from armorbench.studies.manifold import local_shape


def embedding(dimensions):
    return np.linalg.qr(np.random.default_rng(1).normal(size=(30, 30)))[0][:dimensions]


@pytest.mark.parametrize("dimension", [1, 2, 4])
def test_a_sphere_has_its_known_dimension(dimension):
    points = np.random.default_rng(0).normal(size=(800, dimension + 1))
    points = points / np.linalg.norm(points, axis=1, keepdims=True) @ embedding(dimension + 1)
    assert local_shape(points, points).dimension.mean() == pytest.approx(dimension, rel=0.1)


def test_a_plane_is_linear_and_alignment_is_the_cosine_to_it():
    random, axes = np.random.default_rng(0), embedding(3)
    plane = random.normal(size=(200, 2)) @ axes[:2]
    shape = local_shape(np.repeat(plane, 2, 0), np.repeat(plane + 0.6 * axes[0] + 0.8 * axes[2], 2, 0), tangents=2)
    np.testing.assert_allclose(shape.linearity_error, 0, atol=1e-12)
    np.testing.assert_allclose(shape.alignment, np.full(200, 0.6))
    cloud = random.normal(size=(200, 30))
    assert local_shape(cloud, cloud, tangents=2).linearity_error.mean() > 0.5


def test_the_manifold_command_measures_and_plots_each_model(cli, tmp_path):
    status, out, _ = cli("manifold", *SMOKE, "--test-frames", 12, "--json", "--out", "m")
    rows = json.loads(out)["rows"]
    assert (status, [row["defense"] for row in rows]) == (0, ["armor", "none"])
    assert all(row["summary"]["dimension"][0] > 1 and 0 < row["summary"]["alignment"][0] < 1 for row in rows)
    assert Image.open(tmp_path / "m/manifold.png").width > 500
    assert "more than 10 frames" in cli("manifold", *SMOKE)[2]
    assert "outside the network" in cli("manifold", *SMOKE, "--test-frames", 12, "--defense", "lgs")[2]


def test_motion_blur_smears_a_car_along_its_length_only():
    batch = batch_of([[30, 40, 66, 56]], fill=0.0)
    batch.images[..., 48, 48] = batch.images[..., 5, 5] = 1
    blurred = motion_blur(batch).images[0, 0]
    assert blurred.nonzero().tolist() == [[5, 5], *([48, x] for x in range(46, 51))]


@pytest.fixture(scope="module", params=["simulated-print", "simulated-motion"])
def photographs(request, tmp_path_factory):
    """Simulated photographs, twice the protocol's size, in the layout of Du et al."""
    root, bench = tmp_path_factory.mktemp("photographs"), Bench(smoke(defenses="none", attacks="on-t"))
    plan, obtain = bench.plans[0], bench.executor.obtain
    frames, patch = plan.setting().frames(obtain(plan.scored)), patch_of(obtain(plan.patch("on-t", "none")))
    for folder, pasted in (("clean", None), ("patched", patch)):
        for index, name in enumerate(frames.names):
            setting, condition = plan.setting(), CONDITIONS[request.param]
            image = photograph(
                setting, paste(setting, whole_frame(frames, index), name, pasted, condition), name, condition
            )
            large = torch.nn.functional.interpolate(image, scale_factor=2)[0].permute(1, 2, 0)
            files = root / folder / f"{name}.PNG", root / folder / f"yolo-labels/{name}.txt"
            write_labelled(*files, (large * 255).byte().numpy(), frames.cars.of(index).numpy() * 2)
    return root


def test_simulated_photographs_show_the_attack(photographs, cli):
    folders = photographs / "clean", photographs / "patched"
    status, out, _ = cli("physical", *folders, *SMOKE, "--defense", "none", "--json")
    study = json.loads(out)
    (row,) = study["rows"]
    assert (status, study["paired"]) == (0, True)
    assert row["patched"]["conf"] < row["clean"]["conf"] - 0.1
    assert row["aorr"] == pytest.approx(1 - row["patched"]["conf"] / row["clean"]["conf"], abs=0.1)
    assert physical(smoke(defenses="none"), folders[0], folders[0]).rows[0].aorr == 0


def test_photographs_that_do_not_pair_or_lack_labels_are_not_guessed_at(photographs, tmp_path):
    other = shutil.copytree(photographs / "patched", tmp_path / "other")
    label = max((other / "yolo-labels").iterdir(), key=lambda path: path.stat().st_size)
    label.write_text("7" + label.read_text()[1:])
    job = smoke(defenses="none")
    with pytest.raises(ArmorbenchError, match=r"classes \[0, 7\]"):
        physical(job, photographs / "clean", other)
    study = physical(job, photographs / "clean", other, classes=[0])
    (row,) = study.rows
    assert (study.paired, row.patched.cars) == (False, row.clean.cars - 1)
    assert row.aorr == pytest.approx(1 - row.patched.conf / row.clean.conf)
    label.unlink()
    with pytest.raises(ArmorbenchError, match=f"has no {label.name}"):
        physical(job, photographs / "clean", other)


def pages_in_mm(pdf):
    sizes = re.findall(rb"/MediaBox \[ 0 0 ([\d.]+) ([\d.]+) \]", pdf.read_bytes())
    return [tuple(float(side) * 25.4 / 72 for side in size) for size in sizes]


def test_a_runs_patch_prints_at_its_share_of_a_real_car(tmp_path):
    results = run(smoke(defenses="none", attacks="on-t,off-t"))
    save(results, tmp_path)
    length, width = results.setups[0].median_box
    print_patch(tmp_path / "patches/none.on-t.png", tmp_path / "on.pdf", car_length=4000)
    ((wide, high),) = pages_in_mm(tmp_path / "on.pdf")
    assert (wide / high, wide * high) == pytest.approx((5 / 4, 0.3 * 4000 * 4000 * width / length), rel=1e-4)
    print_patch(tmp_path / "patches/none.off-t.png", tmp_path / "off.pdf", car_length=3600)
    assert pages_in_mm(tmp_path / "off.pdf") == [pytest.approx((3760, 235), abs=0.1)] * 3


def test_any_image_prints_at_a_given_width_tiled_over_paper(cli, tmp_path):
    Image.new("RGB", (50, 40), "red").save(tmp_path / "mine.png")
    assert "Give --width" in cli("print", "mine.png", "--to", "a.pdf")[2]
    assert "Lengths are in mm" in cli("print", "mine.png", "--to", "a.pdf", "--width", 1.2)[2]
    assert "554 x 443 mm on 6 page" in cli("print", "mine.png", "--to", "a.pdf", "--width", 554, "--paper", "A4")[1]
    assert pages_in_mm(tmp_path / "a.pdf") == [pytest.approx((297, 210))] * 6
    assert "exists already" in cli("print", "mine.png", "--to", "a.pdf", "--width", 100)[2]
