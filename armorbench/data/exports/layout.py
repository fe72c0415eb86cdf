"""Finding an export's files, and reading the names of its folders."""

import os
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from armorbench.data.frame import Split

_SPLITS: dict[Split, str] = {"train": "train(ing|val)?", "validation": "val(id(ation)?)?|dev", "test": "test(ing)?"}
_ROLES = r"(jpeg|png)?images?|imgs?|photos|pictures|frames|labels?|labeltxt|annotations?|anns?|xml|txt|yolo|voc"
_SYSTEM = {"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information"}


def walk(folder: Path) -> Iterator[Path]:
    """Every file below `folder`, but for hidden and system files, and for our own `runs`."""
    for parent, folders, files in os.walk(folder, followlinks=True):
        above = {each.resolve() for each in Path(parent, "_").absolute().parents}
        folders[:] = [
            name
            for name in sorted(folders)
            if name[0] != "." and name not in {*_SYSTEM, "runs"} and Path(parent, name).resolve() not in above
        ]
        yield from (Path(parent, name) for name in sorted(files) if name[0] != ".")


def folded(name: str) -> str:
    """The same for names that Windows or macOS take for the same."""
    return unicodedata.normalize("NFC", name).casefold()


def parts(written: str) -> list[str]:
    """Of a path that was written on any system."""
    return [part for part in re.split(r"[\\/]", written.strip()) if part not in ("", ".")]


def _words(path: Path) -> list[str]:
    return re.findall(r"[^\W_]+", folded(str(path)))


def place(folder: Path) -> tuple[str, ...]:
    """What is left of a relative folder without words such as `images` and `labels`. Partners have the same."""
    return tuple(word for word in _words(folder) if not re.fullmatch(_ROLES, word))


def split_named(path: Path) -> Split | None:
    """The split that a relative path names, such as `valid/images` or `instances_train2017`. The last name counts."""
    for word in reversed(re.sub(r"\btest dev\b", "test", " ".join(_words(path))).split()):
        for split, pattern in _SPLITS.items():
            if re.fullmatch(rf"({pattern})\d*", word):
                return split
    return None
