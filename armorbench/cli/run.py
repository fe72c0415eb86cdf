"""`armorbench run`."""

import json
from pathlib import Path
from typing import Annotated

import armorbench
from armorbench.cli import arguments as shared
from armorbench.cli.arguments import option
from armorbench.files import require_writable


def run(
    site: shared.Site = None,
    detector: shared.Detector = None,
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
    seed: shared.Seed = None,
    no_baseline: Annotated[bool, option("Do not add a row for the undefended detector.", "--no-baseline")] = False,
    settings: shared.Settings = None,
    device: shared.Device = None,
    dry_run: Annotated[bool, option("List the work left, with a time estimate.", "--dry-run")] = False,
    out: shared.Out = None,
    as_json: shared.Json = False,
) -> None:
    """Train defenses, craft patches against them, and score every pair."""
    values = shared.given(
        settings,
        site=site,
        detector=detector,
        defenses=defenses,
        attacks=attacks,
        budget=budget,
        patch_area=patch_area,
        train_frames=train_frames,
        test_frames=test_frames,
        split=split,
        condition=condition,
        seed=seed,
        baseline=False if no_baseline else None,
        device=device,
    )
    with shared.working() as watcher:
        jobs = armorbench.load_suite(suite, **values) if suite else [armorbench.Job(**values)]
        bench = armorbench.Bench(*jobs, watcher=watcher)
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
