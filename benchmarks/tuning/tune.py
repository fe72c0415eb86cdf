"""Give a defense its best case: score each of its trials in `trials.toml` on madison's validation frames.

    python benchmarks/tuning/tune.py armor

Trials are written best first: by robust recall, and those within `TIE` of the best by their lowest Conf.
"""

import json
import sys
import tomllib
from pathlib import Path
from typing import Any

from armorbench import Bench, Job
from armorbench.runner.artifacts import matches_of
from armorbench.scoring import metrics

HERE = Path(__file__).parent
TIE = 0.01


def trial(defense: str, options: dict[str, Any], frames: int) -> dict[str, Any]:
    """Only the passes that ranking needs: no decoys, and the threshold comes from the scored clean frames."""
    job = Job(
        site="madison",
        defenses=defense,
        attacks="on-t,on-da",
        baseline=False,
        split="validation",
        test_frames=frames,
        options={defense: options},
    )
    bench = Bench(job)
    matches = {
        attack: matches_of(bench.executor.obtain(cell.cars))
        for attack, cell in bench.plans[0].rows[defense].cells.items()
    }
    threshold = metrics.operating_threshold(matches["clean"])
    recall = {attack: round(metrics.recall(found, threshold), 3) for attack, found in matches.items()}
    conf = {attack: round(metrics.conf(found)[0], 3) for attack, found in matches.items()}
    return {"options": options, "frames": frames, "robust_recall": min(recall.values()), "recall": recall, "conf": conf}


def main(defense: str) -> None:
    plan = tomllib.loads((HERE / "trials.toml").read_text(encoding="utf-8"))[defense]
    scored = []
    for options in plan["trials"]:
        scored.append(trial(defense, plan["common"] | options, plan["frames"]))
        print(defense, json.dumps(scored[-1]), flush=True)
    near_best = max(each["robust_recall"] for each in scored) - TIE
    scored.sort(key=lambda each: (min(each["robust_recall"], near_best), min(each["conf"].values())), reverse=True)
    lines = "".join(json.dumps(each) + "\n" for each in scored)
    (HERE / f"{defense}.jsonl").write_text(lines, encoding="utf-8")


if __name__ == "__main__":
    for name in sys.argv[1:]:
        main(name)
