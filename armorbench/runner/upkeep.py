"""Showing and pruning the store."""

import contextlib
import json
import os
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from filelock import Timeout
from safetensors import SafetensorError, safe_open

from armorbench.registry.fingerprint import core_fingerprint
from armorbench.runner.store import Store

_OURS = re.compile(r"([0-9a-f]{64})|\.([0-9a-f]{64})\.\w+\.partial")
_KINDS = {"read": "frames", "train": "weights", "craft": "patches", "score": "detections"}
_USELESS = ("of another version", "damaged or unfinished")


@dataclass(frozen=True)
class Item:
    path: Path
    key: str
    kind: str
    size: int  # bytes
    used: float  # seconds since the epoch


def contents(store: Store | None = None) -> list[Item]:
    """What the store holds, the longest unused first. Files that are not ours are not listed."""
    return sorted(_items(store or Store()), key=lambda item: item.used)


def _items(store: Store) -> Iterator[Item]:
    for path in (store.root / "artifacts").glob("*"):
        if name := _OURS.fullmatch(path.name):
            with contextlib.suppress(FileNotFoundError):  # another run is pruning too
                stat = path.stat()
                yield Item(
                    path, name[1] or name[2], _kind(path) if name[1] else _USELESS[1], stat.st_size, stat.st_atime
                )
                with contextlib.suppress(PermissionError):
                    os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))  # looking is not using


def _kind(path: Path) -> str:
    try:
        with safe_open(path, "pt") as file:
            facts = json.loads(file.metadata()["facts"])
        return _KINDS[facts["activity"]] if facts["core"] == core_fingerprint() else _USELESS[0]
    except (SafetensorError, ValueError, KeyError, TypeError):
        return _USELESS[1]


def prune(store: Store | None = None, *, older_than: float | None = None, max_bytes: float | None = None) -> list[Item]:
    """Remove what no run can use, what is unused for `older_than` days, and then the oldest until `max_bytes` remain.

    What a run is writing at this moment stays.
    """
    store = store or Store()
    items, removed = sorted(contents(store), key=lambda item: item.kind not in _USELESS), []
    total = sum(item.size for item in items)
    for item in items:
        stale = older_than is not None and item.used <= time.time() - older_than * 86400
        crowded = max_bytes is not None and total > max_bytes
        if stale or crowded or item.kind in _USELESS or store.load(item.key, use=False) is None:
            with contextlib.suppress(Timeout), store.lock(item.key).acquire(timeout=0):
                item.path.unlink(missing_ok=True)
                removed.append(item)
                total -= item.size
    return removed
