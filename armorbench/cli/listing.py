"""`armorbench list`."""

import contextlib
import json
import sys
from itertools import groupby
from typing import Any

import typer

import armorbench
from armorbench.cli import arguments as shared


def list_plugins(as_json: shared.Json = False) -> None:
    """Show every site, detector, defense, attack and suite, with its package and options."""
    from armorbench.registry.catalogue import KINDS

    with contextlib.redirect_stdout(sys.stderr):
        registry = armorbench.Registry.discover()
    plugins = [entry.describe() for kind in KINDS for entry in registry.entries if entry.kind == kind]
    conflicts = registry.conflicts()
    if as_json:
        print(json.dumps({"plugins": plugins, "broken": registry.broken, "conflicts": conflicts}, indent=1))
    else:
        _show(plugins)
    for problem in [*registry.broken, *(f"Error: {conflict}" for conflict in conflicts)]:
        shared.tell(problem)
    raise typer.Exit(bool(conflicts))


def _show(plugins: list[dict[str, Any]]) -> None:
    from rich.text import Text

    from armorbench.report.terminal import plain_console, table

    for kind, group in groupby(plugins, lambda plugin: plugin["kind"]):
        grid = table(kind, "package", "summary and options")
        for column in grid.columns[:2]:
            column.no_wrap = True
        for plugin in group:
            about = Text(plugin["summary"])
            if plugin["options"]:
                about.append("\n" + "  ".join(map(_option, plugin["options"])), "dim")
            grid.add_row(Text(plugin["name"], "bold"), plugin["package"], about)
        plain_console().print(grid, "")


def _option(option: dict[str, Any]) -> str:
    default = option["default"]
    text = ",".join(map(str, default)) if isinstance(default, list) else str(default)
    return (
        f"{option['name']}={'(required)' if option['required'] else text if isinstance(default, str) else text.lower()}"
    )
