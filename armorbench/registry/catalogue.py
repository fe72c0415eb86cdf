"""The registry: every installed plugin by kind and name."""

import inspect
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any, Literal

import pluggy

from armorbench.contracts import Attack, Defense, Detector, Site
from armorbench.data.origin import Download
from armorbench.errors import ArmorbenchError, unknown
from armorbench.registry import hooks
from armorbench.registry.fingerprint import code_of
from armorbench.registry.options import Option, options_of

Kind = Literal["site", "detector", "defense", "attack", "suite"]

CONTRACTS: dict[Kind, type] = {"site": Site, "detector": Detector, "defense": Defense, "attack": Attack}
KINDS: tuple[Kind, ...] = (*CONTRACTS, "suite")
NAME = r"[a-z0-9][a-z0-9_-]*"  # safe in file names, CSV cells, and beside the `,`, `+` and `.` of the command line


@dataclass(frozen=True)
class Entry:
    """One registered name."""

    kind: Kind
    name: str
    package: str
    summary: str
    target: Any  # the plugin's class, or a suite's path
    options: Mapping[str, Option] = field(default_factory=dict)
    variant_of: str | None = None  # the registered name, if a job gave it another

    def with_defaults(self, values: Mapping[str, object]) -> "Entry":
        """This entry with other values for some options, each checked."""
        options = dict(self.options)
        for name, value in values.items():
            if name not in options:
                raise unknown(f"{self.name} option", name, options)
            options[name] = replace(options[name], default=options[name].parse(self.name, value))
        return replace(self, options=options)

    def describe(self) -> dict[str, Any]:
        """As `armorbench list --json` shows it."""
        synthetic = getattr(self.target, "synthetic", False)
        return {
            "kind": self.kind,
            "name": self.name,
            "package": self.package,
            "summary": "Synthetic. " * synthetic + self.summary,
            "options": [option.describe() for option in self.options.values()],
        }

    def build(self) -> Any:
        for option in self.options.values():
            if option.required:
                raise ArmorbenchError(f"The {self.kind} '{self.name}' needs --set {self.name}.{option.name}=VALUE.")
        return self.target(**{name: option.default for name, option in self.options.items()})


@dataclass
class Registry:
    """`Registry.discover()` is what is installed. `add` offers a plugin that is not."""

    entries: list[Entry] = field(default_factory=list)
    broken: list[str] = field(default_factory=list)  # a sentence for each plugin that did not load

    @classmethod
    def discover(cls) -> "Registry":
        registry = cls()
        points = [
            (point.dist.name if point.dist else point.module, point) for point in entry_points(group="armorbench")
        ]
        for package, point in sorted(points, key=lambda pair: (pair[0] != "armorbench", pair[0], pair[1].name)):
            try:
                registry.add(point.load(), package)
            except (Exception, SystemExit) as error:
                cause = f"{type(error).__name__}: {error}"
                registry.broken.append(f"The plugin '{point.value}' of package '{package}' did not load. {cause}")
        return registry

    def add(self, plugin: object, package: str) -> None:
        """Call the `register_*` hooks of a module or object. If one raises, nothing is added."""
        # A manager for each plugin, because a shared one would let one plugin's error stop the calls to the rest.
        manager = pluggy.PluginManager("armorbench")
        manager.add_hookspecs(hooks)
        manager.register(plugin, package)
        manager.check_pending()
        found: list[Entry] = []
        for kind in KINDS:
            getattr(manager.hook, f"register_{kind}s")(register=partial(_register, found, kind, package))
        if not found:
            raise ArmorbenchError("It registers nothing. Is @armorbench.hookimpl missing?")
        self.entries += found

    def names(self, kind: Kind) -> list[str]:
        return list(dict.fromkeys(entry.name for entry in self.entries if entry.kind == kind))

    def get(self, kind: Kind, name: str) -> Entry:
        found = [entry for entry in self.entries if (entry.kind, entry.name) == (kind, name)]
        if not found:
            raise unknown(kind, name, self.names(kind))
        if len(found) > 1:
            packages = " and ".join(f"'{entry.package}'" for entry in found)
            raise ArmorbenchError(f"The {kind} '{name}' is registered by both {packages}. Rename or uninstall one.")
        return found[0]

    def origin(self, name: str) -> Download:
        """What `armorbench data fetch` downloads for the plugin `name`."""
        kinds = {entry.name: entry.kind for entry in self.entries if getattr(entry.target, "origin", None)}
        if name not in kinds and any(entry.name == name for entry in self.entries):
            raise ArmorbenchError(f"'{name}' has nothing to download. These do: {', '.join(kinds)}.")
        if name not in kinds:
            raise unknown("download", name, kinds)
        origin: Download = self.get(kinds[name], name).target.origin
        return origin

    def conflicts(self) -> list[str]:
        """A sentence for each name that is registered more than once."""
        sentences = []
        for kind, name in dict.fromkeys((entry.kind, entry.name) for entry in self.entries):
            try:
                self.get(kind, name)
            except ArmorbenchError as error:
                sentences.append(str(error))
        return sentences


def _register(found: list[Entry], kind: Kind, package: str, name: str, target: Any, /, **defaults: object) -> None:
    if not re.fullmatch(NAME, name) or name == "all":
        raise ArmorbenchError(f"'{name}' cannot be a name: use lower-case letters, digits, - and _, and not 'all'.")
    summary = str(defaults.pop("summary", ""))
    if kind == "suite":
        found.append(Entry(kind, name, package, summary, Path(target)))
        return
    contract = CONTRACTS[kind]
    if not (isinstance(target, type) and issubclass(target, contract)):
        raise ArmorbenchError(f"'{name}' must be a subclass of armorbench.{contract.__name__}, got {target!r}.")
    if inspect.isabstract(target):
        raise ArmorbenchError(f"'{name}' must implement {', '.join(sorted(vars(target)['__abstractmethods__']))}.")
    code_of(target)  # now, while the files on disk are the code that was imported
    summary = summary or (target.__doc__ or "").strip().partition("\n")[0]
    found.append(Entry(kind, name, package, summary, target, options_of(target)).with_defaults(defaults))
