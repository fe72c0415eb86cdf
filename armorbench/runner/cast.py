"""Turning a job's names and options into configured plugins."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Generic, TypeVar

from armorbench.contracts import Defense, Plugin
from armorbench.errors import ArmorbenchError, unknown
from armorbench.patches.placement import Geometry
from armorbench.registry.catalogue import NAME, Entry, Kind, Registry
from armorbench.registry.fingerprint import fingerprint
from armorbench.runner.job import Job

P = TypeVar("P", bound=Plugin, covariant=True)


@dataclass(frozen=True)
class Member(Generic[P]):
    """A plugin as one job uses it."""

    entry: Entry
    plugin: P
    fingerprint: str

    @property
    def name(self) -> str:
        return self.entry.name


class Cast:
    """The plugins of one job, each built when it is first asked for."""

    def __init__(self, job: Job, registry: Registry, note: Callable[[str], None]) -> None:
        self._options, self._note = job.options, note
        self._installed = registry
        self._registry = Registry([*registry.entries, *(_variant(registry, job, name) for name in job.variants)])
        self.members: dict[tuple[Kind, str], Member[Any]] = {}

    def get(self, kind: Kind, name: str) -> Member[Any]:
        if (kind, name) not in self.members:
            entry = self._file_entry(name) if kind == "detector" and "." in name else self._registry.get(kind, name)
            entry = entry.with_defaults(self._options.get(entry.name, {}))
            plugin = entry.build()
            self.members[kind, name] = Member(entry, plugin, fingerprint(plugin))
        return self.members[kind, name]

    def _file_entry(self, name: str) -> Entry:
        entries = [entry for entry in self._registry.entries if entry.kind == "detector" and entry.target.suffix]
        for entry in entries:
            if entry.target.suffix == Path(name).suffix.lower():
                return entry.with_defaults({"weights": Path(name)})
        suffixes = ", ".join(entry.target.suffix for entry in entries)
        raise ArmorbenchError(f"No detector reads '{name}'. Give a name from 'armorbench list', or a file: {suffixes}.")

    def expand(self, kind: Kind, names: Sequence[str]) -> list[str]:
        """`names`, with `all` replaced by every installed plugin that has what it needs to run."""
        found = [each for name in names for each in (self._all(kind) if name == "all" else [name])]
        return list(dict.fromkeys(found))

    def _all(self, kind: Kind) -> list[str]:
        ready = []
        for name in self._installed.names(kind):
            self._registry.get(kind, name)  # a name that two packages claim is an error, not a plugin to leave out
            try:
                ready.append(self.get(kind, name).name)
            except ArmorbenchError as error:
                if name in self._options:
                    raise
                self._note(f"'all' leaves out the {kind} '{name}'. {error}")
        return ready

    def chain(self, row: str, geometry: Geometry) -> list[Member[Defense]]:
        """The defenses that make a row, innermost first.

        In `a+b`, `b` builds on `a` instead of on its usual weights.
        """
        lines = [self._ancestry(name.strip()) for name in row.split("+")]
        later_training = any(line[-1].plugin.recipe(geometry) for line in lines[1:])
        chain = []
        for place, (*ancestors, named) in enumerate(lines):
            keep_weights = place == 0 and not later_training
            chain += [each for each in ancestors if keep_weights or not each.plugin.recipe(geometry)] + [named]
        return chain

    def _ancestry(self, name: str) -> list[Member[Defense]]:
        line: list[Member[Defense]] = [self.get("defense", name)]
        while parent := line[0].plugin.builds_on:
            if parent in [member.name for member in line]:
                raise ArmorbenchError(f"The defense '{parent}' builds on itself.")
            line.insert(0, self.get("defense", parent))
        return line


def require_used(jobs: Sequence[Job], casts: Sequence[Cast]) -> None:
    """Refuse an option for a plugin that no job runs: it would be ignored without a word."""
    used = {member.name for cast in casts for member in cast.members.values()}
    used |= {job.variants[name]["of"] for job in jobs for name in job.variants if name in used}
    for name in sorted({name for job in jobs for name in job.options} - used):
        raise ArmorbenchError(f"An option is set for a plugin that is not in this run. {unknown('plugin', name, used)}")


def _variant(registry: Registry, job: Job, name: str) -> Entry:
    """The plugin named by `of`, with the job's options for it, and the variant's own on top."""
    options = dict(job.variants[name])
    parent = str(options.pop("of", ""))
    kinds: dict[str, Kind] = {each: kind for kind in ("attack", "defense") for each in registry.names(kind)}
    if not re.fullmatch(NAME, name) or name in (*kinds, "all"):
        raise ArmorbenchError(f"'{name}' cannot name a variant: use a new name of a-z, 0-9, - and _.")
    if parent not in kinds:
        raise ArmorbenchError(f"The variant '{name}' needs 'of'. {unknown('defense or attack', parent, kinds)}")
    return replace(registry.get(kinds[parent], parent), name=name).with_defaults(job.options.get(parent, {}) | options)
