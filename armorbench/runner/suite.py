"""Suites: TOML files that list jobs."""

import tomllib
from pathlib import Path
from typing import Any

from armorbench.errors import ArmorbenchError
from armorbench.registry.catalogue import Registry
from armorbench.runner.job import Job


def load_suite(suite: str | Path, *, registry: Registry | None = None, **overrides: Any) -> list[Job]:
    """The jobs of a suite, given by file or registered name.

    Its top-level settings hold for each `[[job]]` table, or make the only job. `overrides` replace both.
    """
    path = Path(suite).expanduser()
    if not path.is_file() and path.suffix.lower() != ".toml":
        path = (registry or Registry.discover()).get("suite", str(suite)).target
    try:
        common = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        tables = common.pop("job", [{}])
        if not (isinstance(tables, list) and tables and all(isinstance(table, dict) for table in tables)):
            raise ArmorbenchError("Write each job as a [[job]] table.")
        if not common and not any(tables):
            raise ArmorbenchError("It holds no settings.")
        settings = [_merge(common, table) for table in tables]
        for values in settings:
            Job(**values)  # here, so that a mistake in the file is reported with the file's name
    except (OSError, UnicodeError, tomllib.TOMLDecodeError, ArmorbenchError) as error:
        raise ArmorbenchError(f"Cannot use the suite {path}. {error}") from error
    jobs = [Job(**_merge(values, overrides)) for values in settings]
    return [job for index, job in enumerate(jobs) if job not in jobs[:index]]


def _merge(base: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for name, value in over.items():
        both = isinstance(value, dict) and isinstance(base.get(name), dict)
        merged[name] = _merge(base[name], value) if both else value
    return merged
