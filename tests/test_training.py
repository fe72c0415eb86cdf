from collections import Counter

import cv2
import numpy as np
import pytest
import torch
from samples import batch_of

from armorbench import ArmorbenchError, Effort, MaskBackground, Phase, RandomPatches, weather
from armorbench.data.crops import sample_crops
from armorbench.training.loop import train
from armorbench.training.weather import EFFECTS, autumn, scale_lightness
from armorbench_defenses import Armor, FineTune
from armorbench_detectors import Yolo11n, YoloV3R18


def through(phase, batch):
    for step in phase.steps:
        batch = step(batch)
    return batch


@pytest.mark.parametrize("factor", [0.3, 0.7, 1.6, 2.5])
def test_lightness_agrees_with_opencvs_hls(factor):
    image = torch.rand(1, 3, 16, 16)
    hls = cv2.cvtColor(image[0].permute(1, 2, 0).numpy(), cv2.COLOR_RGB2HLS)
    hls[..., 1] = (hls[..., 1] * factor).clip(0, 1)
    expected = cv2.cvtColor(hls, cv2.COLOR_HLS2RGB)
    np.testing.assert_allclose(scale_lightness(image, factor)[0].permute(1, 2, 0), expected, atol=1e-4)


def test_autumn_turns_dark_foliage_orange_and_spares_the_road():
    image = (
        torch.tensor([[0.15, 0.3, 0.1], [0.5, 0.5, 0.52]]).T[None, :, None].repeat_interleave(4, 3).repeat(1, 1, 4, 1)
    )
    turned = autumn(image, 36 / 150)
    hue, _, saturation = cv2.cvtColor(turned[0].permute(1, 2, 0).numpy(), cv2.COLOR_RGB2HLS)[0, 0]
    assert round(hue) in (2, 10, 18, 22)
    assert saturation == pytest.approx(1, abs=1e-4)
    assert torch.equal(turned[..., 4:], image[..., 4:])


@pytest.mark.parametrize(
    ("name", "direction"), [("brighten", 1), ("darken", -1), ("snow", 1), ("rain", -1), ("fog", 1), ("autumn", None)]
)
def test_each_effect_acts_stays_in_range_and_passes_gradients(frames, name, direction):
    images = sample_crops(frames, 16, jitter=30).images.contiguous().requires_grad_()
    changed = EFFECTS[name](images, 36 / 150)
    assert 0 <= changed.min() <= changed.max() <= 1
    assert (changed - images).abs().mean() > 0.002
    assert direction is None or (changed - images).mean().sign() == direction
    changed.sum().backward()
    assert images.grad.isfinite().all()
    assert (images.grad != 0).float().mean() > 0.5


def test_the_seven_effects_are_equally_likely(frames, monkeypatch):
    drawn = Counter()
    for name in EFFECTS:
        monkeypatch.setitem(EFFECTS, name, lambda images, scale, name=name: drawn.update({name: len(images)}) or images)
    weather(sample_crops(frames, 1400, jitter=0, side=4))
    assert len(drawn) == 7
    assert all(150 < count < 250 for count in drawn.values())


def test_masking_keeps_exactly_the_labelled_boxes():
    masked = MaskBackground()(batch_of([[10, 20, 46, 36]], ignore=[[-5, 60, 10, 70]]))
    expected = torch.zeros(1, 3, 96, 96)
    expected[..., 20:36, 10:46] = expected[..., 60:70, :10] = 0.5
    assert torch.equal(masked.images, expected)
    assert torch.equal(MaskBackground()(masked).images, expected)


def test_random_patches_differ_between_cars_and_between_calls(geometry):
    batch = batch_of([[10, 10, 46, 27], [10, 60, 46, 77]])
    first, second = (RandomPatches(geometry)(batch).images[0] for _ in range(2))
    roofs = [(image[:, top : top + 8, 24:32] - 0.5).flatten() for image in (first, second) for top in (14, 64)]
    assert all(roof.std() > 0.08 for roof in roofs)
    assert (torch.corrcoef(torch.stack(roofs)) - torch.eye(4)).abs().max() < 0.5


def test_armor_is_raw_then_masked_then_hybrid_with_weather_on_unmasked_pixels_only(frames, geometry):
    batch, armor = sample_crops(frames, 128, jitter=20), Armor()
    background = ~batch.labelled()
    seen = [through(phase, batch).images for phase in armor.recipe(geometry)]
    black = [((images * background).amax((1, 2, 3)) == 0).float().mean().item() for images in seen]
    assert black == [0, 1, pytest.approx(armor.hybrid_masked, abs=0.12)]
    calm = through(Armor(weather=False, patched=0).recipe(geometry)[1], batch).images
    stormy = through(Armor(patched=0).recipe(geometry)[1], batch).images
    assert torch.equal(calm, batch.images * ~background)
    assert (stormy - calm).abs().mean() > 0.01


@pytest.mark.parametrize("defense", [FineTune(), Armor(), Armor(masked=0, hybrid=7)], ids=repr)
def test_every_recipe_gets_the_same_number_of_steps(frames, geometry, defense):
    steps = []
    train(YoloV3R18().network(), frames, defense.recipe(geometry), Effort(7, 2), steps.append)
    assert steps == [step / 7 for step in range(1, 8)]


@pytest.mark.parametrize("detector", [YoloV3R18, Yolo11n])
def test_training_from_random_weights_lowers_the_loss(frames, detector):
    network, batch = detector().architecture(), sample_crops(frames, 8, jitter=30).targets()
    before = network.train().loss(batch).item()
    train(network, frames, [Phase([lambda _: batch], lr=2e-3)], Effort(40, 2))
    assert network.train().loss(batch).item() < 0.7 * before


def test_divergence_is_an_error_and_never_a_model(frames):
    poison = Phase([lambda batch: batch.with_images(batch.images * torch.nan)])
    with pytest.raises(ArmorbenchError, match="diverged"):
        train(YoloV3R18().network(), frames, [poison], Effort(1, 2))


def test_a_step_may_add_images_to_the_batch(frames):
    network, sizes = YoloV3R18().network(), []
    network.backbone.conv1.register_forward_pre_hook(lambda _, inputs: sizes.append(len(inputs[0])))
    train(network, frames, [Phase([lambda _: sample_crops(frames, 5, jitter=8)])], Effort(1, 2))
    assert sizes == [5]


def test_a_short_training_leaves_batch_norm_with_the_new_statistics(frames):
    network, batch = Yolo11n().architecture(), sample_crops(frames, 4, jitter=8)
    train(network, frames, [Phase([lambda _: batch], lr=1e-9)], Effort(20, 4))
    stem = network.model.model[0]
    assert torch.allclose(stem.bn.running_mean, stem.conv(batch.images).mean((0, 2, 3)), atol=0.02)
    assert stem.bn.momentum == 0.03
