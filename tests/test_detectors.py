import json
import os
import subprocess
import sys

import pytest
import torch
from samples import batch_of
from torch import nn

from armorbench import ArmorbenchError, Batch, Candidates, Job, Network, pretrain, run
from armorbench.data.crops import sample_crops, whole_frame
from armorbench.network import freeze
from armorbench.scoring import metrics
from armorbench.scoring.detections import detect
from armorbench.scoring.matching import match
from armorbench_detectors import Yolo11n, YoloV3R18

CPU = torch.device("cpu")
shipped = pytest.mark.parametrize("detector", [YoloV3R18, Yolo11n])


@shipped
def test_base_weights_are_small_and_find_cars(frames, detector):
    assert detector().files()[0].stat().st_size <= 8_000_000
    network, matches = freeze(detector().network(), CPU), []
    for index in range(len(frames)):
        frame = whole_frame(frames, index)
        matches.append(match(detect(network, frame.images)[0], frame.cars.xyxy, frame.ignore.xyxy))
    assert metrics.average_precision(matches) > 0.95


@shipped
def test_the_frozen_copy_has_no_batch_norm_and_the_same_outputs_and_gradients(frames, detector):
    plain, images = detector().network().eval(), sample_crops(frames, 2, jitter=20).images.requires_grad_()
    frozen = freeze(plain, CPU)
    assert not any(isinstance(module, nn.BatchNorm2d) for module in frozen.modules())
    outputs = [network(images) for network in (plain, frozen)]
    gradients = [torch.autograd.grad(output.logits.max(), images)[0] for output in outputs]
    torch.testing.assert_close(outputs[1], outputs[0], atol=2e-3, rtol=1e-3)
    assert torch.cosine_similarity(*(gradient.flatten() for gradient in gradients), dim=0) > 0.999


def test_folding_is_skipped_where_it_would_change_the_answer():
    class Tapped(Network):
        loss = features = None

        def __init__(self):
            super().__init__()
            self.conv, self.norm = nn.Conv2d(3, 1, 1), nn.BatchNorm2d(1)
            self.norm.running_mean += 3

        def forward(self, images):
            early = self.conv(images)
            logits = (early + self.norm(early)).flatten(1)
            return Candidates(logits[..., None].expand(-1, -1, 4), logits)

    network, images = Tapped().eval(), torch.rand(1, 3, 8, 8)
    torch.testing.assert_close(freeze(network, CPU)(images), network(images))


def test_our_decoding_of_yolo11n_equals_ultralytics(frames):
    network, images = Yolo11n().network().eval(), frames.image(0)[None]
    with torch.no_grad():
        ours, theirs = network(images), network.model(images)[0][0].T
    centre, size = theirs[:, :2], theirs[:, 2:4]
    torch.testing.assert_close(ours.boxes[0], torch.cat([centre - size / 2, centre + size / 2], 1), atol=1e-3, rtol=0)
    torch.testing.assert_close(ours.logits[0].sigmoid(), theirs[:, 4])


@shipped
def test_a_car_in_an_ignore_region_costs_nothing(frames, detector):
    network, batch = detector().network().eval(), sample_crops(frames, 8, jitter=10).targets()
    nothing, vehicles = batch_of([]).cars, batch.cars + batch.ignore
    assert network.loss(Batch(batch.images, nothing, vehicles)) < 0.05 * network.loss(
        Batch(batch.images, nothing, nothing)
    )


def test_frames_of_any_size_are_padded_and_boxes_stay_inside(frames):
    network = freeze(YoloV3R18().network(), CPU)
    (found,) = detect(network, frames.image(0)[None, :, :201, :233])
    assert len(found.boxes)
    assert ((found.boxes >= 0) & (found.boxes <= torch.tensor([233, 201] * 2))).all()


def test_using_ultralytics_touches_no_network_and_leaves_no_trace(tmp_path):
    program = """
import json, os, sys
import cv2, numpy, torch
from PIL import Image
sys.addaudithook(lambda event, _: event in ("socket.getaddrinfo", "socket.connect") and os._exit(3))
def state():
    threads = torch.get_num_threads(), cv2.getNumThreads()
    ours = {name: value for name, value in os.environ.items() if name.startswith(("OMP", "YOLO", "NUMEXPR"))}
    return [threads, ours, id(torch.save), id(Image.open), numpy.get_printoptions()["linewidth"]]
before = state()
from armorbench_detectors import Yolo11n
Yolo11n().network()(torch.rand(2, 3, 64, 64))
print(json.dumps([before, state()]))
"""
    environment = os.environ | {"XDG_CONFIG_HOME": str(tmp_path)}
    del environment["OMP_NUM_THREADS"]  # which it would set to 1
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, check=True, env=environment)
    before, after = json.loads(done.stdout)
    assert after == before
    assert list(tmp_path.iterdir()) == []


def test_the_wrong_weights_are_a_clear_error():
    with pytest.raises(ArmorbenchError, match="does not hold safetensors weights for this detector"):
        YoloV3R18(weights=Yolo11n().files()[0]).network()


def test_pretraining_writes_weights_that_load_and_never_overwrites(tmp_path, monkeypatch):
    from armorbench_sites import AerialCars, Demo

    monkeypatch.setattr(AerialCars, "frames", lambda self: Demo(streets=1, shots=2, world=7).frames())
    file = tmp_path / "new.safetensors"
    pretrain("yolo11n", file, steps=2, streets=2)
    assert Yolo11n(weights=file).network().model.model[0].bn.num_batches_tracked >= 2
    with pytest.raises(ArmorbenchError, match="exists already"):
        pretrain("yolo11n", file, steps=2, streets=2)


@pytest.mark.parametrize("detector", ["yolov3-r18", "yolo11n"])
def test_base_weights_reach_their_ap_on_madison(real_data, detector):
    job = Job(site="madison", detector=detector, defenses="none", attacks="clean", budget="smoke", test_frames=64)
    assert run(job).cell("none", "clean").ap >= 0.93
