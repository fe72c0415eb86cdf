"""Results as tables in the terminal."""

import sys
from collections import defaultdict
from collections.abc import Mapping

from rich import box
from rich.console import Console
from rich.table import Table

from armorbench.report.captions import number, place, site_title
from armorbench.runner.ranking import Board, rank
from armorbench.runner.results import Cell, Results, Setup
from armorbench.scoring.audit import FLAGS

_ATTACK_WIDTH = 14  # columns of the terminal


def plain_console() -> Console:
    """A console that takes no text for markup."""
    return Console(markup=False, emoji=False, highlight=False)


def table(*headers: str) -> Table:
    return Table(*headers, box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=False, show_edge=False)


def show(results: Results, console: Console | None = None) -> None:
    """Print each job's matrix. Each ranking follows the last of its seeds."""
    console, boards = console or plain_console(), rank(results)
    for setup in results.setups:
        _show_matrix(results, setup, console)
        for board in boards:
            if setup.setup == max(trial.row.setup for standing in board.standings for trial in standing.trials):
                _show_board(board, console)
    failed = defaultdict(list)
    for failure in results.failures:
        failed[failure.error].append(f"{failure.defense} x {failure.attack}")
    for error, cells in failed.items():
        console.print(f"Failed: {', '.join(dict.fromkeys(cells))}. {error}", style="red")


def _show_matrix(results: Results, setup: Setup, console: Console) -> None:
    cells = {(cell.defense, cell.attack): cell for cell in results.cells if cell.setup == setup.setup}
    pairs = [*cells, *((each.defense, each.attack) for each in results.failures if each.setup == setup.setup)]
    defenses, attacks = ([*dict.fromkeys(names)] for names in zip(*pairs, strict=True))
    console.print(f"\n{site_title(setup)} · {setup.detector}", style="bold")
    console.print(_conditions(setup, max((cell.cars for cell in cells.values()), default=0)), style="dim", end="\n\n")
    fitting = max(1, (console.width - max(map(len, defenses)) - 10) // _ATTACK_WIDTH)
    for first in range(0, len(attacks), fitting):
        grid = table("defense", "", *(some := attacks[first : first + fitting]))
        for defense in defenses:
            grid.add_row(defense, "Conf\nAP\nrecall", *(_scores(cells.get((defense, attack))) for attack in some))
        console.print(grid, "")


def _conditions(setup: Setup, cars: int) -> str:
    return (
        f"budget {setup.budget} · patch area {setup.patch_area:.2f} · {setup.train_frames} training frames · "
        f"{cars} cars in {setup.scored_frames} {setup.split} frames · seed {setup.seed} · {setup.device}"
    )


def _scores(cell: Cell | None) -> str:
    return f"{cell.conf:.2f} ± {cell.conf_std:.2f}\n{cell.ap:.2f}\n{cell.recall:.2f}" if cell else "failed"


def _show_board(board: Board, console: Console) -> None:
    if (seeds := max(len(each.trials) for each in board.standings)) > 1:
        console.print(f"Mean of {seeds} seeds", style="bold")
    grid = table(
        "rank",
        "defense",
        "robust\nrecall",
        "95%\ninterval",
        "worst\nattack",
        "clean\nrecall",
        "decoy\nrate",
        "threshold",
    )
    for each in board.standings:
        rows = [trial.row for trial in each.trials]
        grid.add_row(
            place(each),
            each.defense + " !" * bool(each.flags),
            "failed" if each.robust_recall is None else number(each.robust_recall),
            "-".join(map(number, each.interval or [None])),
            ", ".join(dict.fromkeys(trial.worst.attack if trial.worst else "-" for trial in each.trials)),
            *map(number, (each.clean_recall, each.decoy_rate)),
            ", ".join(f"{row.threshold:.2g}" for row in rows),
        )
    # Never squeezed: two names that are cut short could read the same.
    grid.width = console.measure(grid, options=console.options.update_width(sys.maxsize)).maximum
    console.print(grid, crop=False)
    for index, each in enumerate(board.standings):
        if lower := [other.defense for other in board.standings[index:] if other.defense in each.tied_with]:
            console.print(f"{each.defense} is not told apart from {', '.join(lower)}.", style="dim")
    for each in board.standings:
        for name in (name for name in each.flags if name in FLAGS):
            console.print(f"! {each.defense}, {name}: {FLAGS[name].meaning} {FLAGS[name].advice}", style="yellow")
        if counts := each.trials[0].row.other_classes:
            console.print(f"{each.defense} keeps of the checkpoint's other detections: {_kept_classes(counts)}")


def _kept_classes(counts: Mapping[str, tuple[int, int]]) -> str:
    seen = [f"{name} {kept} of {total}" for name, (kept, total) in counts.items() if total]
    unseen = len(counts) - len(seen)
    return "; ".join(seen + [f"{unseen} class(es) that these frames do not show are unchecked"] * bool(unseen)) + "."
