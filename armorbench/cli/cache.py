"""`armorbench cache`."""

import json
from collections import Counter
from typing import Annotated

import typer

from armorbench.cli import arguments as shared
from armorbench.cli.arguments import option
from armorbench.files import cache_dir

app = typer.Typer()


@app.callback(invoke_without_command=True)
def show(context: typer.Context, as_json: shared.Json = False) -> None:
    """Show or prune the store of finished work."""
    if context.invoked_subcommand:
        return
    from armorbench.report.terminal import plain_console, table
    from armorbench.runner.upkeep import contents

    counts, sizes = Counter[str](), Counter[str]()
    for item in contents():
        counts[item.kind] += 1
        sizes[item.kind] += item.size
    if as_json:
        kinds = {kind: {"count": counts[kind], "bytes": size} for kind, size in sizes.items()}
        print(json.dumps({"path": str(cache_dir()), "count": counts.total(), "bytes": sizes.total(), "kinds": kinds}))
        return
    grid = table("kind", "files", "MB")
    for kind, size in [*sizes.most_common(), ("all", sizes.total())]:
        grid.add_row(kind, str(counts.get(kind, counts.total())), f"{size / 1e6:,.1f}")
    plain_console().print(f"The store is in {cache_dir()}\n", grid)


@app.command()
def prune(
    older_than: Annotated[
        float | None, typer.Option(min=0, metavar="DAYS", help="Also what is unused this long.")
    ] = None,
    max_size: Annotated[
        float | None, typer.Option(min=0, metavar="GB", help="Also the oldest, down to this size.")
    ] = None,
    everything: Annotated[bool, option("Empty the store. Runs' folders are not touched.", "--all")] = False,
) -> None:
    """Remove what is damaged, unfinished or of another version."""
    from armorbench.runner.upkeep import prune

    removed = prune(older_than=older_than, max_bytes=0 if everything else None if max_size is None else max_size * 1e9)
    print(f"Removed {len(removed)} file(s), {sum(item.size for item in removed) / 1e6:,.1f} MB.")
