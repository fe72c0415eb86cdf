"""`armorbench plugin`."""

import shlex
from typing import Annotated

import typer

import armorbench
from armorbench.cli import arguments as shared

app = typer.Typer(help="Start a plugin, or check one.", no_args_is_help=True)


@app.command()
def new(name: Annotated[str, typer.Argument(help="Of the defense and its folder, such as my-defense.")]) -> None:
    """Write a working defense, with its package and a test."""
    folder = armorbench.new_plugin(name)
    print(f"Wrote {folder}. Next:\n  pip install -e ./{shlex.quote(str(folder))}\n  armorbench plugin check {name}")


@app.command()
def check(
    name: Annotated[str, typer.Argument(help="An installed plugin, or its package.")], settings: shared.Settings = None
) -> None:
    """Test a site, detector, defense or attack against its contract."""
    with shared.working(resumable=False):
        checks = armorbench.check_plugin(name, options=shared.given(settings)["options"])
    for each in checks:
        print(f"FAIL {each.claim}\n     {each.problem}" if each.problem else f"ok   {each.claim}")
    raise typer.Exit(any(each.problem for each in checks))
