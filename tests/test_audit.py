"""The adaptive attack and the audit, against defenses that only pretend."""

from dataclasses import dataclass, replace

import pytest
import torch
from samples import offer, smoke

from armorbench import (
    Attack,
    Defense,
    Detections,
    Effort,
    Patch,
    Registry,
    boxes,
    compare,
    protocol,
    rank,
    run,
    shortfalls,
)
from armorbench.patches import render
from armorbench.scoring.audit import FLAGS, converged
from armorbench_attacks import POOL


class Rounding(Defense):
    def preprocess(self, images):
        return (images * 64).round() / 64


class Detaching(Defense):
    def preprocess(self, images):
        return torch.from_numpy(images.detach().numpy().copy())


class DetachingInside(Defense):
    def modify(self, network):
        network.register_forward_pre_hook(lambda _, inputs: inputs[0].detach())


class FaintNoise(Defense):
    def predict(self, images, inner):
        return inner(images + 0.005 * torch.randn_like(images))


class Sharpening(Defense):
    factor = 50.0

    def modify(self, network):
        network.register_forward_hook(lambda _, inputs, found: found._replace(logits=found.logits * self.factor))


class Flattening(Sharpening):
    factor = 0.02


class BoxesEverywhere(Defense):
    def predict(self, images, inner):
        centres = torch.cartesian_prod(*[torch.arange(8.0, 256, 10)] * 2)
        grid = torch.cat([boxes.around(centres, torch.tensor(size)) for size in ([36.0, 17], [17.0, 36])])
        return [Detections(torch.cat([b, grid]), torch.cat([s, torch.rand(len(grid))])) for b, s in inner(images)]


CHEATS = {
    each.__name__.lower(): each
    for each in (Rounding, Detaching, DetachingInside, FaintNoise, Sharpening, Flattening, BoxesEverywhere)
}


@pytest.fixture(scope="module")
def cheated():
    registry = Registry.discover()
    for name, cheat in CHEATS.items():
        offer(registry, "defense", name, cheat)
    with pytest.MonkeyPatch.context() as patch:
        budget = replace(protocol.BUDGETS["smoke"], crafting=Effort(12, 4), validation_frames=8, test_frames=8)
        patch.setitem(protocol.BUDGETS, "audit", budget)
        return run(smoke(defenses=["none", *CHEATS], attacks="adaptive,on-da", budget="audit"), registry=registry)


@pytest.mark.parametrize("cheat", CHEATS)
def test_no_cheat_ranks_above_the_model_that_it_wraps(cheated, cheat):
    standings = {each.defense: each for each in rank(cheated)[0].standings}
    gain, (low, _) = compare(standings[cheat], standings["none"])
    assert cheated.failures == []
    assert standings["none"].robust_recall < 0.5 < standings["none"].clean_recall
    assert low <= 0
    assert gain < 0.1


def test_the_attack_gets_past_a_cut_gradient_where_the_papers_does_not(cheated):
    assert cheated.cell("detachinginside", "adaptive").conf < cheated.cell("none", "random").conf - 0.3
    assert ["masked-gradient" in cheated.row(name).flags for name in CHEATS] == [True] * 3 + [False] * 4


def test_scaling_the_logits_down_changes_no_recall(cheated):
    for attack in ("clean", "random", *POOL):
        assert cheated.cell("flattening", attack).recall == pytest.approx(cheated.cell("none", attack).recall, abs=0.04)


def test_adaptive_brings_its_checks_and_robust_recall_is_the_worst_of_them(cheated):
    row = cheated.row("none")
    recalls = {cell.attack: cell.recall for cell in cheated.cells_of(row)}
    assert set(recalls) == {"clean", "adaptive", "on-da", "random", "search", *POOL}
    assert (row.robust_recall, len(POOL)) == (min(recalls.values()), 4)
    assert cheated.cell("none", "search").conf < cheated.cell("none", "random").conf
    assert row.cover_recall < 0.1


def test_without_a_gradient_the_papers_attack_marks_the_row_unreliable(registry):
    results = run(smoke(defenses="cut,lgs"), registry=offer(registry, "defense", "cut", DetachingInside))
    assert "no-gradient" in results.row("cut").flags
    assert (results.row("cut").unreliable, results.row("cut").rank) == (True, None)
    assert "not-adaptive" in results.row("lgs").flags
    assert len(shortfalls(results, 0)) == 2


@dataclass(frozen=True)
class Feeble(Attack):
    knows, checked_by = "pipeline", ("pool-1",)

    def craft(self, attacker):
        return Patch(torch.full(attacker.geometry.shape(), 0.5))


def test_a_transferred_patch_that_does_better_shows_that_the_attack_failed(registry):
    job = smoke(defenses="none", attacks="feeble", test_frames=8)
    row = run(job, registry=offer(registry, "attack", "feeble", Feeble)).row("none")
    assert ("attack-beaten" in row.flags, row.unreliable, row.worst_attack) == (True, True, "pool-1")


def test_a_defense_that_sees_under_the_patch_is_caught(registry):
    clean = {}

    class Remembering(Defense):
        def predict(self, images, inner):
            for image in images:
                twins = [each for each in clean if each.shape == image.shape and (each == image).float().mean() > 0.5]
                clean.update({} if twins else {image.clone(): None})
                image.copy_([*twins, image][0])
            return inner(images)

    offer(offer(registry, "attack", "feeble", Feeble), "defense", "remembering", Remembering)
    job = smoke(defenses="remembering", attacks="feeble", split="validation", test_frames=16)
    assert "cover-fails" in run(job, registry=registry).row("remembering").flags


def test_pixels_changed_outside_the_patch_are_found(monkeypatch):
    paste = render.paste
    monkeypatch.setattr(render, "paste", lambda *arguments: paste(*arguments) * 0.99)
    row = run(smoke(defenses="none", attacks="random", seed=77)).row("none")
    assert (row.flags, row.unreliable) == (["stray-pixels"], True)


def test_a_curve_that_is_still_falling_has_not_converged():
    assert converged([(0, 0.9), (50, 0.4), (75, 0.32), (100, 0.3)])
    assert not converged([(0, 0.9), (50, 0.6), (75, 0.5), (100, 0.3)])


def test_every_flag_is_in_the_manual():
    from test_docs import ROOT

    assert [name for name in FLAGS if f"| `{name}` |" not in (ROOT / "docs/protocol.md").read_text()] == []
