"""Plots, as PNG."""

import io
from collections import defaultdict
from collections.abc import Iterator
from itertools import cycle
from typing import TYPE_CHECKING

from armorbench.report.terminal import site_title
from armorbench.runner.results import Results, Row

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SWEEPS = {"patch_area": "patch area (share of the car's box)", "train_frames": "labelled training frames"}
_SUBJECTS = ("site", "detector")
_MARKERS = "osD^vPX*"


def new_figure(width: float, height: float) -> "Figure":
    from matplotlib.figure import Figure  # slow to import, and most runs plot nothing

    return Figure((width, height), dpi=110, layout="constrained")


def png(figure: "Figure") -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format="png")
    return file.getvalue()


def sweep_plots(results: Results) -> Iterator[tuple[str, bytes]]:
    """A file name and a plot for each setting in which, and in which alone, the results' jobs differ."""
    fixed = {
        (s.budget, s.split, s.condition, s.seed, *(p["fingerprint"] for p in s.plugins if p["kind"] in _SUBJECTS))
        for s in results.setups
    }
    varied = [name for name in _SWEEPS if len({getattr(setup, name) for setup in results.setups}) > 1]
    if len(fixed) == 1 and len(varied) == 1:
        yield f"{varied[0].replace('_', '-')}.png", _sweep(results, varied[0])


def _sweep(results: Results, setting: str) -> bytes:
    lines: dict[str, list[Row]] = defaultdict(list)
    for row in sorted(results.rows, key=lambda row: getattr(row, setting)):
        if row.robust_recall is not None:
            lines[row.defense].append(row)
    figure, first = new_figure(9, 3.8), results.setups[0]
    recall, decoys = figure.subplots(1, 2, sharey=True)
    for (defense, rows), marker in zip(lines.items(), cycle(_MARKERS)):
        x = [getattr(row, setting) for row in rows]
        (line,) = recall.plot(x, [row.robust_recall for row in rows], marker=marker, label=defense)
        low, high = zip(*(row.interval or (row.robust_recall,) * 2 for row in rows), strict=True)
        recall.fill_between(x, low, high, color=line.get_color(), alpha=0.15, linewidth=0)
        decoys.plot(x, [row.decoy_rate for row in rows], marker=marker)
    for axes, title in ((recall, "robust recall, with its 95% interval"), (decoys, "decoy rate (lower is better)")):
        axes.set(title=title, xlabel=_SWEEPS[setting], ylim=(-0.03, 1.03))
        axes.set_xscale("log" if setting == "train_frames" else "linear")
        ticks = sorted({getattr(setup, setting) for setup in results.setups})
        axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
        axes.minorticks_off()
        axes.grid(alpha=0.25)
    figure.legend(loc="outside right center", frameon=False)
    figure.suptitle(f"{site_title(first)}, {first.detector}, budget {first.budget}", parse_math=False)
    return png(figure)
