"""Sorting results into the site's pages: one for each set of conditions."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import mean

from armorbench.protocol import BUDGETS
from armorbench.report.terminal import site_title
from armorbench.runner.ranking import Board, Trial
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
                    named += [(f"submitted {cell.attack} {number}", challenge, cell) for cell in challenge.cells[1:]]
                for attack, source, cell in named:
                    row.setdefault(attack, {}).setdefault(cell.seed, (source, cell))
                section.failed.update((standing.defense, attack) for attack in trial.attacks if attack not in row)
    return list(found.values())
