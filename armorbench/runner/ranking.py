"""Ranking rows: only those that can be compared, with their seeds combined, and with ties."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import mean

from armorbench.runner.results import Cell, Results, Row, Setup
from armorbench.scoring.audit import FLAGS
from armorbench.scoring.intervals import Interval, Scenes, over_seeds, paired_difference


@dataclass(frozen=True)
class Trial:
    """One row with one seed."""

    results: Results
    row: Row

    @property
    def setup(self) -> Setup:
        return self.results.setups[self.row.setup]

    @property
    def cells(self) -> dict[str, Cell]:
        return {cell.attack: cell for cell in self.results.cells_of(self.row)}


@dataclass(frozen=True)
class Standing:
    """One defense, as the mean of its seeds."""

    defense: str
    trials: list[Trial]
    robust_recall: float | None
    interval: Interval | None
    clean_recall: float
    decoy_rate: float | None
    flags: list[str]
    rank: int | None = None  # one more than the number of rows that are better beyond noise
    tied_with: Sequence[str] = ()
    best: bool = False

    @property
    def unreliable(self) -> bool:
        return any(FLAGS[flag].unreliable for flag in self.flags if flag in FLAGS)

    def scenes(self) -> list[Scenes]:
        return [trial.cells[trial.row.worst_attack].scenes for trial in self.trials if trial.row.worst_attack]


@dataclass(frozen=True)
class Board:
    """Rows that met the same frames, detector, protocol, budget and attacks."""

    setup: Setup  # of the first row
    attacks: list[str]
    standings: list[Standing]


def rank(*results: Results) -> list[Board]:
    """A board for each set of conditions. Of two rows with the same name and seed, the later counts."""
    groups: dict[object, dict[str, dict[int, Trial]]] = defaultdict(lambda: defaultdict(dict))
    for trial in (Trial(each, row) for each in results for row in each.rows):
        groups[_conditions(trial)][trial.row.defense][trial.row.seed] = trial
    boards = []
    for rows in groups.values():
        standings = [_combined(name, [*trials.values()]) for name, trials in rows.items()]
        first = standings[0].trials[0]
        boards.append(Board(first.setup, first.results.attacks_of(first.row), _ranked(standings)))
    return boards


def _conditions(trial: Trial) -> object:
    setup = trial.setup
    detector = next(plugin for plugin in setup.plugins if plugin["kind"] == "detector")
    context = setup.model_dump(include={"site", "detector", "budget", "protocol", "split", "condition", "patch_area"})
    return *context.values(), setup.data, str(detector.get("files")), frozenset(trial.results.attacks_of(trial.row))


def _combined(defense: str, trials: list[Trial]) -> Standing:
    rows = [trial.row for trial in trials]
    recalls = [row.robust_recall for row in rows if row.robust_recall is not None]
    intervals, decoys = [row.interval for row in rows if row.interval], [row.decoy_rate for row in rows]
    return Standing(
        defense=defense,
        trials=trials,
        robust_recall=mean(recalls) if len(recalls) == len(rows) else None,
        interval=over_seeds(recalls, intervals) if len(intervals) == len(rows) else None,
        clean_recall=mean(row.clean_recall for row in rows),
        decoy_rate=mean(known) if (known := [rate for rate in decoys if rate is not None]) else None,
        flags=list(dict.fromkeys(flag for row in rows for flag in row.flags)),
    )


def compare(first: Standing, second: Standing) -> tuple[float, Interval | None]:
    """How much higher the first's robust recall is, with the 95% interval of that difference, paired by scene."""
    return paired_difference(first.scenes(), second.scenes())


def _ranked(standings: Sequence[Standing]) -> list[Standing]:
    ordered = sorted(standings, key=lambda each: (each.unreliable, -(each.robust_recall or 0)))
    field = [each for each in ordered if each.interval and not each.unreliable]  # one scene ranks nothing

    def beats(first: Standing, second: Standing) -> bool:
        _, interval = compare(first, second)
        return bool(interval and interval[0] > 0)

    worthy = [each for each in field if not any(FLAGS[flag].never_best for flag in each.flags if flag in FLAGS)]
    ranked = {
        each.defense: replace(
            each,
            rank=1 + sum(beats(other, each) for other in field),
            tied_with=[
                other.defense
                for other in field
                if other is not each and not beats(other, each) and not beats(each, other)
            ],
            best=any(each is other for other in worthy) and not any(beats(other, each) for other in worthy),
        )
        for each in field
    }
    return [ranked.get(each.defense, each) for each in ordered]


def shortfalls(results: Results, least: float) -> list[str]:
    """Why the rows that were asked for do not show a robust recall of at least `least`. Empty if they do."""
    reasons = []
    for standing in (standing for board in rank(results) for standing in board.standings):
        trial = standing.trials[0]
        if standing.defense == "none" and "none" not in trial.setup.job.get("defenses", ()):
            continue  # only the baseline that every run adds
        if doubts := [flag for flag in standing.flags if FLAGS[flag].unreliable or FLAGS[flag].never_best]:
            reasons.append(f"'{standing.defense}' is flagged {', '.join(doubts)}, so its recall cannot pass the gate.")
        elif (standing.robust_recall or 0) < least:
            reasons.append(
                f"'{standing.defense}' has a robust recall of {standing.robust_recall:.3f}, under {least:g}."
            )
    return reasons
