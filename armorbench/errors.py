"""Errors that are the user's to fix. The command line shows them without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class ArmorbenchError(Exception):
    """A bad name, option, file or plugin. The message says what to do."""


def unknown(what: str, name: str, known: Iterable[str]) -> ArmorbenchError:
    """The error for a name that is not among `known`, with its nearest match."""
    known = sorted(known)
    nearest = get_close_matches(name.lower(), known, n=1, cutoff=0.5)
    hint = f" Did you mean '{nearest[0]}'?" if nearest else ""
    choices = f"Choose from: {', '.join(known)}." if known else "There are none."
    return ArmorbenchError(f"Unknown {what} '{name}'.{hint} {choices}")
