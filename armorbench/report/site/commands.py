"""The command that reproduces one cell."""

import json
import shlex
from typing import Any

from armorbench.runner.ranking import Trial

_SETTINGS = (
    "site",
    "detector",
    "classes",
    "scale",
    "budget",
    "patch_area",
    "train_frames",
    "test_frames",
    "split",
    "condition",
    "seed",
)


def _typed(value: Any) -> str:
    if isinstance(value, list):
        return ",".join(map(_typed, value))
    return "none" if value is None else value if isinstance(value, str) else json.dumps(value)


def command(trial: Trial, attack: str) -> str | None:
    """`None` for results of protocol 1, which do not record their job."""
    if not trial.row.chain:
        return None
    job, plugins = trial.setup.job, {each["name"]: each for each in trial.setup.plugins}
    variants, options = job.get("variants", {}), job.get("options", {})
    used = [attack, *trial.row.chain, *(name for name, each in plugins.items() if each["kind"] in ("site", "detector"))]
    for name in used:  # it grows by the attacks that these start from
        if (start := plugins.get(name, {}).get("starts_from")) and start not in used:
            used.append(start)

    def registered(name: str) -> str:
        return str(variants.get(name, {}).get("of", name))

    words = ["armorbench", "run"]
    for name in (name for name in _SETTINGS if name in job):
        words += [f"--{name.replace('_', '-')}", _typed(job[name])]
    defense = "+".join(registered(part.strip()) for part in trial.row.defense.split("+"))
    words += ["--defense", defense, "--attack", registered(attack), "--no-baseline"]
    for name in dict.fromkeys(used):
        for option, value in (
            options.get(registered(name), {}) | variants.get(name, {}) | options.get(name, {})
        ).items():
            words += ["--set", f"{registered(name)}.{option}={_typed(value)}"] * (option != "of")
    return shlex.join(words)
