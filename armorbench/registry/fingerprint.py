"""Digests of everything that decides a result: code, options, files and library versions."""

import ast
import dataclasses
import hashlib
import json
import sys
import uuid
from collections.abc import Iterator
from functools import cache, lru_cache
from importlib.metadata import PackageNotFoundError, version
from importlib.util import resolve_name
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from armorbench.contracts import Plugin
from armorbench.errors import ArmorbenchError
from armorbench.files import sha256
from armorbench.registry.options import to_json

_CORE = Path(__file__).parents[1]
_COMPUTING = (
    "*.py",
    "data/**/*.py",
    "patches/*.py",
    "training/*.py",
    "scoring/*.py",
    "runner/work.py",
    "runner/artifacts.py",
)
_LIBRARIES = ("torch", "torchvision", "ultralytics", "numpy", "pillow", "opencv-python", "segment-anything")
_CODE = WeakKeyDictionary[type, list[list[str]]]()


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(to_json(parts), sort_keys=True).encode()).hexdigest()


@cache
def library_versions() -> dict[str, str]:
    versions = {}
    for name in _LIBRARIES:
        try:
            versions[name] = version(name)
        except PackageNotFoundError:  # OpenCV has several distributions
            continue
    return versions


@cache
def core_fingerprint() -> str:
    """The core's code that computes artifacts, and the libraries under it."""
    files = sorted(path for pattern in _COMPUTING for path in _CORE.glob(pattern))
    return digest([_parse(path.read_bytes())[0] for path in files], library_versions())


def options(plugin: Any) -> dict[str, object]:
    fields = dataclasses.fields(plugin) if dataclasses.is_dataclass(plugin) else ()
    return {field.name: getattr(plugin, field.name) for field in fields if field.init}


def fingerprint(plugin: Plugin) -> str:
    """A plugin's class, its options, the code that it imports, and the content of its files."""
    values = options(plugin)
    files = [*plugin.files(), *(value for value in values.values() if isinstance(value, Path) and value.is_file())]
    for path in files:
        if not path.is_file():
            raise ArmorbenchError(f"{path} is not a file.")
    # Paths are left out, so that moving a file changes nothing.
    settings = {name: value for name, value in values.items() if value not in files}
    return digest(
        type(plugin).__qualname__, settings, code_of(type(plugin)), [sha256(path) for path in dict.fromkeys(files)]
    )


def code_of(plugin: type) -> list[list[str]]:
    """Digests of a class's source as it was when first asked for. A file that is edited later is not what runs."""
    if plugin not in _CODE:
        modules = sorted({base.__module__ for base in plugin.__mro__ if issubclass(base, Plugin)})
        _CODE[plugin] = [_code(module) for module in modules if module.partition(".")[0] != "armorbench"]
    return _CODE[plugin]


def _code(module: str) -> list[str]:
    """Digests of a module and of what it imports from its own package or project folder, at any depth."""
    source = Path(getattr(sys.modules.get(module), "__file__", None) or "")
    if source.suffix != ".py" or not source.is_file():
        # Code from a notebook or a prompt cannot be read, so only this very class is the same.
        return [uuid.uuid4().hex]
    root = source.parents[module.count(".") + (source.name == "__init__.py")]
    installed = root.name in ("site-packages", "dist-packages")
    digests: dict[Path, str] = {}
    todo = [source]
    while todo:
        path = todo.pop()
        if path in digests:
            continue
        digests[path], imports = _parse(path.read_bytes())
        package = ".".join(path.parent.relative_to(root).parts)
        for name in imports:
            if name.startswith(".") and not package:
                continue
            parts = resolve_name(name, package).split(".")
            if parts[0] != "armorbench" and (parts[0] == module.partition(".")[0] or not installed):
                stem = root.joinpath(*parts)
                todo += [file for file in (stem.with_suffix(".py"), stem / "__init__.py") if file.is_file()]
    return sorted(digests.values())


@lru_cache(maxsize=512)
def _parse(source: bytes) -> tuple[str, tuple[str, ...]]:
    """A digest of the syntax, which comments and layout do not change, and the names that it imports."""
    tree = ast.parse(source)
    return digest(ast.dump(tree)), tuple(name for node in ast.walk(tree) for name in _imported(node))


def _imported(node: ast.AST) -> Iterator[str]:
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        base = "." * node.level + (node.module or "")
        yield base
        yield from (f"{base}.{alias.name}" if node.module else base + alias.name for alias in node.names)
