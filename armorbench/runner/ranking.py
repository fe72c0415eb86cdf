"""Ranking rows: only those that can be compared, with their seeds combined, and with ties."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from statistics import mean

from armorbench.runner.results import Cell, Results, Row, Setup
from armorbench.scoring.audit import FLAGS
from armorbench.scoring.intervals import Interval, Scenes, lowest, over_seeds, paired_difference


@dataclass(frozen=True)
class Trial:
    """One row with one seed."""

    results: Results
    row: Row
    challenges: Sequence["Trial"] = ()  # runs of the same row under someone's own patch

    @property
    def setup(self) -> Setup:
        return self.results.setups[self.row.setup]

    @property
    def cells(self) -> list[Cell]:
        return self.results.cells_of(self.row)

    @property
    def worst(self) -> Cell | None:
        cells = (cell for trial in (self, *self.challenges) for cell in trial.cells)
        return min(cells, key=lambda cell: cell.recall) if self.row.worst_attack else None

    @property
    def interval(self) -> Interval | None:
        return lowest([trial.row.interval for trial in (self, *self.challenges)])

    @property
    def attacks(self) -> list[str]:
        return self.results.attacks_of(self.row)

    @property
    def placements(self) -> set[str]:
        return {cell.placement for cell in self.cells if cell.placement}

    @property
    def is_challenge(self) -> bool:
        files = {each["name"] for each in self.setup.plugins if "file" in (each["name"], each.get("of"))}
        return {"clean"} < set(self.attacks) <= {"clean", *files}

    def counts_against(self, other: "Trial") -> bool:
        """For two runs of one row. A patch on the roof says nothing about a score under strips on the ground."""
        return self.is_challenge and not other.is_challenge and self.placements <= other.placements

    def conditions(self) -> tuple[object, ...]:
        """Scores can be compared where this is the same."""
        detector = next(plugin for plugin in self.setup.plugins if plugin["kind"] == "detector")
        context = self.setup.model_dump(
            include={"site", "detector", "budget", "protocol", "split", "condition", "patch_area"}
        )
        return *context.values(), self.setup.data, str(detector.get("files"))

    def identity(self) -> str:
        """Tells apart rows that share a name, but not their options."""
        return str(
            [
                each["options"]
                for each in self.setup.plugins
                if each["kind"] == "defense" and each["name"] in self.row.chain
            ]
        )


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
    rank: int | None = None  # one more than the rows that are better beyond noise, and never ahead of a higher row
    tied_with: Sequence[str] = ()
    best: bool = False

    @property
    def unreliable(self) -> bool:
        return any(FLAGS[flag].unreliable for flag in self.flags if flag in FLAGS)

    def cost(self, name: str) -> float | None:
        """`frame_milliseconds` or `training_seconds`, if the results record it."""
        costs = [trial.setup.costs.get(trial.row.defense) for trial in self.trials]
        return mean(getattr(each, name) for each in costs) if all(costs) else None

    def scenes(self) -> list[Scenes]:
        return [trial.worst.scenes for trial in self.trials if trial.worst]


@dataclass(frozen=True)
class Board:
    """Rows that met the same frames, detector, protocol, budget and attacks."""

    setup: Setup  # of the first row
    attacks: list[str]
    standings: list[Standing]


def rank(*results: Results) -> list[Board]:
    """A board for each set of conditions and attacks. Of two runs of one row with one seed, the worse counts."""
    trials = [Trial(each, row) for each in results for row in each.rows]

    def same(trial: Trial) -> object:
        return trial.conditions(), trial.row.defense, trial.identity(), trial.row.seed

    runs = defaultdict(list)
    for trial in trials:
        runs[same(trial)].append(trial)
    groups: dict[object, dict[tuple[str, str], dict[int, Trial]]] = defaultdict(lambda: defaultdict(dict))
    for trial in trials:
        if any(trial.counts_against(other) for other in runs[same(trial)]):
            continue
        trial = replace(trial, challenges=[other for other in runs[same(trial)] if other.counts_against(trial)])
        seeds = groups[trial.conditions(), frozenset(trial.attacks)][trial.row.defense, trial.identity()]
        seeds[trial.row.seed] = min(
            seeds.get(trial.row.seed, trial), trial, key=lambda each: each.worst.recall if each.worst else 2
        )
    boards = []
    for rows in groups.values():
        standings, uses = [], Counter[str]()
        for (name, _), seeds in rows.items():
            uses[name] += 1
            standings.append(_combined(name + f" ({uses[name]})" * (uses[name] > 1), [*seeds.values()]))
        first = standings[0].trials[0]
        boards.append(Board(first.setup, first.attacks, _ranked(standings)))
    return boards


def _combined(defense: str, trials: list[Trial]) -> Standing:
    rows, recalls = [trial.row for trial in trials], [trial.worst.recall for trial in trials if trial.worst]
    intervals, decoys = [trial.interval for trial in trials if trial.interval], [row.decoy_rate for row in rows]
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
    places = accumulate((1 + sum(beats(other, each) for other in field) for each in field), max)
    ranked = {
        each.defense: replace(
            each,
            rank=place,
            tied_with=[
                other.defense
                for other in field
                if other is not each and not beats(other, each) and not beats(each, other)
            ],
            best=any(each is other for other in worthy) and not any(beats(other, each) for other in worthy),
        )
        for each, place in zip(field, places, strict=True)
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
