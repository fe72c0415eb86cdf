"""Reading the committed results, and writing figures."""

import json
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

from armorbench import Results

BENCHMARKS = Path(__file__).parents[1]


@cache
def load(name: str) -> Results:
    return Results.load(BENCHMARKS / "results" / name)


def read(name: str) -> dict:
    return json.loads((BENCHMARKS / "results" / name).read_text(encoding="utf-8"))


def figures(*values: float | None) -> str:
    return " / ".join("-" if value is None else f"{value:.2f}" for value in values)


def scores(run: str, defense: str, attacks: Sequence[str], metric: str = "conf", setup: int = 0) -> str:
    return figures(*(getattr(load(run).cell(defense, attack, setup), metric) for attack in attacks))


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "".join(f"| {' | '.join(line)} |\n" for line in (header, ["---"] * len(header), *rows))
