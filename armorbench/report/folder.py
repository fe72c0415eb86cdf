"""A run's folder: `results.json`, a CSV, patches, pictures and plots."""

import contextlib
import csv
import io
from itertools import count
from pathlib import Path

from armorbench.errors import ArmorbenchError
from armorbench.files import write_atomically
from armorbench.patches.placement import Geometry
from armorbench.report.pictures import picture
from armorbench.report.plots import sweep_plots
from armorbench.runner.results import Results

_NESTED = {"interval", "scenes", "curve"}


def as_csv(results: Results) -> str:
    """A line for each cell, with its row's figures beside it."""
    lines = []
    for row in results.rows:
        for cell in results.cells_of(row):
            low, high = cell.interval or (None, None)
            of_row = {"threshold": row.threshold, "robust_recall": row.robust_recall, "row_decoy_rate": row.decoy_rate}
            lines.append({**cell.model_dump(exclude=_NESTED), "recall_low": low, "recall_high": high, **of_row})
    text = io.StringIO()
    writer = csv.DictWriter(text, lines[0], lineterminator="\n")
    writer.writeheader()
    writer.writerows(lines)
    return text.getvalue()


def save(results: Results, folder: str | Path) -> Path | None:
    """Write the results' files into `folder`. See `write_folder` for what was there before."""
    files = {"results.csv": as_csv(results).encode(), **dict(sweep_plots(results))}
    for cell in results.cells:
        patch = results.evidence(cell).patch
        if cell.patch and patch:
            files[cell.patch] = patch.png(Geometry(cell.patch_area, results.setups[cell.setup].median_box))
        if cell.picture:
            files[cell.picture] = picture(results, cell)
    files["results.json"] = results.json_text().encode()  # last, so that all that it names is there
    return write_folder(Path(folder), files)


def write_folder(folder: Path, files: dict[str, bytes]) -> Path | None:
    """Nothing is overwritten: if `folder` holds other content, that moves to `earlier/N`, which is returned."""
    present = [name for name in files if (folder / name).exists()]
    earlier = None
    if any((folder / name).read_bytes() != files[name] for name in present):
        earlier = next(path for number in count(1) if not (path := folder / "earlier" / str(number)).exists())
        for name in dict.fromkeys([*(_named_by_results(folder) if "results.json" in files else []), *present]):
            (earlier / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).replace(earlier / name)
    for name, content in files.items():
        if not (folder / name).exists():
            write_atomically(folder / name, content)
    return earlier


def _named_by_results(folder: Path) -> list[str]:
    named = {"patch-area.png", "train-frames.png"}
    with contextlib.suppress(ArmorbenchError):
        named |= {name for cell in Results.load(folder).cells for name in (cell.patch, cell.picture) if name}
    inside = (path for pattern in ("*.png", "patches/*", "pictures/*") for path in folder.glob(pattern))
    return [name for path in inside if (name := path.relative_to(folder).as_posix()) in named]
