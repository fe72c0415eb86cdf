"""The hooks that a module in the `armorbench` entry-point group may implement."""

from pathlib import Path
from typing import Protocol

import pluggy

hookspec = pluggy.HookspecMarker("armorbench")
hookimpl = pluggy.HookimplMarker("armorbench")


class Register(Protocol):
    def __call__(self, name: str, plugin: type | Path, /, **defaults: object) -> None:
        """Offer the class `plugin` as `name`. `defaults` replace those of its options, and `summary=` its docstring."""


@hookspec
def register_sites(register: Register) -> None:
    """Register subclasses of `Site`."""


@hookspec
def register_detectors(register: Register) -> None:
    """Register subclasses of `Detector`."""


@hookspec
def register_defenses(register: Register) -> None:
    """Register subclasses of `Defense`."""


@hookspec
def register_attacks(register: Register) -> None:
    """Register subclasses of `Attack`."""


@hookspec
def register_suites(register: Register) -> None:
    """Register the paths of suite files."""
