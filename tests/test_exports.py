"""Users' own frames: every format and layout, as people really have them."""

import json
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from samples import demo_frames, write_export

from armorbench import ArmorbenchError, Bench, Job, check_data, image_size, limits, read_dataset, read_image, run
from armorbench.data.labels.records import Record, fitted

FORMATS = ["yolo", "rotated", "polygon", "coco", "voc", "dota", "visdrone"]


def by_folder(index):
    return "train" if index < 8 else "valid" if index < 11 else "test"


def content(path, **options):
    frames = read_dataset(path, **options).frames
    return [
        (each.name, each.size, each.cars.tolist(), each.ignore.tolist(), each.pixels().tobytes()) for each in frames
    ]


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return content(write_export(tmp_path_factory.mktemp("clean"), split=by_folder))


@pytest.fixture
def export(tmp_path):
    return write_export(tmp_path / "export", split=by_folder)


@pytest.mark.parametrize("format", FORMATS)
def test_every_format_gives_the_boxes_that_were_drawn(tmp_path, format, clean):
    found = content(write_export(tmp_path, format, split=by_folder))
    assert [each[2] for each in found] == [cars.tolist() for _, cars in demo_frames()]
    assert found == clean


@pytest.mark.parametrize("format", FORMATS)
def test_files_as_people_save_them_read_the_same(tmp_path, format, clean):
    names = [f"Straße [東京] (copy) {index}" for index in range(14)]
    root = write_export(tmp_path / "my [export] ü", format, names=names, split=by_folder)
    for path in [path for path in root.rglob("*") if path.is_file()]:
        if path.suffix != ".png":
            text = path.read_text().replace(" ", "\t") if path.suffix == ".txt" else path.read_text()
            path.write_bytes(text.replace("\n", " \r\n\r\n").encode("utf-8-sig"))
        if path.parent != root:
            (path.parent / f"._{path.name}").write_bytes(b"\0\5\x16\7")
            path.rename(path.with_suffix(path.suffix.upper()))
    for stray in ("train/images/Thumbs.db", "desktop.ini", "README.txt", ".DS_Store", "__MACOSX/a.png", "runs/a.jpg"):
        (root / stray).parent.mkdir(exist_ok=True)
        (root / stray).write_bytes(b"\xff\xfe\0")
    assert content(root) == clean


@pytest.mark.parametrize(
    "text",
    [
        "train: train/images\nval: valid/images\ntest: test/images\nnames: [person, car]",
        "train: ../train/images\nval: ../valid/images\ntest: ../test/images\nnames:\n\t0: no\n\t1: car",
        "train: /home/a/b/train/images\nval: /home/a/b/valid/images\ntest: /home/a/b/test/images\nnames: [x, car]",
        "train: C:\\Users\\a\\train\\images\nval: C:\\Users\\a\\valid\\images\ntest: D:\\test\\images\nnames: [x, Car]",
        "path: ../datasets/old\ntrain: [train/images]\nval: valid\ntest: list.txt\nnames: {0: x, 1: car}",
    ],
)
def test_data_yaml_is_followed_wherever_it_was_written(export, text, clean, monkeypatch):
    (export / "data.yaml").write_text(text)
    (export / "list.txt").write_text("".join(f"./test/images/street_{index}.png\n" for index in (11, 12, 13)))
    monkeypatch.chdir(export / "train")
    assert content("../data.yaml") == content(export) == clean


def test_a_copied_export_is_read_and_not_its_original(export, tmp_path):
    lines = [f"{key}: {export / folder / 'images'}" for key, folder in (("train", "train"), ("val", "valid"))]
    (export / "data.yaml").write_text("\n".join([*lines, "names: [x, car]"]))
    copy = shutil.copytree(export, tmp_path / "copy")
    assert all(frame.image.is_relative_to(copy) for frame in read_dataset(copy).frames)


def test_splits_that_number_their_frames_alike_keep_their_own_labels(tmp_path, clean):
    names = [str(index - {"train": 0, "valid": 8, "test": 11}[by_folder(index)]) for index in range(14)]
    assert sorted(content(write_export(tmp_path, names=names, split=by_folder))) == sorted(clean)
    shutil.rmtree(tmp_path / "test/labels")
    with pytest.raises(ArmorbenchError, match=r"test split has 3 image.* but no labels"):
        read_dataset(tmp_path)


def test_a_frame_with_no_cars_needs_an_empty_file_or_none(export):
    (export / "train/labels/street_0.txt").write_text("\n")
    (export / "train/labels/street_1.txt").unlink()
    found = check_data(export)
    assert (found.frames, found.empty_frames) == (14, 2)
    assert any("count as showing no cars" in note for note in found.notes)


@pytest.mark.parametrize("suffix", [".png", ".tif", ".jpg"])
@pytest.mark.parametrize("turn", range(1, 9))
def test_labels_drawn_on_stored_pixels_follow_the_exif_turn(tmp_path, suffix, turn):
    stored, exif = np.zeros((40, 64, 3), np.uint8), Image.Exif()
    stored[8:16, 16:40], exif[274] = 255, turn
    Image.fromarray(stored).save(path := tmp_path / f"a{suffix}", exif=exif)
    upright = read_image(path)
    assert upright.size == image_size(path) == ((40, 64) if turn > 4 else (64, 40))
    if turn > 4 and suffix != ".tif":
        (record,) = fitted([Record("", "car", [16, 8, 40, 16])], (64, 40), path, upright.size)
        corners = np.sort(np.reshape(record.points, (2, 2)), 0).flatten()
        np.testing.assert_allclose(corners, upright.convert("L").point(lambda v: 255 * (v > 128)).getbbox())


@pytest.mark.parametrize(
    ("format", "file", "old", "new", "message"),
    [
        ("yolo", "labels/street_3.txt", "\n1 ", "\n1 120 80 36 17\n1 ", r"street_3.txt, line 2: .*not pixels"),
        ("yolo", "labels/street_3.txt", "\n1 ", "\n# a remark\n#DIV/0! ", r"street_3.txt, line 3: expected"),
        ("yolo", "labels/street_3.txt", "\n1 ", "\n#N/A ", r"street_3.txt, line 2: expected"),
        ("dota", "labelTxt/street_3.txt", " car 0", "", r"street_3.txt, line 4: expected"),
        ("visdrone", "labels/street_3.txt", ",1,4,", ",1,40,", r"street_3.txt, line 2: .*category"),
        ("voc", "Annotations/street_3.xml", "</object>", "", r"street_3.xml: this is not XML .*line"),
        ("voc", "Annotations/street_3.xml", "<width>256", "<width>99", r"street_3.xml, object 1: labelled on 99 x 256"),
        ("coco", "annotations.json", '"bbox": [3.0', '"bbox": [3000', r"annotations.json, annotations, 0: .*outside"),
        ("coco", "annotations.json", '"bbox"', '"box"', r"annotations.json, annotations, 0, bbox: this is not COCO"),
    ],
)
def test_a_bad_label_gets_its_file_line_and_cause(tmp_path, format, file, old, new, message):
    path = write_export(tmp_path, format) / file
    path.write_text(path.read_text().replace(old, new, 1))
    with pytest.raises(ArmorbenchError, match=message):
        read_dataset(tmp_path)


def test_the_same_frame_in_train_and_test_is_refused(export):
    for kind, suffix in (("images", "png"), ("labels", "txt")):
        shutil.copy(export / f"train/{kind}/street_2.{suffix}", export / f"test/{kind}/other.{suffix}")
    with pytest.raises(ArmorbenchError, match=r"same frame .*street_2.png \(train\) and .*other.png \(test\)"):
        read_dataset(export)


def test_a_cut_off_image_is_named_by_the_check_and_stops_a_run_before_any_training(cli, export):
    path = export / "test/images/street_12.png"
    path.write_bytes(path.read_bytes()[:5000])
    status, out, _ = cli("data", "check", export, "--json")
    assert (status, "street_12.png: cannot read" in json.loads(out)["problems"][0]) == (1, True)
    status, _, err = cli("run", "--site", export, "--budget", "smoke")
    assert (status, "street_12.png: cannot read" in err, "train armor" in err) == (1, True, False)


def test_classes_are_chosen_by_name_or_id_and_doubt_lists_them(export):
    assert content(export, classes=["1"]) == content(export, classes=["CAR"]) != content(export, classes=["0", "car"])
    (export / "classes.txt").write_text("empty\noccupied\n")
    for classes in ([], ["van"]):
        with pytest.raises(ArmorbenchError, match=r"0 \(empty\), 1 \(occupied\)"):
            read_dataset(export, classes)
    (export / "classes.txt").write_text("1\n0\n")
    with pytest.raises(ArmorbenchError, match="id of one class and the name of another"):
        read_dataset(export, ["1"])


@given(st.lists(st.integers(1, 9), min_size=1, max_size=6).filter(lambda sizes: sum(sizes) > 2))
def test_an_own_split_never_puts_neighbours_at_random(tmp_path_factory, sizes):
    names = [f"flight{'abcdef'[scene]}_{time}" for scene, size in enumerate(sizes) for time in range(8, 8 + size)]
    frames = [(np.full((32, 32, 3), index, np.uint8), np.array([[12.0, 12, 24, 20]])) for index in range(len(names))]
    dataset = read_dataset(write_export(tmp_path_factory.mktemp("flat"), frames=frames, names=names))
    splits = {frame.image.stem: frame.split for frame in dataset.frames}
    assert set(splits.values()) == {"train", "validation", "test"}
    for scene in "abcdef":
        in_time = [splits[name] for name in names if name in splits and name.startswith(f"flight{scene}")]
        assert in_time == sorted(in_time, key=["train", "validation", "test"].index)
    assert any("split by scene" in note or "split by time" in note for note in dataset.notes)


def test_with_train_and_val_only_val_is_the_test_and_the_threshold_comes_from_train(tmp_path):
    dataset = read_dataset(write_export(tmp_path, split=lambda index: "train" if index < 11 else "val"))
    folders = {frame.split: frame.image.parts[-3] for frame in dataset.frames}
    assert folders == {"train": "train", "validation": "train", "test": "val"}


def test_one_large_image_is_split_into_strips_that_share_out_its_cars(tmp_path):
    cars = np.array([[x, 100, x + 36, 117] for x in range(1200, 2000, 50)], float)
    frames = read_dataset(write_export(tmp_path, frames=[(np.zeros((256, 2048, 3), np.uint8), cars)])).frames
    assert [(frame.split, len(frame.labels()[0])) for frame in frames] == [("train", 8), ("validation", 3), ("test", 4)]


def test_shares_in_a_format_of_pixels_are_refused(tmp_path):
    (write_export(tmp_path, "dota") / "labelTxt/street_3.txt").write_text("0.1 0.1 0.3 0.1 0.3 0.2 0.1 0.2 car 0")
    with pytest.raises(ArmorbenchError, match=r"street_3.txt, line 1: coordinates must be pixels"):
        read_dataset(tmp_path)


def test_input_past_a_limit_is_refused_from_its_header(export, monkeypatch):
    for name, limit in (("IMAGE_PIXELS", 60_000), ("BOXES_PER_IMAGE", 1), ("IMAGE_BYTES", 1000)):
        with monkeypatch.context() as patch:
            patch.setattr(limits, name, limit)
            with pytest.raises(ArmorbenchError, match="past the limit"):
                read_dataset(export)


def test_a_split_past_the_memory_limit_is_thinned(export, monkeypatch):
    monkeypatch.setattr(limits, "SPLIT_PIXELS", 300_000)
    assert 1 < Bench(Job(site=export)).plans[0].train.units < 8


def test_data_check_gives_the_statistics_and_a_contact_sheet(cli, export, tmp_path):
    status, out, _ = cli("data", "check", export, "--classes", "car", "--json")
    found, cars = json.loads(out), np.concatenate([cars for _, cars in demo_frames()])
    assert (status, found["frames"], found["boxes"]) == (0, 14, len(cars))
    assert found["median_box"] == np.median(cars[:, 2:] - cars[:, :2], 0).tolist()
    assert np.asarray(Image.open(tmp_path / "runs/check-export/contact-sheet.jpg")).std() > 20
    assert "14 frames" in cli("data", "check", export)[1]


def test_frames_of_mixed_resolutions_reach_the_detector_at_one_scale(tmp_path):
    frames = [
        (np.asarray(Image.fromarray(pixels).resize((256 * zoom,) * 2)), cars * zoom)
        for (pixels, cars), zoom in zip(demo_frames(), [1, 3] * 7, strict=True)
    ]
    job = Job(site=write_export(tmp_path, frames=frames, split=by_folder), defenses="none", attacks="clean")
    assert run(job).cell("none", "clean").ap > 0.9


def test_an_edited_label_is_never_stale_and_a_sites_name_stays_text(cli, tmp_path):
    root = write_export(tmp_path / "=SUM(1) [red]", split=by_folder)
    command = ("run", "--site", root, "--defense", "none", "--attack", "clean", "--budget", "smoke", "--out", "out")
    assert "=SUM(1) [red] ·" in cli(*command)[1]
    assert ",'=SUM(1) [red]," in (tmp_path / "out/results.csv").read_text()
    before = json.loads(cli(*command, "--json")[1])["cells"][0]["cars"]
    label = root / "test/labels/street_12.txt"
    label.write_text(label.read_text() + "1 0.5 0.5 0.1 0.05\n")
    assert json.loads(cli(*command, "--json")[1])["cells"][0]["cars"] == before + 1


def test_madisons_yolo_and_voc_labels_give_the_same_boxes(real_data):
    yolo, voc = (read_dataset(real_data / "madison", format=format).frames for format in ("yolo", "voc"))
    assert sum(len(frame.cars) for frame in yolo) == 6606
    assert [frame.cars.tolist() for frame in yolo] == [frame.cars.tolist() for frame in voc]


@pytest.mark.parametrize(
    ("folder", "classes", "format", "frames", "boxes"),
    [
        ("roboflow_yolo", "", "yolo", 4, 132),
        ("yolo_seg", "occupied", "yolo", 4, 132),
        ("coco", "vehicle", "coco", 4, 24),
        ("voc", "", "voc", 4, 111),
        ("dota", "small-vehicle", "dota", 1, 14),
        ("cowc_m", "1,2,3", "yolo", 4, 8),
    ],
)
def test_real_exports(real_data, folder, classes, format, frames, boxes):
    if not (real_data / "formats").is_dir():
        pytest.skip("needs the sample exports")
    found = check_data(real_data / "formats" / folder, classes=classes)
    assert (found.format, found.frames, found.boxes, found.problems) == (format, frames, boxes, [])


def test_visdrone_may_be_separated_by_tabs_and_a_bad_first_file_gets_the_blame(tmp_path):
    root = write_export(tmp_path, "visdrone")
    expected = [frame.cars.tolist() for frame in read_dataset(root).frames]
    for path in root.glob("labels/*.txt"):
        path.write_text(path.read_text().replace(",", "\t"))
    assert [frame.cars.tolist() for frame in read_dataset(root).frames] == expected
    (root / "labels/street_0.txt").write_text("left,top\n")
    with pytest.raises(ArmorbenchError, match=r"^\S*street_0.txt, line 1: expected 'left,top,width[^\n]*$"):
        read_dataset(root)
