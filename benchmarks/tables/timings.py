"""The figures of benchmarks/speed."""

from committed import read, table

SPEED = read("speed-cpu.json")


def _against(work: str, peer: str, unit: str, ours: float | None, theirs: float) -> list[str]:
    if ours is None:
        return [work, peer, "not reached", f"{theirs:.3g} {unit}", "behind"]
    ratio = theirs / ours if unit == "s" else ours / theirs
    ours_text, theirs_text = (f"{value:,.0f}" if value >= 100 else f"{value:.2g}" for value in (ours, theirs))
    return [work, peer, f"{ours_text} {unit}", f"{theirs_text} {unit}", f"{ratio:.{int(ratio < 100)}f}x"]


def peers() -> str:
    crafting, convergence, tuning = SPEED["crafting"], SPEED["convergence"], SPEED["fine_tuning"]
    falling = f"Crafting until Conf is {convergence['target']}"
    rows = [
        ("Crafting 18 patches at once, as `adaptive` starts", "ART", "cars/s", crafting["race"], crafting["peer"]),
        ("Crafting one patch, as `on-t`", "ART", "cars/s", crafting["on-t"], crafting["peer"]),
        (falling, "a whole-frame loop", "s", convergence["ours"], convergence["peer"]),
        (falling, "that loop in bfloat16", "s", convergence["ours"], convergence["peer in our precision"]),
        *(
            (f"Fine-tuning until AP is {target}", "Ultralytics' trainer", "s", tuning["ours"][target], seconds)
            for target, seconds in tuning["peer"].items()
        ),
        ("Scoring", "Ultralytics, pycocotools", "frames/s", SPEED["scoring"]["ours"], SPEED["scoring"]["peer"]),
        ("PAD's heat maps", "a loop over scikit-learn", "s", SPEED["pad"]["ours"], SPEED["pad"]["peer"]),
    ]
    return table(["Work", "Peer", "Ours", "Theirs", "Speed-up"], (_against(*row) for row in rows))


def steps() -> str:
    detectors = {name: each for name, each in SPEED["steps"].items() if name != "setting"}
    return table(
        ["Over the bare pass", *(f"`{name}`" for name in detectors["yolo11n"])],
        ([f"`{name}`", *(f"{share:.0%}" for share in each.values())] for name, each in detectors.items()),
    )


def _spent(seconds: float, gigabytes: float) -> str:
    return f"{seconds:.{int(seconds < 10)}f} s, {gigabytes:.1f} GB"


def commands() -> str:
    wide = SPEED["wide"]
    rows = [[name, _spent(*spent)] for name, spent in wide["commands"].items()]
    rows += [
        [f"From Python: {name}", f"{1000 * seconds:,.0f} ms" if seconds > 0.001 else "under 1 ms"]
        for name, seconds in wide["calls"].items()
    ]
    return table(["On `demo`", "Time, peak memory"], rows)


def inputs() -> str:
    return table(
        ["Export", "`data check`", "`run`", "`predict`, one image"],
        ([name, *(_spent(*spent) for spent in each.values())] for name, each in SPEED["wide"]["exports"].items()),
    )


def defenses() -> str:
    timed = SPEED["wide"]["defenses"]
    return table(
        ["Milliseconds", *(f"`{name}`" for name in timed)],
        (
            [label, *(f"{each[index]:,.0f}" for each in timed.values())]
            for index, label in enumerate(("a 256 px frame", "a dense 1,024 px tile"))
        ),
    )
