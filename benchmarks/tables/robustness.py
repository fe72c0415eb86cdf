"""The leaderboard, and the evidence on `adaptive` and `hardened`."""

from collections.abc import Callable
from functools import cache
from statistics import mean

from committed import figures, load, scores, table

from armorbench import Standing, rank
from armorbench.report.captions import place
from armorbench.report.site.sections import Section, sections
from armorbench.scoring.audit import FLAGS

VARIANTS = ("on-da", "on-da-sgd", "on-da-raw", "on-da-prob", "on-da-mean", "on-da-rand")
SHIFTS = ("`junkyard`", "`yolo11n`", "25 labelled frames", "`off-t`, `off-da`", "`off-centre`", "patch area 0.40")


def _robust(standing: Standing) -> str:
    interval = " ({:.2f}-{:.2f})".format(*standing.interval) if standing.interval else ""
    return figures(standing.robust_recall) + interval


def _standings(run: str) -> list[Standing]:
    (board,) = rank(load(run))
    return board.standings


@cache
def _madison() -> Section:
    (section,) = sections(rank(*(load(f"leaderboard{part}") for part in ("", "-smoothing", "-pad-s", "-off"))))
    return section


def _ranking(shown: Callable[[int, Standing], bool]) -> str:
    section = _madison()
    ground = {each.defense: figures(each.robust_recall) for each in section.beside_the_car().standings}
    rows = [(each, place(each), _robust(each)) for each in section.boards[0].standings]
    rows += [(each, "partly run", f"at most {each.robust_recall:.2f}") for each, _ in section.partly_run()]
    return table(
        ["Rank", "Defense", "Robust recall (95%)", "Clean recall", "Decoy rate", "Flags", "Under strips"],
        (
            [
                position,
                f"`{each.defense}`",
                robust,
                figures(each.clean_recall),
                figures(each.decoy_rate),
                ", ".join(each.flags),
                ground.get(each.defense, "not run"),
            ]
            for index, (each, position, robust) in enumerate(rows)
            if shown(index, each)
        ),
    )


def leaderboard() -> str:
    return _ranking(lambda index, each: True)


def headline() -> str:
    return _ranking(lambda index, each: index < 3 or each.defense in ("armor", "fine-tune", "none"))


def elsewhere() -> str:
    def entry(run: str, name: str) -> str:
        row = load(run).row(name)
        marks = f" ({', '.join(flag for flag in row.flags if FLAGS[flag].unreliable)})" * row.unreliable
        return figures(row.robust_recall, row.clean_recall, row.decoy_rate) + marks

    places = ("yolo11n", "junkyard")
    return table(
        ["Robust recall / clean recall / decoy rate", *(f"`{each}`" for each in places), "Under strips, on each"],
        (
            [
                f"`{row.defense}`",
                *(entry(f"leaderboard-{each}", row.defense) for each in places),
                figures(*(load(f"leaderboard-{each}-off").row(row.defense).robust_recall for each in places)),
            ]
            for row in load("leaderboard-yolo11n").rows
        ),
    )


def strength() -> str:
    rows, hidden = [], []
    for standing in (*_madison().boards[0].standings, *(each for each, _ in _madison().partly_run())):
        name, results, seconds = standing.defense, standing.trials[0].results, standing.trials[0].setup.seconds
        on_da, adaptive = (results.cell(name, attack).recall for attack in ("on-da", "adaptive"))
        variants = [cell.recall for cell in standing.trials[0].cells if cell.attack in VARIANTS]
        best = min(variants) if len(variants) == len(VARIANTS) else None
        victim = "+".join(part for part in standing.trials[0].row.chain if part != "none")
        took = seconds[f"craft adaptive against {victim}".removesuffix(" against ")]
        lost = [standing.clean_recall - recall for recall in (on_da, adaptive)]
        hidden += [lost] * (on_da > 0.5)
        rows.append([f"`{name}`", *map(figures, (on_da, best, adaptive)), figures(*lost), f"{took / 60:.1f}"])
    means = [mean(column) for column in zip(*hidden, strict=True)]
    rows.append(
        ["mean, where `on-da` leaves over 0.5", "", "", "", f"{figures(*means)}: {means[1] / means[0]:.1f}x", ""]
    )
    header = ["Recall", "`on-da`", "Strongest of its six variants", "`adaptive`", "Hidden: `on-da` / `adaptive`"]
    return table([*header, "Minutes"], rows)


def convergence() -> str:
    attacks = ["adaptive", "adaptive-4x"]
    return table(
        ["`adaptive` / with four times the steps", "Recall", "Conf"],
        (
            [f"`{row.defense}`", *(scores("convergence", row.defense, attacks, each) for each in ("recall", "conf"))]
            for row in load("convergence").rows
        ),
    )


def seeds() -> str:
    return table(
        ["Defense", "Robust recall (95%)", "Each seed", "Lowest Conf", "Clean recall", "Decoy rate", "Training, s"],
        (
            [
                f"`{each.defense}`",
                _robust(each),
                figures(*(trial.row.robust_recall for trial in each.trials)),
                figures(mean(min(cell.conf for cell in trial.cells) for trial in each.trials)),
                f"{each.clean_recall:.3f}",
                figures(each.decoy_rate),
                f"{each.cost('training_seconds'):.0f}",
            ]
            for each in _standings("hardened")
        ),
    )


def shifts() -> str:
    results = load("hardened-shifts")
    names = list(dict.fromkeys(row.defense for row in results.rows))

    def entry(name: str, job: int) -> str:
        row = results.row(name, job)
        return figures(row.robust_recall, row.clean_recall, row.decoy_rate) + " (unreliable)" * row.unreliable

    return table(
        ["Robust recall / clean recall / decoy rate", *(f"`{name}`" for name in names)],
        ([label, *(entry(name, job) for name in names)] for job, label in enumerate(SHIFTS)),
    )


def ablation() -> str:
    results = load("hardened-ablation")
    return table(
        ["Variant", "Robust recall", "Lowest Conf", "Decoy rate"],
        (
            [
                f"`{row.defense}`",
                *map(figures, (row.robust_recall, min(cell.conf for cell in results.cells_of(row)), row.decoy_rate)),
            ]
            for row in results.rows
        ),
    )
