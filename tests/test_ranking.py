import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.console import Console
from samples import SMOKE, smoke

from armorbench import rank, run, show
from armorbench.scoring.intervals import over_seeds, paired_difference, scene_interval


@pytest.fixture(scope="module")
def template():
    return run(smoke(defenses="none", attacks="random"))


def results_with(template, found, flags=(), seed=0, **setup):
    """Results whose rows find this many of 100 cars in each scene."""
    cells, rows = [], []
    for defense, counts in found.items():
        scenes = {str(scene): (count, 100) for scene, count in enumerate(counts)}
        share, common = (
            sum(counts) / 100 / len(counts),
            {"defense": defense, "seed": seed, "interval": scene_interval(scenes.values())},
        )
        cells += [cell.model_copy(update=common | {"scenes": scenes, "recall": share}) for cell in template.cells]
        rows.append(
            template.rows[0].model_copy(update=common | {"robust_recall": share, "flags": dict(flags).get(defense, [])})
        )
    return template.model_copy(
        update={"cells": cells, "rows": rows, "setups": [template.setups[0].model_copy(update=setup)]}
    )


HARD = np.array([30, 90, 55, 70, 85, 40, 60, 75])
WOBBLE = np.array([3, -3, 2, -2, 4, -3, 1, 0])


def test_pairing_tells_apart_rows_whose_intervals_overlap_and_ties_the_rest(template):
    (board,) = rank(results_with(template, {"low": HARD - 8, "high": HARD, "twin": HARD + WOBBLE}))
    twin, high, low = board.standings
    assert low.interval[1] > high.interval[0]
    assert [(each.rank, each.tied_with, each.best) for each in board.standings] == [
        (1, ["high"], True),
        (1, ["twin"], True),
        (3, [], False),
    ]
    assert twin.defense == "twin"


def test_an_unreliable_row_has_no_rank_and_a_credulous_one_is_never_best(template):
    flags = {"masked": ["attack-beaten"], "credulous": ["high-decoy-rate"]}
    (board,) = rank(results_with(template, {"masked": HARD + 10, "credulous": HARD, "plain": HARD - 10}, flags))
    assert [(each.defense, each.rank, each.best) for each in board.standings] == [
        ("credulous", 1, False),
        ("plain", 2, True),
        ("masked", None, False),
    ]


def test_seeds_that_disagree_turn_a_win_into_a_tie(template):
    seeds = [results_with(template, {"a": HARD + luck, "b": HARD}, seed=seed) for seed, luck in enumerate((9, -4, 7))]
    assert [each.rank for each in rank(seeds[0])[0].standings] == [1, 2]
    first, second = rank(*seeds)[0].standings
    assert (first.rank, second.rank, len(first.trials)) == (1, 1, 3)
    assert first.robust_recall == pytest.approx(HARD.mean() / 100 + 0.04)


@pytest.mark.parametrize("other", [{"protocol": 1}, {"budget": "quick"}, {"data": "other"}, {"patch_area": 0.2}])
def test_other_conditions_are_never_ranked_together(template, other):
    assert len(rank(results_with(template, {"a": HARD}), results_with(template, {"b": HARD}, **other))) == 2


def test_a_narrow_terminal_cuts_no_name_in_the_ranking(template):
    console = Console(width=60, record=True)
    show(results_with(template, {"a-long-name-1": HARD, "a-long-name-2": HARD - 9}), console)
    ranking = console.export_text().partition("rank")[2]
    assert ("a-long-name-2" in ranking, "threshold" in ranking, "…" in ranking) == (True, True, False)


def test_one_scene_ranks_nothing(template):
    assert [each.rank for each in rank(results_with(template, {"a": [90], "b": [10]}))[0].standings] == [None, None]


@pytest.mark.parametrize("seeds", [1, 3])
def test_equal_rows_are_told_apart_in_at_most_one_comparison_of_twenty(seeds):
    draws, wrong = np.random.default_rng(0), 0
    for _ in range(600):
        cars, ease = draws.integers(20, 150, 8), draws.normal(1.5, 1, 8)
        rows = []
        for quirk in draws.normal(0, 0.4, (2, 8)):
            chances = 1 / (1 + np.exp(-ease - quirk - draws.normal(0, 0.3 * (seeds > 1), (seeds, 1))))
            rows.append([dict(enumerate(zip(draws.binomial(cars, each), cars, strict=True))) for each in chances])
        low, high = paired_difference(*rows)[1]
        wrong += not low <= 0 <= high
    assert 3 < wrong <= 0.06 * 600


@given(st.lists(st.floats(0.1, 0.9), min_size=1, max_size=5))
def test_more_seeds_never_narrow_the_scenes_interval(shares):
    low, high = over_seeds(shares, [(share - 0.1, share + 0.05) for share in shares])
    assert 0 <= low <= np.mean(shares) - 0.1 + 1e-9
    assert np.mean(shares) + 0.05 - 1e-9 <= high <= 1


def test_several_seeds_and_a_gate_on_the_command_line(cli):
    command = ("run", *SMOKE, "--defense", "fine-tune", "--attack", "random", "--seed", "0,1", "--fail-under")
    status, out, _ = cli(*command, "0.5")
    assert (status, "Mean of 2 seeds" in out) == (0, True)
    status, _, err = cli(*command[:-5], "--attack", "on-t", "--fail-under", "0.99")
    assert (status, "'fine-tune' has a robust recall of" in err, "'none'" in err) == (3, True, False)


def test_an_erratic_row_that_nothing_beats_does_not_pass_a_higher_one(template):
    (board,) = rank(results_with(template, {"high": HARD, "steady": HARD - 5, "erratic": HARD - 6 + 6 * WOBBLE - 2}))
    assert [(each.defense, each.rank) for each in board.standings] == [("high", 1), ("steady", 2), ("erratic", 2)]
    assert "high" in board.standings[2].tied_with
