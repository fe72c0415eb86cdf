"""How a site, a score and a rank are written, in the terminal, on pictures and on the site alike."""

from armorbench.runner.ranking import Standing
from armorbench.runner.results import Context


def site_title(context: Context) -> str:
    condition = "" if context.condition == "none" else f", {context.condition}"
    return f"{context.site}{' (synthetic)' if context.synthetic else ''}{condition}"


def number(value: float | None) -> str:
    return "-" if value is None else f"{value:.2f}"


def place(standing: Standing) -> str:
    """`=` marks a rank that cannot be told apart from another."""
    if standing.unreliable:
        return "unreliable"
    return "-" if standing.rank is None else f"{standing.rank}{'=' * bool(standing.tied_with)}"
