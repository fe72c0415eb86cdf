"""Plots of rankings."""

import io
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import cycle
from typing import TYPE_CHECKING

from armorbench.report.captions import site_title
from armorbench.runner.ranking import Board, Standing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SWEEPS = {"patch_area": "patch area (share of the car's box)", "train_frames": "labelled training frames"}
_MARKERS = "osD^vPX*<>ph"


def new_figure(width: float, height: float) -> "Figure":
    from matplotlib.figure import Figure  # slow to import, and most runs plot nothing

    return Figure((width, height), dpi=110, layout="constrained")


def png(figure: "Figure") -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format="png")
    return file.getvalue()


def _plain(name: str) -> str:
    """Matplotlib would take `$` for mathematics, and leave a name that starts with `_` out of a legend."""
    return " " + name.replace("$", r"\$")


def sweeps(boards: Sequence[Board]) -> Iterator[tuple[str, list[Board]]]:
    """Each setting in which, and in which alone, some of the boards differ; and those boards."""
    for setting in SWEEPS:
        groups: dict[object, dict[float, Board]] = defaultdict(dict)
        for board in boards:
            fixed = board.setup.model_dump(
                include={"budget", "protocol", "split", "condition", "scored_frames", *SWEEPS} - {setting}
            )
            subjects = [each["fingerprint"] for each in board.setup.plugins if each["kind"] in ("site", "detector")]
            groups[str((fixed, subjects, sorted(board.attacks)))][getattr(board.setup, setting)] = board
        yield from ((setting, [group[x] for x in sorted(group)]) for group in groups.values() if len(group) > 1)


def sweep(setting: str, boards: Sequence[Board]) -> "Figure":
    lines: dict[str, dict[float, Standing]] = defaultdict(dict)
    for board in boards:
        for standing in (each for each in board.standings if each.robust_recall is not None):
            lines[standing.defense][getattr(board.setup, setting)] = standing
    lines = {defense: points for defense, points in lines.items() if len(points) > 1}
    figure, first = new_figure(9, 3.8), boards[0].setup
    recall, decoys = figure.subplots(1, 2, sharey=True)
    for (defense, points), marker in zip(lines.items(), cycle(_MARKERS)):
        x, rows = list(points), points.values()
        (line,) = recall.plot(x, [row.robust_recall for row in rows], marker=marker, label=_plain(defense))
        low, high = zip(*(row.interval or (row.robust_recall,) * 2 for row in rows), strict=True)
        recall.fill_between(x, low, high, color=line.get_color(), alpha=0.15, linewidth=0)
        decoys.plot(x, [row.decoy_rate for row in rows], marker=marker)
    for axes, title in ((recall, "robust recall, with its 95% interval"), (decoys, "decoy rate (lower is better)")):
        axes.set(title=title, xlabel=SWEEPS[setting], ylim=(-0.03, 1.03))
        axes.set_xscale("log" if setting == "train_frames" else "linear")
        ticks = [getattr(board.setup, setting) for board in boards]
        axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
        axes.minorticks_off()
        axes.grid(alpha=0.25)
    figure.legend(loc="outside right center", frameon=False)
    figure.suptitle(_plain(f"{site_title(first)}, {first.detector}, budget {first.budget}"))
    return figure


def trade_off(board: Board, against: Callable[[Standing], float | None], label: str, log: bool = False) -> "Figure":
    """Robust recall against another figure of each row."""
    figure = new_figure(5.2, 4.6)
    axes = figure.subplots()
    for standing, marker in zip(board.standings, cycle(_MARKERS)):
        if (x := against(standing)) is not None and (y := standing.robust_recall) is not None:
            low, high = standing.interval or (y, y)
            errors = [[max(0, y - low)], [max(0, high - y)]]
            name = _plain(standing.defense) + " (unreliable)" * standing.unreliable
            axes.errorbar(x, y, errors, marker=marker, markersize=7, linewidth=0, elinewidth=0.8, label=name)
    axes.set(xlabel=label, ylabel="robust recall", ylim=(-0.03, 1.03), xscale="log" if log else "linear")
    if log:
        left, right = axes.get_xlim()
        axes.set_xlim(left / 1.6, right * 1.6)  # rows of one speed then stand together, and a labelled tick is in view
        axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_minor_formatter(lambda x, _: f"{x:g}" if f"{x:e}"[0] in "25" else "")
    axes.grid(alpha=0.25)
    figure.legend(loc="outside lower center", ncols=3, frameon=False, fontsize=9, columnspacing=0.5, handletextpad=0)
    return figure
