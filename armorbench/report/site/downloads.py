"""A ranking as files: JSON, CSV, Markdown and LaTeX."""

import json
from collections.abc import Callable

from armorbench.markup import csv_text, latex_text, markdown_text
from armorbench.report.captions import number, place
from armorbench.runner.ranking import Board, Standing

_HEADER = ["Rank", "Defense", "Robust recall", "95% interval", "Clean recall", "Decoy rate", "Flags"]


def _record(standing: Standing) -> dict[str, object]:
    low, high = standing.interval or (None, None)
    return {
        "rank": standing.rank,
        "defense": standing.defense,
        "robust_recall": standing.robust_recall,
        "low": low,
        "high": high,
        "clean_recall": standing.clean_recall,
        "decoy_rate": standing.decoy_rate,
        **{name: standing.cost(name) for name in ("frame_milliseconds", "training_seconds")},
        "seeds": len(standing.trials),
        "tied_with": " ".join(standing.tied_with),
        "flags": " ".join(standing.flags),
        "unreliable": standing.unreliable,
    }


def _lines(board: Board, text: Callable[[str], str]) -> list[list[str]]:
    rows = [
        [
            place(each),
            each.defense,
            number(each.robust_recall),
            "-".join(map(number, each.interval or [None])),
            *map(number, (each.clean_recall, each.decoy_rate)),
            ", ".join(each.flags),
        ]
        for each in board.standings
    ]
    return [[*map(text, row)] for row in (_HEADER, *rows)]


def markdown(board: Board) -> str:
    header, *rows = _lines(board, markdown_text)
    return "".join(f"| {' | '.join(line)} |\n" for line in (header, ["---"] * len(header), *rows))


def latex(board: Board) -> str:
    header, *rows = (" & ".join(line) + r" \\" for line in _lines(board, latex_text))
    return "\n".join(
        [r"\begin{tabular}{llccccl}", r"\hline", header, r"\hline", *rows, r"\hline", r"\end{tabular}", ""]
    )


def downloads(board: Board) -> dict[str, str]:
    """By suffix."""
    records = [*map(_record, board.standings)]
    about = board.setup.model_dump(
        include={"site", "detector", "budget", "protocol", "split", "condition", "patch_area", "data"}
    )
    cells = [cell.model_dump() for each in board.standings for trial in each.trials for cell in trial.cells]
    whole = about | {"attacks": board.attacks, "ranking": records, "cells": cells}
    return {"json": json.dumps(whole, indent=1), "csv": csv_text(records), "md": markdown(board), "tex": latex(board)}
