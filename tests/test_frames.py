from collections import Counter

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from samples import batch_of

from armorbench import ArmorbenchError, Boxes, Frame, Frames, image_size, read_image, read_yolo
from armorbench.data.blur import box_blur
from armorbench.data.crops import cut_crops, sample_crops
from armorbench.data.frame import protocol_scale, spread


def frame(cars=(), size=(100, 80), scene="a", pixels=None, **more):
    cars = np.array(cars, float).reshape(-1, 4)
    return Frame(name="f", split="train", scene=scene, image=lambda: pixels, size=size, cars=cars, **more)


def test_cars_cut_by_the_frame_become_ignore_regions():
    cars, ignore = frame([[10, 10, 40, 30], [-5, 40, 20, 60], [80, 50, 99.5, 70], [200, 0, 220, 9]]).labels()
    assert cars.tolist() == [[10, 10, 40, 30]]
    assert ignore.tolist() == [[0, 40, 20, 60], [80, 50, 99.5, 70]]


def test_window_stretch_and_scale_move_pixels_and_labels_alike():
    pixels = np.zeros((100, 100, 3), np.uint8)
    pixels[40:60, 20:40] = 255
    stretched = frame([[40, 40, 80, 60]], size=(200, 100), pixels=pixels, window=(0, 20, 200, 100))
    rows, columns = np.nonzero(stretched.pixels(0.5)[..., 0] > 127)
    assert stretched.labels(0.5)[0].tolist() == [[columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]]


def test_the_median_car_becomes_36_px_long():
    assert protocol_scale([frame([[5, 5, 77, 35], [5, 5, 15, 25], [5, 3, 95, 45]])]) == 0.5


@given(st.lists(st.integers(1, 30), min_size=1, max_size=8), st.integers(1, 100))
def test_spread_takes_distinct_frames_equally_from_the_scenes(lengths, count):
    frames = [frame(scene=str(scene)) for scene, length in enumerate(lengths) for _ in range(length)]
    chosen = spread(frames, count)
    taken = Counter(each.scene for each in chosen)
    assert len(set(chosen)) == min(count, len(frames))
    for scene, length in enumerate(lengths):
        assert taken[str(scene)] >= min(length, max(taken.values()) - 1)


@given(st.integers(-20, 60), st.integers(-20, 40), st.booleans(), st.booleans(), st.booleans())
def test_a_crop_equals_plain_slicing_and_carries_its_boxes(left, top, flip_x, flip_y, transpose):
    pixels = np.random.default_rng(0).integers(0, 200, (80, 100, 3), np.uint8)
    pixels[42:50, 62:75] = 255
    other = frame(size=(7, 5), pixels=np.zeros((5, 7, 3), np.uint8))
    frames = Frames.decode([other, frame([[62, 42, 75, 50]], pixels=pixels)], [1, 1])
    arguments = [1], [[left, top]], [[flip_x, flip_y]], [transpose]
    crop = cut_crops(frames, *map(torch.tensor, arguments), side=64)

    plain = torch.nn.functional.pad(frames.image(1), [64] * 4, value=0.5)[:, top + 64 :, left + 64 :][:, :64, :64]
    plain = plain.flip([2] * flip_x + [1] * flip_y)
    assert torch.equal(crop.images[0], plain.transpose(1, 2) if transpose else plain)
    assert torch.equal(crop.labelled()[0, 0], crop.images[0, 0] == 1)


def test_car_centred_crops_hold_a_whole_car(frames):
    batch = sample_crops(frames, 64, jitter=8)
    assert len(batch.cars[batch.visible() > 0.9].image.unique()) == 64


def test_slivers_of_cars_are_ignored_in_training():
    targets = batch_of([[-30, 10, 6, 26], [-6, 40, 30, 56]]).targets()
    assert targets.cars.xyxy.tolist() == [[0, 40, 30, 56]]
    assert targets.ignore.xyxy.tolist() == [[0, 10, 6, 26]]


@given(st.lists(st.integers(0, 4), min_size=1, max_size=6), st.data())
def test_taking_images_renumbers_their_boxes(counts, data):
    per_image = [torch.rand(count, 4) for count in counts]
    wanted = data.draw(st.lists(st.integers(0, len(counts) - 1), min_size=1, max_size=8))
    taken = Boxes.stack(per_image).take(torch.tensor(wanted))
    assert all(torch.equal(taken.xyxy[taken.image == place], per_image[index]) for place, index in enumerate(wanted))


def test_box_blur_of_whole_width_is_a_mean_and_up_to_one_changes_nothing():
    images = torch.rand(2, 3, 9, 9)
    blurred = box_blur(images, torch.tensor([3.0, 0.7]))
    assert torch.allclose(blurred[0, :, 4, 4], images[0, :, 3:6, 3:6].mean((1, 2)))
    assert torch.allclose(blurred[1], images[1])


@given(
    rows=st.lists(st.tuples(st.integers(0, 9), *[st.floats(0, 1)] * 4), max_size=5, unique_by=lambda row: row[0]),
    bom=st.sampled_from(["", "\ufeff"]),
    gap=st.sampled_from([" ", "\t", "   "]),
    end=st.sampled_from(["\n", "\r\n", " \n\n", "\r"]),
)
def test_yolo_labels_read_the_same_however_they_were_saved(tmp_path_factory, rows, bom, gap, end):
    path = tmp_path_factory.mktemp("labels") / "a.txt"
    path.write_bytes((bom + end.join(gap.join(map(str, row)) for row in rows)).encode())
    classes, boxes = read_yolo(path, (200, 100))
    assert classes.tolist() == [row[0] for row in rows]
    expected = [[200 * (x - w / 2), 100 * (y - h / 2), 200 * (x + w / 2), 100 * (y + h / 2)] for _, x, y, w, h in rows]
    np.testing.assert_allclose(boxes, np.reshape(expected, (-1, 4)), atol=1e-9)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("0 120 80 30 14", "shares of the image"),
        ("0 0.5 0.5 nan 0.1", "shares of the image"),
        ("0 0,5 0,5 0,1 0,1", "five numbers"),
        ("0 0.5 0.5 0.1", "five numbers"),
        ("0.5 0.5 0.1 0.1 0", "whole number"),
    ],
)
def test_a_bad_label_names_its_file_line_and_cause(tmp_path, line, cause):
    (tmp_path / "a.txt").write_text(f"0 0.5 0.5 0.1 0.1\n\n{line}\n")
    with pytest.raises(ArmorbenchError, match=rf"a\.txt, line 3: .*{cause}"):
        read_yolo(tmp_path / "a.txt", (10, 10))


@pytest.mark.parametrize("form", ["grey", "rgba", "16-bit", "exif"])
def test_an_image_reads_as_a_viewer_shows_it(tmp_path, form):
    grey, exif = np.arange(24, dtype=np.uint8).reshape(4, 6) * 10, Image.Exif()
    exif[274] = 6 if form == "exif" else 1
    stored = {
        "grey": grey,
        "rgba": np.dstack([grey] * 3 + [np.full_like(grey, 255)]),
        "16-bit": grey.astype(np.uint16) * 257,
        "exif": np.rot90(grey),
    }
    Image.fromarray(stored[form]).save(tmp_path / "a.png", exif=exif)
    assert image_size(tmp_path / "a.png") == (6, 4)
    assert np.array_equal(read_image(tmp_path / "a.png"), np.dstack([grey] * 3))


def test_a_cut_off_image_is_an_error_that_names_it(tmp_path):
    Image.effect_noise((64, 64), 50).save(tmp_path / "a.jpg")
    (tmp_path / "a.jpg").write_bytes((tmp_path / "a.jpg").read_bytes()[:900])
    with pytest.raises(ArmorbenchError, match=r"a\.jpg: cannot read"):
        read_image(tmp_path / "a.jpg")
