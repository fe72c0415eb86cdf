"""Thin commands over the public Python API. They import it only when they run, which keeps `--help` quick."""

import sys
from typing import Annotated

import typer

from armorbench.cli import cache, data, deploy, listing, plugin, publish, run, studies
from armorbench.errors import ArmorbenchError

app = typer.Typer(
    help="Benchmark defenses of aerial car detectors against printable adversarial patches.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command("run")(run.run)
app.command("list")(listing.list_plugins)
app.add_typer(data.app, name="data")
app.command("report")(publish.report)
app.command("verify")(publish.verify)
app.command("export")(deploy.export)
app.command("predict")(deploy.predict)
app.add_typer(plugin.app, name="plugin")
app.add_typer(cache.app, name="cache")
app.command("pretrain")(studies.pretrain)
app.command("manifold")(studies.manifold)
app.command("physical")(studies.physical)
app.command("print")(studies.print_patch)


def _version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"armorbench {version('armorbench')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_version, help="Show the version and exit.")] = False,
) -> None:
    pass


def main() -> None:
    try:
        app(prog_name="armorbench")
    except (ArmorbenchError, OSError) as error:
        sys.exit(f"Error: {error}")
