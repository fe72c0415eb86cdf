"""Keeping names from users and plugins as plain text, in each format that would act on them."""

import csv
import io
import re
from collections.abc import Mapping, Sequence

_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}


def markdown_text(name: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&#!~$])", r"\\\1", " ".join(name.split()))


def latex_text(name: str) -> str:
    return re.sub(r"[\\~^&%$#_{}]", lambda match: _LATEX.get(match[0], f"\\{match[0]}"), " ".join(name.split()))


def csv_text(lines: Sequence[Mapping[str, object]]) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, [*lines[0]], lineterminator="\n")
    writer.writeheader()
    writer.writerows({name: _csv_value(value) for name, value in line.items()} for line in lines)
    return text.getvalue()


def _csv_value(value: object) -> object:
    """A spreadsheet would run some text as a formula."""
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) else value
