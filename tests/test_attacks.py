from itertools import combinations

import numpy as np
import pytest
import torch
from PIL import Image
from samples import offer, smoke

from armorbench import Attack, Bench, run, save

VARIANTS = ["on-da", "on-da-sgd", "on-da-raw", "on-da-prob", "on-da-mean", "on-da-rand"]


def patch(results, defense, attack):
    return results.evidence(results.cell(defense, attack)).patch


def crafted(job):
    bench = Bench(job)
    return {
        (row, attack): cell.patch.key
        for row, tasks in bench.plans[0].rows.items()
        for attack, cell in tasks.cells.items()
    }


def test_each_stress_variant_is_a_different_computation():
    results = run(smoke(defenses="armor", attacks=VARIANTS))
    for first, second in combinations(VARIANTS, 2):
        assert patch(results, "armor", first).curve != patch(results, "armor", second).curve, (first, second)
    starts = {name: patch(results, "armor", name).curve[0] for name in VARIANTS}
    assert len(set(map(tuple, starts.values()))) == 2
    assert starts["on-da-rand"] != starts["on-da"]


def test_hybrid_images_matter_only_to_a_defense_that_masks():
    results = run(smoke(defenses="fine-tune", attacks="on-da,on-da-raw"))
    assert patch(results, "fine-tune", "on-da").curve == patch(results, "fine-tune", "on-da-raw").curve


def test_on_the_undefended_detector_on_da_is_on_t_and_beats_noise():
    results = run(smoke(defenses="none", attacks="random,on-t,on-da"))
    assert torch.equal(patch(results, "none", "on-da").pixels, patch(results, "none", "on-t").pixels)
    assert results.cell("none", "on-t").conf < results.cell("none", "random").conf - 0.2


def test_wrappers_face_fine_tunes_patch_and_changed_networks_their_own():
    keys = crafted(smoke(defenses="fine-tune,pad,lgs,fnc,armor,armor+lgs", attacks="on-t,on-da"))
    assert len({key for (_, attack), key in keys.items() if attack == "on-t"}) == 1
    assert keys["pad", "on-da"] == keys["lgs", "on-da"] == keys["fine-tune", "on-da"]
    assert keys["armor+lgs", "on-da"] == keys["armor", "on-da"]
    assert len({keys[row, "on-da"] for row in ("fine-tune", "fnc", "armor")}) == 3


def test_a_patch_transfers_from_another_detector():
    own = run(smoke(defenses="none", attacks="on-t"))
    moved = run(
        smoke(detector="yolo11n", defenses="none", attacks="on-t", options={"on-t": {"detector": "yolov3-r18"}})
    )
    assert torch.equal(patch(moved, "none", "on-t").pixels, patch(own, "none", "on-t").pixels)
    assert moved.cell("none", "on-t").conf != own.cell("none", "on-t").conf


@pytest.mark.parametrize(("attack", "placement"), [("on-t", "on"), ("off-t", "off")])
def test_a_saved_patch_scores_exactly_as_it_did(tmp_path, attack, placement):
    first = run(smoke(defenses="none", attacks=attack))
    save(first, tmp_path)
    options = {"file": {"path": tmp_path / first.cell("none", attack).patch, "placement": placement}}
    again = run(smoke(defenses="none", attacks="file", options=options))
    assert again.cell("none", "file").conf == first.cell("none", attack).conf


def test_any_image_becomes_a_patch_with_its_long_side_along_the_car(tmp_path):
    portrait = np.zeros((900, 600, 3), np.uint8)
    portrait[:450] = 255
    Image.fromarray(portrait).save(tmp_path / "mine.png")
    pixels = patch(
        run(smoke(defenses="none", attacks="file", options={"file": {"path": tmp_path / "mine.png"}})), "none", "file"
    ).pixels
    assert pixels.shape[2] / pixels.shape[1] == 5 / 4
    assert (pixels[..., :10].min(), pixels[..., -10:].max()) == (1, 0)


def test_an_attack_is_given_training_frames_only(registry):
    seen = []

    class Spy(Attack):
        def craft(self, attacker):
            seen.extend(attacker.frames.scenes)

    run(smoke(defenses="none", attacks="spy"), registry=offer(registry, "attack", "spy", Spy))
    assert {scene.split("-")[0] for scene in seen} == {"train"}
