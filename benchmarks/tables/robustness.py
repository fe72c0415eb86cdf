"""The leaderboard, and the evidence on `adaptive` and `hardened`."""

from statistics import mean

from committed import figures, load, scores, table

from armorbench import Standing, rank
from armorbench.report.captions import place

VARIANTS = ("on-da", "on-da-sgd", "on-da-raw", "on-da-prob", "on-da-mean", "on-da-rand")
SHIFTS = ("`junkyard`", "`yolo11n`", "25 labelled frames", "`off-t`, `off-da`", "`off-centre`", "patch area 0.40")


def _robust(standing: Standing) -> str:
    interval = " ({:.2f}-{:.2f})".format(*standing.interval) if standing.interval else ""
    return figures(standing.robust_recall) + interval


def _standings(run: str) -> list[Standing]:
    (board,) = rank(load(run))
    return board.standings


def _ranking(standings: list[Standing]) -> str:
    return table(
        ["Rank", "Defense", "Robust recall (95%)", "Clean recall", "Decoy rate", "Flags"],
        (
            [
                place(each),
                f"`{each.defense}`",
                _robust(each),
                figures(each.clean_recall),
                figures(each.decoy_rate),
                ", ".join(each.flags),
            ]
            for each in standings
        ),
    )


def leaderboard() -> str:
    return _ranking(_standings("leaderboard"))


def headline() -> str:
    standings = _standings("leaderboard")
    named = ("armor", "fine-tune", "none")
    return _ranking([each for index, each in enumerate(standings) if index < 3 or each.defense in named])


def strength() -> str:
    results, rows, hidden = load("leaderboard"), [], []
    for standing in _standings("leaderboard"):
        name, seconds = standing.defense, results.setups[0].seconds
        on_da, adaptive = (results.cell(name, attack).recall for attack in ("on-da", "adaptive"))
        best = min(results.cell(name, attack).recall for attack in VARIANTS)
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
