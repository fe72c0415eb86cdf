"""`armorbench data`."""

from pathlib import Path
from typing import Annotated

import typer

import armorbench
from armorbench.cli import arguments as shared
from armorbench.cli.arguments import option, tell

app = typer.Typer(help="Download real imagery and model weights, or check your own.", no_args_is_help=True)


@app.command()
def fetch(name: Annotated[str, typer.Argument(help="madison, junkyard, aerial-cars, or pad-s for SAM.")]) -> None:
    """Download what a plugin needs from its pinned origin, and check its content."""
    from rich.console import Console
    from rich.progress import BarColumn, DownloadColumn, Progress, TimeRemainingColumn, TransferSpeedColumn

    origin = armorbench.Registry.discover().origin(name)
    tell(f"{name}: {origin.credit}")
    columns = BarColumn(), DownloadColumn(), TransferSpeedColumn(), TimeRemainingColumn()
    with Progress(*columns, console=Console(stderr=True)) as bar:
        task = bar.add_task(name, total=None, visible=False)
        path = origin.fetch(lambda done, total: bar.update(task, completed=done, total=total or None, visible=True))
    print(f"{name} is checked and ready in {path}")


@app.command()
def check(
    path: Annotated[Path, typer.Argument(help="A folder, a data.yaml or a COCO file.")],
    classes: shared.Classes = None,
    format: Annotated[
        str | None, option("yolo, coco, voc, dota or visdrone.", default="as found", metavar="NAME")
    ] = None,
    out: shared.Out = None,
    as_json: shared.Json = False,
) -> None:
    """Read your labels and images as a run would, print what was found, and draw a contact sheet."""
    from armorbench.report.inspection import save_sheet, show_check

    with shared.working(resumable=False):
        found = armorbench.check_data(path, classes=classes or (), format=format)
    print(found.model_dump_json(indent=1)) if as_json else show_check(found)
    tell(f"The contact sheet is {save_sheet(found, out)}")
    raise typer.Exit(bool(found.problems))
