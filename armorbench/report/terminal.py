"""Results as tables in the terminal."""

from collections.abc import Iterable

from rich import box
from rich.console import Console
from rich.table import Table

from armorbench.runner.results import Cell, Context, Results, Row, Setup

FLAGS = {
    "high-decoy-rate": "it reports patches on empty ground as cars, so its recall may be of the patch, not the car"
}
_ATTACK_WIDTH = 14  # columns of the terminal


def plain_console() -> Console:
    """A console that takes no text for markup."""
    return Console(markup=False, emoji=False, highlight=False)


def table(*headers: str) -> Table:
    return Table(*headers, box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=False, show_edge=False)


def site_title(context: Context) -> str:
    condition = "" if context.condition == "none" else f", {context.condition}"
    return f"{context.site}{' (synthetic)' if context.synthetic else ''}{condition}"


def number(value: float | None) -> str:
    return "-" if value is None else f"{value:.2f}"


def show(results: Results, console: Console | None = None) -> None:
    """Print each job's matrix and the summary of its rows."""
    console = console or plain_console()
    for setup in results.setups:
        rows = [row for row in results.rows if row.setup == setup.setup]
        matrix = [results.cells_of(row) for row in rows]
        console.print(f"\n{site_title(setup)} · {setup.detector}", style="bold")
        console.print(_conditions(setup, matrix[0][0].cars), style="dim", end="\n\n")
        fitting = max(1, (console.width - max(len(row.defense) for row in rows) - 10) // _ATTACK_WIDTH)
        for first in range(0, len(matrix[0]), fitting):
            console.print(_matrix([cells[first : first + fitting] for cells in matrix]), "")
        console.print(_summary(rows))
        for row in rows:
            for flag in row.flags:
                console.print(f"! {row.defense}: {FLAGS[flag]}.", style="yellow")


def _conditions(setup: Setup, cars: int) -> str:
    return (
        f"budget {setup.budget} · patch area {setup.patch_area:.2f} · {setup.train_frames} training frames · "
        f"{cars} cars in {setup.scored_frames} {setup.split} frames · seed {setup.seed} · {setup.device}"
    )


def _matrix(rows: list[list[Cell]]) -> Table:
    grid = table("defense", "", *(cell.attack for cell in rows[0]))
    for cells in rows:
        scores = (f"{cell.conf:.2f} ± {cell.conf_std:.2f}\n{cell.ap:.2f}\n{cell.recall:.2f}" for cell in cells)
        grid.add_row(cells[0].defense, "Conf\nAP\nrecall", *scores)
    return grid


def _summary(rows: Iterable[Row]) -> Table:
    grid = table(
        "defense", "robust\nrecall", "95%\ninterval", "worst\nattack", "clean\nrecall", "decoy\nrate", "threshold"
    )
    for row in sorted(rows, key=lambda row: -row.robust_recall):
        interval = "-".join(map(number, row.interval or [None]))
        scores = map(number, (row.clean_recall, row.decoy_rate, row.threshold))
        grid.add_row(
            row.defense + " !" * bool(row.flags), number(row.robust_recall), interval, row.worst_attack, *scores
        )
    return grid
