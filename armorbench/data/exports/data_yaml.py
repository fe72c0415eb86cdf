"""Ultralytics' `data.yaml`, whose paths are often those of another machine."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from armorbench.data.exports.layout import parts, place, walk
from armorbench.data.frame import Split
from armorbench.data.images import SUFFIXES
from armorbench.data.labels.records import lines, read_text
from armorbench.errors import ArmorbenchError

_KEYS: dict[str, Split] = {"train": "train", "val": "validation", "valid": "validation", "test": "test"}


@dataclass(frozen=True)
class DataYaml:
    path: Path
    names: dict[str, str]  # by class id
    keypoints: bool
    images: dict[Split, list[Path]]
    missing: list[str]  # the splits that it names and that are not there


def read_data_yaml(path: Path) -> DataYaml | None:
    """`None` for YAML of another kind."""
    try:
        # Every value stays text: a class may be called `no`, and a folder `2024`.
        values = yaml.load(read_text(path).expandtabs(2), yaml.BaseLoader)
    except yaml.YAMLError as error:
        raise ArmorbenchError(f"{path}: this is not YAML. {' '.join(str(error).split())}") from error
    if not isinstance(values, dict) or not values.keys() & {"names", "train"}:
        return None
    images: dict[Split, list[Path]] = {}
    missing, base = [], str(values.get("path", ""))
    for key, split in _KEYS.items():
        entries = values.get(key) or []
        for entry in map(str, entries if isinstance(entries, list) else [entries]):
            if found := _locate(entry, base, path.parent):
                images.setdefault(split, []).extend(_images(found, base, path.parent))
            elif entry not in ("null", "~", "None"):
                missing.append(f"{key}: {entry}")
    return DataYaml(path, _names(values.get("names") or [], path), "kpt_shape" in values, images, missing)


def _names(names: Any, path: Path) -> dict[str, str]:
    if isinstance(names, list):
        names = dict(enumerate(names))
    if not (isinstance(names, dict) and all(str(key).isdecimal() for key in names)):
        raise ArmorbenchError(f"{path}: 'names' must be a list, or lines such as '0: car'.")
    return {str(int(key)): str(name) for key, name in names.items()}


def _locate(entry: str, base: str, home: Path) -> Path | None:
    """Where a written path leads. A copy beside the YAML goes before an original that is still on this machine."""
    steps, foreign = parts(entry), entry.startswith(("/", "\\", "..", "~")) or ":" in entry
    whole = steps if foreign else [*parts(base), *steps]
    # A bare `images` could be any split's, so a shortened path must keep a word that tells them apart.
    ends = [whole[start:] for start in range(len(whole)) if ".." not in whole[start:]]
    inside = [home.joinpath(*end) for end in ends if place(Path(*end)) or not place(Path(*steps[-2:]))]
    literal = [home / Path(each.replace("\\", "/")).expanduser() / entry.replace("\\", "/") for each in (base, "")]
    return next((Path(os.path.normpath(each)) for each in (*inside, *literal) if each.exists()), None)


def _images(found: Path, base: str, home: Path) -> list[Path]:
    if found.is_dir():
        return [path for path in walk(found) if path.suffix.lower() in SUFFIXES]
    listed = []
    for where, line in lines(found):
        image = _locate(line, "", found.parent) or _locate(line, base, home)
        if image is None:
            raise ArmorbenchError(f"{where}: the image '{line}' is not there.")
        listed.append(image)
    return listed
