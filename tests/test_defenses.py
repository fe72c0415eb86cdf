import cv2
import numpy as np
import pytest
import torch

from armorbench import Detections
from armorbench.network import freeze
from armorbench_defenses import FeatureNormClipping, LocalGradientsSmoothing, MedianSmoothing, Shield
from armorbench_defenses.eight_bit import pictures
from armorbench_defenses.fnc import clip_norms
from armorbench_detectors import YoloV3R18


def copy(*rows):
    table = torch.tensor(rows, dtype=torch.float32).reshape(-1, 5)
    return Detections(table[:, :4], table[:, 4])


def test_smoothing_keeps_what_most_copies_see_and_takes_each_fields_median():
    rare = [200, 200, 230, 215, 0.9]
    copies = [
        copy([10, 10, 40, 25, 0.5], rare),
        copy([12, 9, 41, 27, 0.9], rare),
        copy([11, 12, 45, 26, 0.7]),
        copy([14, 11, 42, 24, 0.6]),
        copy([10, 10, 40, 25, 0.05]),
    ]
    found = MedianSmoothing(threshold=0.1, bins=3).median(copies, 240, 240)
    assert found.boxes.tolist() == [[12, 11, 42, 26]]  # the copy that missed it sorts last
    assert found.scores.tolist() == [pytest.approx(0.7)]


def test_smoothing_sends_all_its_noisy_copies_in_one_batch():
    batches = []

    def inner(images):
        batches.append(images)
        return [copy()] * len(images)

    (found,) = MedianSmoothing(sigma=0.2, samples=12).predict(torch.full((1, 3, 32, 32), 0.9), inner)
    assert ([len(batch) for batch in batches], len(found.scores)) == ([12], 0)
    assert batches[0].std() == pytest.approx(0.2, rel=0.03)  # and so not clipped


def test_shield_takes_each_block_from_one_real_jpeg_and_draws_afresh():
    images, shield = torch.rand(1, 3, 44, 60), Shield(qualities=(20, 40, 60, 80))
    bgr = pictures(images)[0][..., ::-1].copy()
    codings = [cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, quality])[1] for quality in shield.qualities]
    versions = [cv2.imdecode(coding, cv2.IMREAD_COLOR)[..., ::-1].astype(int) for coding in codings]

    def choices():
        result = pictures(shield.preprocess(images))[0]
        blocks = [np.s_[y : y + 8, x : x + 8] for y in range(0, 44, 8) for x in range(0, 60, 8)]
        errors = np.array([[np.abs(result[block] - version[block]).max() for version in versions] for block in blocks])
        assert errors.min(1).max() <= 2
        return errors.argmin(1).tolist()

    assert set(choices()) == {0, 1, 2, 3}
    assert choices() != choices()


def test_vaccination_replaces_fine_tuning(geometry):
    assert (Shield(vaccinate=False).builds_on, Shield(vaccinate=False).recipe(geometry)) == ("fine-tune", [])
    assert (Shield(vaccinate=True).builds_on, len(Shield(vaccinate=True).recipe(geometry))) == (None, 1)


def test_lgs_equals_a_loop_over_its_windows():
    images = torch.full((1, 3, 47, 52), 0.6) + torch.rand(1, 3, 47, 52) * 0.02
    images[..., 20:35, 25:45] = torch.rand(3, 15, 20)
    grey = cv2.cvtColor(images[0].permute(1, 2, 0).numpy(), cv2.COLOR_RGB2GRAY)
    edges = np.hypot(np.diff(grey, axis=1, append=grey[:, -1:]), np.diff(grey, axis=0, append=grey[-1:]))
    edges = (edges - edges.min()) / np.ptp(edges)
    kept = np.zeros_like(edges)
    for window in (np.s_[y : y + 15, x : x + 15] for y in range(0, 47 - 5, 10) for x in range(0, 52 - 5, 10)):
        if edges[window].mean() > 0.1:
            kept[window] = edges[window]
    assert 0 < (kept > 0).mean() < 0.7
    smoothed = LocalGradientsSmoothing(window=15, threshold=0.1, strength=2.3).preprocess(images)
    np.testing.assert_allclose(smoothed, images.numpy() * (1 - np.clip(2.3 * kept, 0, 1)), atol=1e-4)


def test_fnc_clips_only_long_vectors_and_keeps_their_direction():
    features = torch.tensor([[3.0, 3, 3, 27], [4, 4, 4, 36]]).view(1, 2, 2, 2)  # lengths 5, 5, 5 and 45: mean 15
    assert clip_norms(features, 2.0).flatten(2).tolist() == [[[3, 3, 3, 18], [4, 4, 4, 24]]]


def test_fnc_acts_inside_the_network(frames):
    def logits(alpha):
        network = freeze(YoloV3R18().network(), torch.device("cpu"))
        if alpha:
            FeatureNormClipping(alpha=alpha).modify(network)
        return network(frames.image(0)[None]).logits

    assert torch.equal(logits(1e6), logits(None))
    assert logits(1.0).max() < logits(None).max() - 1
