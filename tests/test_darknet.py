import struct

import pytest
import torch
from samples import TINY_CFG, tiny_darknet

from armorbench import ArmorbenchError, boxes
from armorbench_detectors import YoloV3
from armorbench_detectors.darknet import Darknet
from armorbench_detectors.darknet_cfg import standard_yolov3

IMAGE = ((torch.arange(3 * 64 * 64) * 37 % 101) / 100).view(1, 3, 64, 64)
# Candidate: centre, size and objectness, as OpenCV's Darknet importer computes them for `tiny_darknet` and `IMAGE`.
OPENCV = {
    0: [10.3539, 3.3641, 22.3124, 386.8399, 0.3001],
    13: [36.6807, 28.8552, 20.9747, 262.0154, 0.2691],
    30: [56.6247, 50.4268, 7.7986, 480.1292, 0.3642],
    45: [52.9666, 4.7649, 67.8015, 14.1804, 0.6185],
    102: [25.0835, 33.4127, 96.9173, 14.0089, 0.449],
    159: [59.4027, 60.0444, 59.9935, 26.0535, 0.6403],
}


@pytest.fixture
def tiny(tmp_path):
    return tiny_darknet(tmp_path)


def test_the_network_agrees_with_an_independent_reader(tiny):
    network = YoloV3(weights=tiny.weights).network().eval()
    for norm in (module for module in network.modules() if isinstance(module, torch.nn.BatchNorm2d)):
        norm.eps = 1e-6  # OpenCV's; ours is Du et al.'s 1e-5
    found = network(IMAGE)
    ours = torch.cat([boxes.centres(found.boxes), boxes.sizes(found.boxes), found.logits[..., None].sigmoid()], -1)[0]
    assert len(ours) == 2 * (4 * 4 + 8 * 8)
    torch.testing.assert_close(ours[list(OPENCV)], torch.tensor(list(OPENCV.values())), atol=1e-3, rtol=1e-4)


def test_the_standard_network_is_the_papers():
    with torch.device("meta"):
        network = Darknet(standard_yolov3(classes=5))
    assert (len(network.layers), network.heads, network.stride) == (107, [81, 93, 105], 32)
    assert sum(tensor.numel() for tensor in network._stored()) == 61_597_882
    assert network.eval()(torch.empty(1, 3, 256, 256, device="meta")).logits.shape == (1, 4032)
    assert len(network.residual_blocks()) == 23


def test_saving_gives_back_the_same_file_even_from_the_training_layout(tiny, tmp_path):
    YoloV3(weights=tiny.weights).network().to(memory_format=torch.channels_last).save(tmp_path / "again.weights")
    assert (tmp_path / "again.weights").read_bytes() == tiny.weights.read_bytes()


def test_the_older_header_and_a_cfg_saved_on_windows_read_the_same(tiny):
    expected = YoloV3(weights=tiny.weights).network().eval()(IMAGE)
    tiny.weights.write_bytes(struct.pack("<4i", 0, 1, 0, 99) + tiny.weights.read_bytes()[20:])
    tiny.cfg.write_bytes(("\ufeff" + TINY_CFG.replace("\n", "\t # note\r\n").replace("=", " = ")).encode())
    torch.testing.assert_close(YoloV3(weights=tiny.weights).network().eval()(IMAGE), expected)


@pytest.mark.parametrize("damage", [lambda data: data[:-4], lambda data: data + bytes(4), lambda data: b""])
def test_a_file_of_the_wrong_length_is_refused(tiny, damage):
    tiny.weights.write_bytes(damage(tiny.weights.read_bytes()))
    with pytest.raises(ArmorbenchError, match="bytes, but this network's weights take"):
        YoloV3(weights=tiny.weights).network()


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("classes=2", "classes=3", "do not fit its classes"),
        ("activation=leaky", "activation=mish", "not YOLOv3's"),
        ("[upsample]", "[maxpool]", "not YOLOv3's"),
        ("num=4", "scale_x_y=1.1", "not part of YOLOv3"),
        ("filters=8", "filters=eight", "must be numbers"),
        ("from=-3", "from=-30", "does not come before"),
        ("mask = 2,3", "mask = 2,9", "anchor that it does not have"),
        ("[route]", "route", "expected"),
    ],
)
def test_a_bad_cfg_names_its_line_and_cause(tiny, old, new, cause):
    tiny.cfg.write_text(TINY_CFG.replace(old, new))
    with pytest.raises(ArmorbenchError, match=rf"tiny\.cfg, line \d+.*{cause}"):
        YoloV3(weights=tiny.weights).network()
