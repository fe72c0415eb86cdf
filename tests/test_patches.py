import math
from dataclasses import replace
from functools import partial

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from samples import batch_of

from armorbench import ArmorbenchError, Attacker, Boxes, Candidates, Effort, Geometry, Patch, losses
from armorbench.devices import seeded
from armorbench.network import freeze
from armorbench.patches.placement import Rectangles
from armorbench.patches.render import apply_patch, paste
from armorbench_detectors import Yolo11n, YoloV3R18

sides = st.floats(10, 80)


def car(width, height, x=48.0, y=48.0):
    return [x - width / 2, y - height / 2, x + width / 2, y + height / 2]


def rectangle(x, y, width, height, angle=0.0):
    return Rectangles(torch.tensor([0]), torch.tensor([[x, y]]), torch.tensor([[width, height]]), torch.tensor([angle]))


@given(sides, sides, st.floats(0.1, 0.5))
def test_an_on_patch_is_centred_five_to_four_and_covers_its_share_of_the_capped_box(width, height, area):
    geometry, batch = Geometry(area, (36.0, 17.0)), batch_of([car(width, height)], fill=0.0)
    cover = paste(batch.images, torch.ones(geometry.shape()), geometry.on(batch.cars))[0, 0]
    assert cover.sum() == pytest.approx(area * min(width * height, 1.5 * 36 * 17), rel=1e-3)
    assert (cover.sum(0) * (torch.arange(96) + 0.5)).sum() / cover.sum() == pytest.approx(48, abs=0.01)
    if abs(width - height) > 0.01:
        assert cover[48].sum() / cover[:, 48].sum() == pytest.approx(5 / 4 if width > height else 4 / 5, rel=1e-3)
    assert math.prod(geometry.shape()[1:]) >= cover.sum() * 1.1**2


@given(st.floats(-5, 69), st.floats(-5, 69), st.floats(8, 20), st.floats(-3.2, 3.2))
def test_windowed_pasting_equals_warping_over_the_whole_frame(x, y, width, angle):
    images, pixels, height = torch.rand(1, 3, 64, 64), torch.rand(3, 4, 5), width * 0.8
    points = torch.complex(*torch.meshgrid(torch.arange(64) + 0.5 - x, torch.arange(64) + 0.5 - y, indexing="xy"))
    local = torch.view_as_real(points * complex(math.cos(angle), -math.sin(angle)))
    half = torch.tensor([width, height]) / 2
    alpha = (half - local.abs() + 0.5).clamp(0, 1).prod(-1)
    warped = F.grid_sample(pixels[None], (local / half)[None], padding_mode="border", align_corners=False)
    pasted = paste(images, pixels, rectangle(x, y, width, height, angle))
    assert torch.allclose(pasted, images * (1 - alpha) + warped * alpha, atol=1e-4)


def test_a_shrunk_patch_is_antialiased():
    checks = ((torch.arange(80)[:, None] + torch.arange(100)) % 2).float().expand(3, -1, -1)
    pasted = paste(torch.zeros(1, 3, 32, 32), checks, rectangle(16.2, 16.1, 14.0, 11.2))
    assert (pasted[..., 12:20, 11:21] - 0.5).abs().max() < 0.03


def test_overlapping_copies_stay_within_range(geometry):
    batch = batch_of([car(36, 17), car(36, 17, x=50)], fill=0.0)
    assert paste(batch.images, torch.ones(3, 4, 5), geometry.on(batch.cars)).max() == pytest.approx(1)


def test_eot_fills_the_protocols_ranges_and_touches_nothing_else(geometry):
    clean = batch_of([car(36, 17)], fill=0.0)
    draws = torch.cat([apply_patch(clean, torch.full((3, 20, 25), 0.5), geometry).images for _ in range(300)])
    middle = draws[..., 45:51, 45:51]
    assert 0.2 <= middle.min() < 0.25  # 0.5 x 0.8 - 0.1 - 0.1
    assert 0.75 < middle.max() <= 0.8
    assert middle.std((1, 2, 3)).mean() == pytest.approx(0.2 / 12**0.5, rel=0.05)
    areas = draws.mean(1).sum((1, 2)) / middle.mean((1, 2, 3)) / (0.3 * 36 * 17)
    assert (areas.min(), areas.max()) == (pytest.approx(0.81, abs=0.04), pytest.approx(1.21, abs=0.05))
    draws[..., 36:60, 36:60] = 0
    assert not draws.any()


def test_the_same_seed_places_any_patch_alike(geometry):
    def touched(pixels):
        with seeded(0, "frame"):
            return apply_patch(batch_of([car(36, 17)], fill=2.0), pixels, geometry).images != 2

    assert torch.equal(touched(torch.rand(3, 20, 25)), touched(torch.rand(3, 80, 100)))


@given(st.floats(25, 60), st.floats(0.35, 0.95), st.booleans())
def test_off_strips_bracket_the_car_and_never_cover_a_vehicle(length, slimness, upright):
    size = (length * slimness, length) if upright else (length, length * slimness)
    batch = batch_of([car(*size, 64, 64)], side=128, ignore=[[60, 70, 70, 128]], fill=0.0)
    touched = apply_patch(batch, torch.ones(3, 12, 64), Geometry(0.3, (36.0, 17.0)), "off").images[0, 0] > 0
    assert not (touched & batch.labelled()[0, 0]).any()
    touched = touched.T if upright else touched
    sides = touched[:64, 55].any(), touched[64:, 55].any(), touched[55, 64:].any(), touched[64, :64].any()
    assert [bool(side) for side in sides] == [True, True, True, False]


def test_smoothness_and_printability_have_their_defined_values():
    stripes = torch.tensor([0.0, 1.0, 0.0]).expand(3, 2, 3)
    assert losses.total_variation(stripes) == pytest.approx(2 * 2 * 3 / 18)
    assert len(losses.PRINTABLE) == 30
    assert losses.non_printability(losses.PRINTABLE.T.reshape(3, 5, 6)) < 1e-3
    nearest_to_white = math.dist((1, 1, 1), (0xC0 / 255, 0xC1 / 255, 0xA1 / 255))
    assert losses.non_printability(torch.ones(3, 4, 4)) == pytest.approx(nearest_to_white / 3, abs=1e-4)


def test_objectives_count_only_candidates_on_patched_cars():
    boxes = torch.tensor([[car(30, 15, 20, 20), car(30, 15, 24, 20), car(30, 15, 20, 22), car(30, 15, 70, 70)]])
    candidates = Candidates(boxes, torch.tensor([[2.0, -1.0, -9.0, 8.0]]))
    cars = Boxes.stack([torch.tensor([car(36, 17, 20, 20)])])
    assert losses.largest_logit(candidates, cars) == 2
    assert losses.largest_score(candidates, cars) == torch.tensor(2.0).sigmoid()
    assert losses.mean_logit(candidates, cars) == 0.5


@pytest.mark.parametrize(
    "patch",
    [
        Patch(torch.rand(4, 5, 3)),
        Patch(torch.full((3, 4, 5), 1.2)),
        Patch(torch.full((3, 4, 5), math.nan)),
        Patch(torch.rand(3, 4, 5), "off"),
    ],
)
def test_a_patch_outside_the_threat_model_is_refused(patch):
    with pytest.raises(ArmorbenchError):
        patch.printable()


@pytest.fixture
def attacker(frames, geometry):
    network = freeze(YoloV3R18().network(), torch.device("cpu"))
    return Attacker(geometry=geometry, effort=Effort(20, 4), frames=frames, network=network)


def optimise(attacker, start=None, **settings):
    adam = partial(torch.optim.Adam, lr=0.3)
    return attacker.optimise(start or attacker.noise(), **{"optimiser": adam, "tv": 0.3, "nps": 0.01} | settings)


def test_crafting_hides_held_out_cars(attacker):
    confidences = [confidence for _, confidence in optimise(attacker).curve]
    assert confidences[0] > 0.6
    assert min(confidences) < 0.3


def test_the_best_patch_is_kept_rather_than_the_last(attacker):
    start = optimise(attacker)
    worse = optimise(attacker, start, objective=lambda *seen: -losses.largest_logit(*seen))
    assert worse.curve[-1][1] > worse.curve[0][1] + 0.3
    assert torch.equal(worse.pixels, start.pixels)


def test_held_out_frames_give_no_gradient(attacker):
    fitted, held_out = attacker.fitted, attacker.held_out
    assert len(fitted) > len(held_out) > 0
    assert not set(fitted.image.tolist()) & set(held_out.image.tolist())


def test_each_penalty_pulls_its_way(attacker):
    def penalties(**weights):
        last = []

        def spy(parameters):
            last.extend(parameters)
            return torch.optim.Adam(parameters, lr=0.1)

        with seeded(0):
            optimise(replace(attacker, effort=Effort(10, 2)), optimiser=spy, **weights)
        return losses.total_variation(last[0][0].detach()), losses.non_printability(last[0][0].detach())

    free = penalties(tv=0, nps=0)
    assert penalties(tv=100, nps=0)[0] < free[0] / 2
    assert penalties(tv=0, nps=100)[1] < free[1] * 0.7


@pytest.mark.parametrize("detector", [YoloV3R18, Yolo11n])
def test_crafting_leaves_the_detector_bit_for_bit_unchanged(attacker, detector):
    network = detector().network().train()
    before = {name: value.clone() for name, value in network.state_dict().items()}
    frozen = freeze(network, torch.device("cpu"))
    frozen_before = {name: value.clone() for name, value in frozen.state_dict().items()}
    optimise(replace(attacker, network=frozen, effort=Effort(2, 2)))
    for model, state in ((network, before), (frozen, frozen_before)):
        assert all(torch.equal(value, state[name]) for name, value in model.state_dict().items())
        assert all(parameter.grad is None for parameter in model.parameters())
    assert network.training
