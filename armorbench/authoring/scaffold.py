"""A new plugin's package."""

import importlib.util
import re
from pathlib import Path

from armorbench.errors import ArmorbenchError
from armorbench.files import require_new, write_atomically
from armorbench.registry.catalogue import Registry


def new_plugin(name: str, parent: str | Path = ".", *, registry: Registry | None = None) -> Path:
    """Write a working defense with a test into the new folder `name`, and return that."""
    from jinja2 import Environment, PackageLoader

    if not re.fullmatch(r"[a-z]([a-z0-9_-]*[a-z0-9])?", name) or name == "all":
        raise ArmorbenchError(f"'{name}' cannot be a name: start with a letter, use a-z, 0-9, - and _, and not 'all'.")
    for entry in (registry or Registry.discover()).entries:
        if entry.name == name:
            raise ArmorbenchError(f"'{name}' is taken by a {entry.kind} of the package '{entry.package}'.")
    folder, module = Path(parent, name), f"armorbench_{name.replace('-', '_')}"
    if importlib.util.find_spec(module):
        raise ArmorbenchError(f"'{name}' would hide the installed module {module}. Choose another name.")
    require_new(folder)
    words = re.sub(r"[-_]", " ", name).title().replace(" ", "")
    names = {"name": name, "module": module, "cls": words if len(words) > 5 else f"{words}Defense"}  # not `None` or `F`
    templates = Environment(loader=PackageLoader("armorbench.authoring"), keep_trailing_newline=True)
    for template, path in {
        "pyproject.toml": "pyproject.toml",
        "README.md": "README.md",
        "module.py": f"src/{module}.py",
        "test.py": f"tests/test_{module}.py",
    }.items():
        write_atomically(folder / path, templates.get_template(f"{template}.jinja").render(names).encode())
    return folder
