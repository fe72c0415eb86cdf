"""`armorbench run`."""

import json
from pathlib import Path
from typing import Annotated

import typer

import armorbench
from armorbench.cli import arguments as shared
from armorbench.cli.arguments import option
from armorbench.files import require_writable


def run(
    site: shared.Site = None,
    detector: shared.Detector = None,
    classes: shared.Classes = None,
    scale: Annotated[
        float | None, option("Resize frames by this.", default="as the detector needs", metavar="F")
    ] = None,
    defenses: shared.Defenses = None,
    attacks: Annotated[
        list[str] | None, option("The columns, besides clean.", "--attack", default="on-da", metavar="A,B|all")
    ] = None,
    suite: Annotated[str | None, option("Run its jobs; other options override it.", metavar="NAME|FILE")] = None,
    budget: shared.Budget = None,
    patch_area: shared.PatchArea = None,
    train_frames: shared.TrainFrames = None,
    test_frames: shared.TestFrames = None,
    split: Annotated[str | None, option("Score test or validation frames.", default="test", metavar="NAME")] = None,
    condition: Annotated[
        str | None, option("At test time: weather, simulated-print or simulated-motion.", metavar="NAME")
    ] = None,
    seed: Annotated[
        str | None, option("Decides every random draw; several are combined.", default="0", metavar="N,M")
    ] = None,
    no_baseline: Annotated[bool, option("Do not add a row for the undefended detector.", "--no-baseline")] = False,
    settings: shared.Settings = None,
    device: shared.Device = None,
    scheduler: Annotated[str | None, option("Run on this dask cluster.", metavar="ADDRESS")] = None,
    fail_under: Annotated[
        float | None,
        typer.Option(min=0, max=1, metavar="R", help="Exit with 3 unless each defense has this robust recall."),
    ] = None,
    dry_run: Annotated[bool, option("List the work left, with a time estimate.", "--dry-run")] = False,
    out: shared.Out = None,
    as_json: shared.Json = False,
) -> None:
    """Train defenses, craft patches against them, and score every pair."""
    values = shared.given(
        settings,
        site=site,
        detector=detector,
        classes=classes,
        scale=scale,
        defenses=defenses,
        attacks=attacks,
        budget=budget,
        patch_area=patch_area,
        train_frames=train_frames,
        test_frames=test_frames,
        split=split,
        condition=condition,
        baseline=False if no_baseline else None,
        device=device,
    )
    with shared.working() as watcher:
        jobs = []
        for each in (
            [values | {"seed": number.strip()} for number in dict.fromkeys(seed.split(","))] if seed else [values]
        ):
            jobs += armorbench.load_suite(suite, **each) if suite else [armorbench.Job(**each)]
        bench = armorbench.Bench(*jobs, watcher=watcher, scheduler=scheduler)
        if not dry_run:
            out = out or Path("runs", bench.name())
            require_writable(out)
            results = bench.run()
            earlier = armorbench.save(results, out)
    if dry_run or out is None:
        _show_work(bench.work_left(), as_json)
        return
    if as_json:
        print(results.json_text(), end="")
    else:
        armorbench.show(results)
    shared.tell_saved(out, earlier)
    if results.failures:
        raise armorbench.ArmorbenchError(f"{len(results.failures)} cell(s) failed. The others are saved.")
    if fail_under is not None and (reasons := armorbench.shortfalls(results, fail_under)):
        shared.tell("\n".join(reasons))
        raise typer.Exit(3)


def _show_work(tasks: list[tuple[str, float]], as_json: bool) -> None:
    from armorbench.report.progress import duration
    from armorbench.report.terminal import plain_console, table

    total = sum(seconds for _, seconds in tasks)
    if as_json:
        print(json.dumps({"tasks": [{"task": task, "seconds": seconds} for task, seconds in tasks], "seconds": total}))
    elif tasks:
        grid = table("task", "estimate")
        for task, seconds in tasks:
            grid.add_row(task, duration(seconds))
        plain_console().print(grid, f"\n{len(tasks)} tasks left, about {duration(total)}.")
    else:
        print("No work left: every result is in the store.")
