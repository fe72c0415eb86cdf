"""`armorbench report` and `armorbench verify`."""

from pathlib import Path
from typing import Annotated

import typer

import armorbench
from armorbench.cli import arguments as shared
from armorbench.cli.arguments import option


def report(
    results: Annotated[list[Path], typer.Argument(help="results.json files, or folders to search for them.")],
    out: Annotated[Path, option("The site's folder.", metavar="DIR")],
) -> None:
    """Build the leaderboard as a static site."""
    with shared.working(resumable=False):
        index = armorbench.report(*results, out=out)
    print(f"Open {index}")


def verify(
    results: Annotated[Path, typer.Argument(help="A results.json, or its folder.")],
    tolerance: Annotated[
        float, typer.Option(min=0, max=1, help="How far a score may be from its recomputed value.")
    ] = 1e-4,
    device: shared.Device = None,
    out: Annotated[Path | None, option("Also save the recomputed results here.", metavar="DIR")] = None,
) -> None:
    """Recompute results, and fail if a score or a patch is not what they say."""
    with shared.working() as watcher:
        verdict = armorbench.verify(results, tolerance=tolerance, device=device, watcher=watcher)
        if out:
            shared.tell_saved(out, armorbench.save(verdict.recomputed, out))
    if not verdict.problems:
        print(f"Verified: {len(verdict.recomputed.cells)} cells agree within {tolerance:g}.")
        return
    print(*verdict.problems, sep="\n")
    if verdict.differences:
        print(
            "Other hardware or code moves scores as another seed does; see --tolerance.",
            *verdict.differences,
            sep="\n  ",
        )
    raise typer.Exit(1)
