"""Tables and files of the manifold and photograph studies."""

from pathlib import Path

from armorbench.report.captions import number, site_title
from armorbench.report.folder import write_folder
from armorbench.report.plots import new_figure, png
from armorbench.report.terminal import plain_console, table
from armorbench.studies.manifold import ManifoldStudy
from armorbench.studies.physical import PhysicalStudy

_MEASURES = {
    "dimension": "intrinsic dimension",
    "linearity_error": "local linearity error",
    "alignment": "tangent alignment",
}


def _manifold_title(study: ManifoldStudy) -> str:
    return f"{site_title(study)}, {study.detector}, budget {study.budget}, probed by {study.attack}"


def show_manifold(study: ManifoldStudy) -> None:
    grid = table("defense", *_MEASURES.values())
    for row in study.rows:
        grid.add_row(row.defense, *("{:.2f} ± {:.2f}".format(*row.summary[measure]) for measure in _MEASURES))
    plain_console().print(f"\n{_manifold_title(study)}\n", grid)


def save_manifold(study: ManifoldStudy, folder: Path) -> Path | None:
    figure = new_figure(10, 3.6)
    for axes, (measure, title) in zip(figure.subplots(1, len(_MEASURES)), _MEASURES.items(), strict=True):
        axes.violinplot([row.values[measure] for row in study.rows], showmeans=True)
        axes.set_xticks(range(1, len(study.rows) + 1), [row.defense for row in study.rows])
        axes.set(title=title, ylim=(0, None))
    figure.suptitle(_manifold_title(study), parse_math=False)
    return write_folder(folder, {"manifold.png": png(figure), "manifold.json": study.model_dump_json().encode()})


def show_physical(study: PhysicalStudy) -> None:
    grid = table("defense", "clean Conf", "patched Conf", "clean\nrecall", "patched\nrecall", "AORR")
    for row in study.rows:
        confs = (f"{scores.conf:.2f} ± {scores.conf_std:.2f}" for scores in (row.clean, row.patched))
        grid.add_row(row.defense, *confs, *map(number, (row.clean.recall, row.patched.recall, row.aorr)))
    cars = f"{study.rows[0].clean.cars} clean and {study.rows[0].patched.cars} patched cars"
    console = plain_console()
    console.print(f"\n{cars}; {study.detector}, trained on {site_title(study)} at budget {study.budget}\n", grid)
    if not study.paired:
        console.print("The folders' cars do not pair up, so AORR is against the mean clean Conf.")


def save_physical(study: PhysicalStudy, folder: Path) -> Path | None:
    return write_folder(folder, {"physical.json": study.model_dump_json(indent=1).encode()})
