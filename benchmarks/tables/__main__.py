"""Rewrite the tables in the README and docs from the committed results. With --check, only fail if one is stale.

A table stands between `<!-- MODULE.NAME -->` and `<!-- end -->`, and is made by the function of that name here.
"""

import pkgutil
import re
import sys

from committed import BENCHMARKS


def fill(match: re.Match[str]) -> str:
    return f"<!-- {match[1]} -->\n\n{pkgutil.resolve_name(match[1])()}\n<!-- end -->"


for page in [BENCHMARKS.parent / "README.md", *BENCHMARKS.parent.glob("docs/*.md")]:
    old = page.read_text(encoding="utf-8")
    new = re.sub(r"<!-- (\w+\.\w+) -->\n.*?<!-- end -->", fill, old, flags=re.DOTALL)
    if new != old and "--check" in sys.argv:
        sys.exit(f"{page.name} is stale: run python benchmarks/tables")
    if new != old:
        page.write_text(new, encoding="utf-8")
