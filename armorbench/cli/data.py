"""`armorbench data`."""

from typing import Annotated

import typer

import armorbench
from armorbench.cli.arguments import tell

app = typer.Typer(help="Download real imagery and model weights.", no_args_is_help=True)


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
