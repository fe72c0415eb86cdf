"""Turning a job's names and options into configured plugins."""

import contextlib
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Generic, TypeVar

from armorbench.contracts import Defense, Detector, Plugin, Site
from armorbench.errors import ArmorbenchError, PluginError, explain, unknown
from armorbench.patches.placement import Geometry
from armorbench.registry.catalogue import NAME, Entry, Kind, Registry
from armorbench.registry.fingerprint import fingerprint
from armorbench.runner.job import Job
from armorbench.training.loop import Phase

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

    @property
    def title(self) -> str:
        return self.plugin.title or self.name


@contextlib.contextmanager
def _blaming(name: str) -> Iterator[None]:
    """Around a plugin's own code. What it does not mean for the user to mend is its own failure."""
    try:
        yield
    except ArmorbenchError:
        raise
    except (Exception, SystemExit) as error:
        raise PluginError(f"The plugin '{name}' failed. {explain(error)}") from error


def recipe_of(member: Member[Defense], geometry: Geometry) -> list[Phase]:
    with _blaming(member.name):
        recipe = list(member.plugin.recipe(geometry))
        if not all(isinstance(phase, Phase) for phase in recipe):
            raise TypeError("recipe() must return a list of armorbench.Phase")
    return recipe


class Cast:
    """The plugins of one job, each built when it is first asked for."""

    def __init__(self, job: Job, registry: Registry, note: Callable[[str], None]) -> None:
        self._job, self._note = job, note
        self._installed = registry
        self._registry = Registry([*registry.entries, *(_variant(registry, job, name) for name in job.variants)])
        self.members: dict[tuple[Kind, str], Member[Any]] = {}

    def get(self, kind: Kind, name: str, offered: Mapping[str, object] | None = None) -> Member[Any]:
        """`offered` are values for those of its options that the plugin has."""
        if (kind, name) not in self.members:
            entry = self._entry(kind, name)
            taken = {option: value for option, value in (offered or {}).items() if option in entry.options and value}
            entry = entry.with_defaults(taken | self._job.options.get(entry.name, {}))
            with _blaming(name):
                plugin = entry.build()
                self.members[kind, name] = Member(entry, plugin, fingerprint(plugin))
        return self.members[kind, name]

    def site(self) -> Member[Site]:
        return self.get("site", self._job.site, {"classes": self._job.classes})

    def detector(self, site: Member[Site]) -> Member[Detector]:
        with _blaming(site.name):
            names = tuple(site.plugin.class_names())
        offered = {"site_classes": (*names, *self._job.classes)}
        if "classes" not in site.entry.options:
            offered = {"classes": tuple(self._job.classes)}
        detector: Member[Detector] = self.get("detector", self._job.detector, offered)
        if self._job.classes and not any("classes" in each.entry.options for each in (site, detector)):
            raise ArmorbenchError(
                f"--classes has no use: neither {site.title} nor {detector.title} has a choice of them."
            )
        return detector

    def _entry(self, kind: Kind, name: str) -> Entry:
        if name not in self._registry.names(kind):
            if kind == "detector" and "." in name:
                return self._file_entry(name)
            if kind == "site" and (Path(name).expanduser().exists() or not re.fullmatch(NAME, name.lower())):
                return self._registry.get("site", "folder").with_defaults({"path": Path(name)})
        return self._registry.get(kind, name)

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

    def with_checks(self, attacks: Sequence[str]) -> list[str]:
        """`attacks`, and those that they are checked by."""
        checks: list[str] = []
        for name in attacks:
            with contextlib.suppress(PluginError):  # its cells will say so
                checks += self.get("attack", name).plugin.checked_by
        return list(dict.fromkeys([*attacks, *checks]))

    def _all(self, kind: Kind) -> list[str]:
        ready = []
        for name in self._installed.names(kind):
            self._registry.get(kind, name)  # a name that two packages claim is an error, not a plugin to leave out
            try:
                ready.append(self.get(kind, name).name)
            except PluginError:
                ready.append(name)  # to be shown as failed
            except ArmorbenchError as error:
                if name in self._job.options:
                    raise
                self._note(f"'all' leaves out the {kind} '{name}'. {error}")
        return ready

    def chain(self, row: str, geometry: Geometry) -> list[Member[Defense]]:
        """The defenses that make a row, innermost first.

        In `a+b`, `b` builds on `a` instead of on its usual weights.
        """
        lines = [self._ancestry(name.strip()) for name in row.split("+")]
        later_training = any(recipe_of(line[-1], geometry) for line in lines[1:])
        chain = []
        for place, (*ancestors, named) in enumerate(lines):
            keep_weights = place == 0 and not later_training
            chain += [each for each in ancestors if keep_weights or not recipe_of(each, geometry)] + [named]
        return chain

    def _ancestry(self, name: str) -> list[Member[Defense]]:
        line: list[Member[Defense]] = [self.get("defense", name)]
        while True:
            with _blaming(line[0].name):
                parent = line[0].plugin.builds_on
            if not parent:
                return line
            if parent in [member.name for member in line]:
                raise ArmorbenchError(f"The defense '{parent}' builds on itself.")
            line.insert(0, self.get("defense", parent))


def require_used(jobs: Sequence[Job], casts: Sequence[Cast]) -> None:
    """Refuse an option for a plugin that no job runs: it would be ignored without a word."""
    used = {member.name for cast in casts for member in cast.members.values()}
    used |= {name for job in jobs for name in (*job.defenses, *job.attacks)}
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
    entry = replace(registry.get(kinds[parent], parent), name=name, variant_of=parent)
    return entry.with_defaults(job.options.get(parent, {}) | options)
