"""A run's folder: `results.json`, a CSV, patches, pictures, plots and models."""

import contextlib
from itertools import count
from pathlib import Path

import safetensors.torch

from armorbench.errors import ArmorbenchError
from armorbench.files import write_atomically
from armorbench.markup import csv_text
from armorbench.patches.placement import Geometry
from armorbench.registry.fingerprint import digest
from armorbench.report.pictures import picture
from armorbench.report.plots import SWEEPS, png, sweep, sweeps
from armorbench.runner.model import Recipe
from armorbench.runner.ranking import rank
from armorbench.runner.results import Results
from armorbench.runner.store import Store

_NESTED = {"interval", "scenes", "curve"}
_PLOTS = {setting: f"{setting.replace('_', '-')}.png" for setting in SWEEPS}


def as_csv(results: Results) -> str:
    """A line for each cell, with its row's figures beside it."""
    lines = []
    for row in results.rows:
        for cell in results.cells_of(row):
            low, high = cell.interval or (None, None)
            of_row = {"threshold": row.threshold, "robust_recall": row.robust_recall, "row_decoy_rate": row.decoy_rate}
            lines.append({**cell.model_dump(exclude=_NESTED), "recall_low": low, "recall_high": high, **of_row})
    return csv_text(lines)


def save(results: Results, folder: str | Path) -> Path | None:
    """Write the results' files into `folder`. See `write_folder` for what was there before."""
    files = {"results.csv": as_csv(results).encode()}
    if len(found := list(sweeps(rank(results)))) == 1:
        files[_PLOTS[found[0][0]]] = png(sweep(*found[0]))
    for cell in results.cells:
        patch = results.evidence(cell).patch
        if cell.patch and patch:
            files[cell.patch] = patch.png(Geometry(cell.patch_area, results.setups[cell.setup].median_box))
        if cell.picture:
            files[cell.picture] = picture(results, cell)
    for row in results.rows:
        model = results.model(row)
        files[str(row.model)] = model.recipe.model_dump_json(indent=1).encode()
        if model.recipe.weights:
            files[f"models/{model.recipe.weights}"] = safetensors.torch.save(model.weights)
    files["results.json"] = results.json_text().encode()  # last, so that all that it names is there
    return write_folder(Path(folder), files)


def write_folder(folder: Path, files: dict[str, bytes]) -> Path | None:
    """Nothing is overwritten: if `folder` holds other content, that moves to `earlier/N`, which is returned."""
    with Store().lock(digest(str(folder.resolve()))):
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
    named: set[str | None] = {*_PLOTS.values()}
    with contextlib.suppress(ArmorbenchError, OSError, ValueError):
        results = Results.load(folder)
        named |= {name for cell in results.cells for name in (cell.patch, cell.picture)} | {
            row.model for row in results.rows
        }
        recipes = (Recipe.model_validate_json((folder / row.model).read_bytes()) for row in results.rows if row.model)
        named |= {f"models/{recipe.weights}" for recipe in recipes}
    inside = (path for pattern in ("*.png", "patches/*", "pictures/*", "models/*") for path in folder.glob(pattern))
    return [name for path in inside if (name := path.relative_to(folder).as_posix()) in named]
