"""Errors that are the user's to fix. The command line shows them without a traceback."""

import traceback
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from pathlib import Path


class ArmorbenchError(Exception):
    """A bad name, option, file or plugin. The message says what to do."""


class PluginError(ArmorbenchError):
    """A plugin's own code failed. That costs its own cells, and not the run."""


def explain(error: BaseException) -> str:
    """The message of our own errors. For any other, also its type and the line of the plugin that it came from."""
    if isinstance(error, ArmorbenchError):
        return str(error)
    frames = traceback.extract_tb(error.__traceback__)
    core = Path(__file__).parent
    outside = [
        each for each in frames if core not in (path := Path(each.filename)).parents and "torch" not in path.parts
    ]
    where = [f" ({Path(each.filename).name}, line {each.lineno})" for each in outside or frames]
    return f"{type(error).__name__}: {error}{where[-1] if where else ''}"


def summary(problems: Sequence[str], shown: int = 10) -> ArmorbenchError:
    """One error for many files, so that they can all be mended in one go."""
    rest = [f"... and {len(problems) - shown} more."] * (len(problems) > shown)
    return ArmorbenchError("\n".join([*problems[:shown], *rest]))


def unknown(what: str, name: str, known: Iterable[str]) -> ArmorbenchError:
    """The error for a name that is not among `known`, with its nearest match."""
    known = sorted(known)
    nearest = get_close_matches(name.lower(), known, n=1, cutoff=0.5)
    hint = f" Did you mean '{nearest[0]}'?" if nearest else ""
    choices = f"Choose from: {', '.join(known)}." if known else "There are none."
    return ArmorbenchError(f"Unknown {what} '{name}'.{hint} {choices}")
