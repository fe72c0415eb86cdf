"""Sorting results into the site's pages: one for each set of conditions."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import mean

from armorbench.protocol import BUDGETS
from armorbench.report.captions import site_title
from armorbench.runner.ranking import Board, Standing, Trial
from armorbench.runner.results import Cell, Setup


@dataclass(frozen=True)
class Section:
    """Boards that differ only in their attacks, so that they share one matrix."""

    boards: list[Board]
    cells: dict[str, dict[str, dict[int, tuple[Trial, Cell]]]]  # by defense, attack and seed
    failed: set[tuple[str, str]]

    @property
    def setup(self) -> Setup:
        return self.boards[0].setup

    @property
    def title(self) -> str:
        return f"{site_title(self.setup)} · {self.setup.detector}"

    @property
    def about(self) -> str:
        setup = self.setup
        return (
            f"budget {setup.budget} · patch area {setup.patch_area:.2f} · {setup.train_frames} training frames · "
            f"{setup.scored_frames} {setup.split} frames · protocol {setup.protocol}"
        )

    @property
    def attacks(self) -> list[str]:
        names = [
            *(name for board in self.boards for name in board.attacks),
            *(name for row in self.cells.values() for name in row),
        ]
        return list(dict.fromkeys(names))

    @property
    def leaderboard(self) -> list[str]:
        """The defenses in the page's first table."""
        return [each.defense for each in (*self.boards[0].standings, *(row for row, _ in self.partly_run()))]

    @property
    def defenses(self) -> list[str]:
        return list(dict.fromkeys([*self.leaderboard, *self.cells]))

    def partly_run(self) -> list[tuple[Standing, list[str]]]:
        """Rows that met most of the first board's attacks and no others, each with those that it did not meet."""
        first, *others = self.boards
        ranked, found = {each.defense for each in first.standings}, dict[str, tuple[Standing, list[str]]]()
        for board in sorted(others, key=lambda board: -len(board.attacks)):
            missing = [name for name in first.attacks if name not in board.attacks]
            if {*board.attacks} < {*first.attacks} and len(missing) < len(board.attacks) - 1:
                for standing in (each for each in board.standings if each.defense not in ranked):
                    found.setdefault(standing.defense, (standing, missing))
        return list(found.values())

    def beside_the_car(self) -> Board | None:
        """The board of another threat than the first's: only strips on the ground."""
        return next((each for each in self.boards[1:] if each.standings[0].trials[0].placements == {"off"}), None)

    def score(self, defense: str, attack: str, metric: str) -> float | None:
        seeds = self.cells[defense].get(attack, {})
        return mean(getattr(cell, metric) for _, cell in seeds.values()) if seeds else None


def _weight(board: Board) -> tuple[object, ...]:
    """The most telling board comes first."""
    setup, effort = board.setup, [*BUDGETS].index(board.setup.budget) if board.setup.budget in BUDGETS else 0
    plain = not setup.synthetic, setup.split == "test", "adaptive" in board.attacks
    return setup.protocol, *plain, effort, len(board.standings), len(board.attacks)


def sections(boards: Sequence[Board]) -> list[Section]:
    found: dict[object, Section] = {}
    for board in sorted(boards, key=_weight, reverse=True):
        section = found.setdefault(board.standings[0].trials[0].conditions(), Section([], defaultdict(dict), set()))
        section.boards.append(board)
        for standing in board.standings:
            for trial in standing.trials:
                row = section.cells[standing.defense]
                named = [(cell.attack, trial, cell) for cell in trial.cells]
                for number, challenge in enumerate(trial.challenges, 1):
                    named += [
                        (f"submitted {cell.attack} {number} ({cell.placement})", challenge, cell)
                        for cell in challenge.cells[1:]
                    ]
                for attack, source, cell in named:
                    row.setdefault(attack, {}).setdefault(cell.seed, (source, cell))
                section.failed.update((standing.defense, attack) for attack in trial.attacks if attack not in row)
    return list(found.values())


def leading(found: Sequence[Section]) -> list[Section]:
    """The first section of each site and detector."""
    first: dict[tuple[str, str], Section] = {}
    for section in found:
        first.setdefault((section.setup.site, section.setup.detector), section)
    return list(first.values())
