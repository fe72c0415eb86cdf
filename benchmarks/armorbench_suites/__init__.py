"""The built-in suites. A file's first line is its summary."""

from pathlib import Path

from armorbench import Register, hookimpl


@hookimpl
def register_suites(register: Register) -> None:
    for path in sorted(Path(__file__).parent.glob("*.toml")):
        register(path.stem, path, summary=path.read_text(encoding="utf-8").partition("\n")[0].lstrip("# "))
