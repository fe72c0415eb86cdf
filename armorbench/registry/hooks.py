"""The hooks that a module in the `armorbench` entry-point group may implement."""

from typing import Protocol

import pluggy

hookspec = pluggy.HookspecMarker("armorbench")
hookimpl = pluggy.HookimplMarker("armorbench")


class Register(Protocol):
    def __call__(self, name: str, plugin: type, /, **defaults: object) -> None:
        """Offer the class `plugin` as `name`. `defaults` replace those of its options."""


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
