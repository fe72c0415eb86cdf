"""The paper's experiments, and the checks of our own settings."""

import json
from collections.abc import Sequence

from committed import BENCHMARKS, figures, load, read, scores, table

from armorbench.report.paper import STRESS, TABLE_1

MAIN = ("clean", "random", "on-t", "on-da")
AREAS = {"": "ours, area 0.30", "-small": "ours, area 0.12"}

# Conf as the ARMOR paper reports it.
PAPER_2 = {
    "plain": (0.89, 0.18, 0.11),
    "wt": (0.96, 0.36, 0.14),
    "wt-rp": (0.96, 0.52, 0.25),
    "wt-rp-bm": (0.81, 0.76, 0.59),
    "wt-rp-hb": (0.94, 0.78, 0.49),
    "armor": (0.92, 0.73, 0.62),
}
TRIO = ("none", "fine-tune", "armor")
PAPER_3 = {  # for each of `TRIO`
    "weather": ((0.63, 0.23, 0.23), (0.82, 0.35, 0.34), (0.85, 0.61, 0.54)),
    "dense site": ((0.78, 0.04, 0.04), (0.94, 0.55, 0.43), (0.90, 0.73, 0.71)),
    "`yolo11n`": ((0.12, 0.13, None), (0.66, 0.55, None), (0.68, 0.68, None)),
}
PAPER_4 = {
    "standing": ((0.83, 0.01), (0.96, 0.38), (0.92, 0.75)),
    "motion blur": ((0.92, 0.11), (0.95, 0.23), (0.65, 0.59)),
}
PAPER_MANIFOLD = {
    "none": ("1.74 ± 0.57", "0.41 ± 0.14", "0.96 ± 0.04"),
    "armor": ("1.64 ± 0.54", "0.37 ± 0.06", "0.90 ± 0.24"),
}


def table_1() -> str:
    return table(
        ["Conf: clean / random / on-t / on-da", "paper", *AREAS.values(), "our on-da AP, 0.30 / 0.12"],
        (
            [
                f"`{name}`",
                figures(*paper),
                *(scores(f"table-1{area}", name, MAIN) for area in AREAS),
                figures(*(load(f"table-1{area}").cell(name, "on-da").ap for area in AREAS)),
            ]
            for name, paper in TABLE_1.items()
        ),
    )


def best_cases() -> str:
    names = ("shield-vaccinated", "armor+shield")
    return table(
        ["Defense", "Conf: clean / random / on-t / on-da"],
        ([f"`{name}`", scores("best-cases", name, MAIN)] for name in names),
    )


def masks() -> str:
    return table(
        ["Defense", "Mask IoU under on-t / on-da, area 0.30", "the same, area 0.12", "Clean frame blacked out"],
        (
            [
                f"`{name}`",
                *(scores(f"table-1{area}", name, ["on-t", "on-da"], "mask_iou") for area in AREAS),
                f"{load('table-1').cell(name, 'clean').blacked_out:.1%}",
            ]
            for name in ("pad", "pad-s")
        ),
    )


def table_2() -> str:
    return table(
        ["Conf: clean / on-t / on-da", "paper", *AREAS.values(), "our clean AP and decoy rate, area 0.30"],
        (
            [
                f"`{name}`",
                figures(*paper),
                *(scores(f"table-2{area}", name, ["clean", "on-t", "on-da"]) for area in AREAS),
                figures(load("table-2").cell(name, "clean").ap, load("table-2").row(name).decoy_rate),
            ]
            for name, paper in PAPER_2.items()
        ),
    )


def stress() -> str:
    return table(
        ["Conf", "paper, `armor`", "ours, area 0.30: `none` / `fine-tune` / `armor`", "ours, area 0.12: `armor`"],
        (
            [
                f"`{attack}`",
                figures(paper),
                figures(*(load("stress").cell(name, attack).conf for name in TRIO)),
                scores("stress-small", "armor", [attack]),
            ]
            for attack, paper in STRESS.items()
        ),
    )


def _shifts(run: str, paper: dict, attacks: Sequence[str]) -> str:
    def named(setting: str) -> list[str]:
        return [attack + "-yolov3" * (attack == "on-t" and "yolo11n" in setting) for attack in attacks]

    return table(
        [f"Conf: {' / '.join(attacks)}", "", "paper", *AREAS.values()],
        (
            [
                setting,
                f"`{name}`",
                figures(*theirs),
                *(scores(run + area, name, named(setting), setup=job) for area in AREAS),
            ]
            for job, (setting, rows) in enumerate(paper.items())
            for name, theirs in zip(TRIO, rows, strict=True)
        ),
    )


def table_3() -> str:
    return _shifts("table-3", PAPER_3, ["clean", "on-t", "on-da"])


def table_4() -> str:
    return _shifts("table-4", PAPER_4, ["clean", "on-t"])


def manifold() -> str:
    rows = []
    for name, paper in PAPER_MANIFOLD.items():
        rows.append([f"`{name}`", "paper", *paper])
        for area, label in AREAS.items():
            (row,) = (row for row in read(f"manifold{area}/manifold.json")["rows"] if row["defense"] == name)
            rows.append(["", label, *("{:.2f} ± {:.2f}".format(*pair) for pair in row["summary"].values())])
    return table(["Model", "", "Intrinsic dimension", "Local linearity error", "Tangent alignment"], rows)


def crops() -> str:
    attacks = ["clean", "on-t", "on-da"]
    return table(
        ["Trained on", "Conf: clean / on-t / on-da", "Recall: clean / on-t / on-da"],
        (
            [label, scores("crops", name, attacks), scores("crops", name, attacks, "recall")]
            for label, name in (("96 px crops", "armor"), ("whole frames", "armor-whole-frames"))
        ),
    )


def tuning() -> str:
    rows = []
    for path in sorted((BENCHMARKS / "tuning").glob("*.jsonl")):
        trials = [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]
        recalls = sorted(trial["robust_recall"] for trial in trials)
        varied = [key for key in trials[0]["options"] if len({str(trial["options"][key]) for trial in trials}) > 1]
        best = ", ".join(f"{key}={trials[0]['options'][key]}".lower() for key in varied)
        rows.append([f"`{path.stem}`", str(trials[0]["frames"]), figures(recalls[0], trials[0]["robust_recall"]), best])
    return table(["Defense", "Frames", "Robust recall: worst / best trial", "Best trial"], rows)


def detectors() -> str:
    cells = [load(f"{name}-all-frames").cell("none", "clean") for name in ("yolov3-r18", "yolo11n")]
    rows = ([f"`{cell.detector}`", f"{cell.ap:.3f}", f"{cell.conf:.2f}", f"{cell.recall:.3f}"] for cell in cells)
    return table(["Detector", "AP", "Conf", "Recall"], rows)
