"""A team's own Ultralytics checkpoint, from loading to export."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from PIL import Image
from samples import SMOKE, checkpoint, demo_frames, smoke, tiny_darknet, write_export

from armorbench import ArmorbenchError, Batch, Bench, Job, Predictor, Results, export, run, save
from armorbench.data.crops import sample_crops
from armorbench.network import freeze
from armorbench.scoring.detections import suppress
from armorbench.scoring.other_classes import kept_detections
from armorbench_detectors import Checkpoint

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def best(tmp_path_factory):
    return checkpoint(tmp_path_factory.mktemp("team's files") / "best.pt")


@pytest.fixture(scope="module")
def hardened(tmp_path_factory, best):
    """A run's folder, its results, and the image of its first pictured test frame."""
    folder = tmp_path_factory.mktemp("run")
    results = run(Job(site=write_export(folder / "site"), detector=best, defenses="armor,lgs", budget="smoke"))
    save(results, folder)
    frame = results.evidence(results.cell("armor", "clean")).frames[0]
    Image.fromarray(frame.picture.permute(1, 2, 0).numpy()).save(folder / "frame.png")
    measured = frame.detections.scores > 0.25
    assert measured.any()
    return folder, torch.cat([frame.detections.boxes, frame.detections.scores[:, None]], 1)[measured]


@pytest.mark.parametrize("config", ["yolov8n.yaml", "yolo11n.yaml", "yolo26n.yaml", "yolov3-tiny.yaml"])
def test_every_family_decodes_as_ultralytics_does_and_trains(tmp_path, frames, config):
    network = Checkpoint(weights=checkpoint(tmp_path / "a.pt", config), classes=("car", "2")).network()
    images = frames.image(0)[None, :, :96, :160]
    with torch.no_grad():
        ours, theirs = freeze(network, CPU).every_class(images), network.model(images)[0][0].T
    centre, size = theirs[:, :2], theirs[:, 2:4]
    torch.testing.assert_close(ours.boxes[0], torch.cat([centre - size / 2, centre + size / 2], 1), atol=0.02, rtol=0)
    expected = torch.stack([theirs[:, 5:].amax(1), theirs[:, 4]], 1)
    torch.testing.assert_close(ours.logits[0].sigmoid(), expected, atol=1e-4, rtol=1e-2)
    network.train().loss(sample_crops(frames, 4, jitter=8).targets()).backward()
    assert [name for name, each in network.named_parameters() if each.grad is None and ".dfl." not in name] == []


def test_loading_runs_no_code_from_the_file(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"model": Trap()}, tmp_path / "trap.pt")
    with pytest.raises(ArmorbenchError, match="other code, which is never run"):
        Checkpoint(weights=tmp_path / "trap.pt").network()
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda path: path.write_bytes(b""), "empty, cut off"),
        (lambda path: torch.save({"conv.weight": torch.zeros(1)}, path), "holds no Ultralytics model"),
        (lambda path: checkpoint(path, "yolo11n-obb.yaml"), "OBB head"),
        (lambda path: checkpoint(path, "yolov8n.yaml", ("van", "auto")), r"0 \(van\), 1 \(auto\)"),
    ],
)
def test_a_wrong_checkpoint_gets_its_cause(tmp_path, write, message):
    write(tmp_path / "a.pt")
    with pytest.raises(ArmorbenchError, match=message):
        Bench(smoke(detector=tmp_path / "a.pt"))


def test_a_detector_that_finds_no_cars_stops_before_any_attack(cli, best):
    status, _, err = cli("run", *SMOKE, "--detector", best, "--classes", "truck")
    assert (status, "finds almost no cars" in err, "craft" in err, "train armor" in err) == (1, True, False, False)


@pytest.mark.parametrize(("imgsz", "scale"), [(512, 2), (32, 1)])
def test_a_checkpoint_runs_at_its_own_scale_unless_that_hides_the_cars(tmp_path, imgsz, scale):
    (plan,) = Bench(smoke(detector=checkpoint(tmp_path / "a.pt", imgsz=imgsz))).plans
    assert (plan.imagery.scale, plan.imagery.car_length) == (scale, pytest.approx(36 * scale, rel=0.15))


def test_training_pulls_another_class_back_and_its_loss_is_counted(tmp_path, frames, best):
    """Here the working class, `car`, is the one to keep."""
    detector, batch = Checkpoint(weights=best, classes=("truck",)), sample_crops(frames, 8, jitter=8).targets()
    before, after = detector.network(), detector.network()
    unlabelled = Batch(batch.images, batch.cars[:0], batch.cars[:0])
    intact = after.loss(unlabelled)
    for layer in after.output_layers():
        layer.bias.data[1] -= 8
    damaged = after.loss(unlabelled)
    damaged.backward()
    assert damaged > 2 * intact
    assert after.output_layers()[0].bias.grad[1] < 0
    same, lost = (kept_detections(before, each, frames, lambda done: None)["car"] for each in (before, after))
    assert same[0] == same[1] == lost[1] > 20 * max(1, lost[0])


def test_the_run_reports_the_other_classes(hardened):
    assert Results.load(hardened[0]).row("armor").other_classes == {"person": (0, 0), "truck": (0, 0)}


def test_stock_ultralytics_predicts_what_was_measured_without_armorbench(cli, hardened, tmp_path):
    folder, measured = hardened
    assert cli("export", folder, "--defense", "armor", "--to", "hard.pt")[0] == 0
    program = """
import json, sys
sys.modules.update(dict.fromkeys(["armorbench", "armorbench_detectors"]))
from ultralytics import YOLO
(found,) = YOLO("hard.pt").predict(sys.argv[1], conf=0.25, iou=0.4, verbose=False)
print(json.dumps([found.names, found.boxes.data.tolist()]))
"""
    environment = os.environ | {"YOLO_OFFLINE": "1", "YOLO_AUTOINSTALL": "0", "YOLO_CONFIG_DIR": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", program, folder / "frame.png"], capture_output=True, env=environment)
    names, rows = json.loads(done.stdout.splitlines()[-1])
    assert names == {"0": "person", "1": "car", "2": "truck"}
    torch.testing.assert_close(torch.tensor(rows)[:, :5], measured, atol=0.02, rtol=0)
    assert b"/home/team" not in (tmp_path / "hard.pt").read_bytes()
    card = (tmp_path / "hard.pt.md").read_text()
    assert all(word in card for word in ("Threshold", "longer side is 256 px", "| on-da |", "| truck |"))
    assert "exists already" in cli("export", folder, "--defense", "armor", "--to", "hard.pt")[2]


def test_predict_gives_what_was_measured_with_no_store(cli, hardened, tmp_path, monkeypatch):
    folder, measured = hardened
    monkeypatch.setenv("ARMORBENCH_CACHE", str(tmp_path / "empty"))
    command = ("predict", folder, folder / "frame.png", "--threshold", "0.25", "--json", "--defense")
    (found,) = json.loads(cli(*command, "armor", "--out", "seen")[1])["images"]
    torch.testing.assert_close(torch.tensor(found["boxes"]), measured[:, :4], atol=0.02, rtol=0)
    assert (tmp_path / "seen/pictures/1-frame.jpg").is_file()
    assert json.loads(cli(*command, "lgs")[1])["images"][0]["scores"] not in ([], found["scores"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--defense lgs --to a.pt", "more than weights: lgs"),
        ("--to a.pt", "Choose one with --defense: armor, lgs, none"),
        ("--defense armor --to a.engine", "can be written as .pt or .onnx"),
    ],
)
def test_export_refuses_with_the_reason_and_writes_nothing(cli, hardened, tmp_path, arguments, message):
    status, _, err = cli("export", hardened[0], *arguments.split())
    assert (status, message in err, list(tmp_path.iterdir())) == (1, True, [])


def test_a_checkpoint_that_changed_since_the_run_is_refused(tmp_path):
    save(run(smoke(detector=checkpoint(tmp_path / "a.pt"), defenses="none", attacks="clean")), tmp_path)
    checkpoint(tmp_path / "a.pt", names=("car", "bus"))
    with pytest.raises(ArmorbenchError, match="has changed since the run"):
        export(tmp_path, tmp_path / "out.pt")


@pytest.mark.parametrize("kind", ["yolov3-r18", "darknet", "checkpoint"])
def test_onnx_gives_what_predict_does(tmp_path, best, kind):
    import onnxruntime

    detector = {"darknet": tiny_darknet(tmp_path).weights, "checkpoint": best}.get(kind, kind)
    save(run(smoke(detector=detector, defenses="fine-tune", attacks="clean")), tmp_path)
    export(tmp_path, tmp_path / "a.onnx")
    Image.fromarray(pixels := demo_frames()[0][0][:224]).save(tmp_path / "frame.png")
    ours = Predictor(tmp_path, threshold=0.3, scale=1)(tmp_path / "frame.png")
    images = (pixels / np.float32(255)).transpose(2, 0, 1)[None]
    corners, scores = map(
        torch.from_numpy, onnxruntime.InferenceSession(tmp_path / "a.onnx").run(None, {"images": images})
    )
    kept, limit = scores[0, :, 0] > 0.3, torch.tensor([256, 224] * 2)
    theirs = suppress(corners[0, kept].clamp(min=0).minimum(limit), scores[0, kept, 0])
    assert len(ours.scores)
    assert scores.shape[2] == (3 if kind == "checkpoint" else 1)
    torch.testing.assert_close(theirs.scores[:5], ours.scores[:5], atol=1e-3, rtol=0)
    torch.testing.assert_close(theirs.boxes[:5], ours.boxes[:5], atol=0.05, rtol=0)
    assert b"site-packages" not in (tmp_path / "a.onnx").read_bytes()
