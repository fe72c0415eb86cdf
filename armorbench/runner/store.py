"""The content-addressed store: one checksummed safetensors file for each finished task."""

import contextlib
import hashlib
import json
import os
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from filelock import BaseFileLock, FileLock
from safetensors import SafetensorError, safe_open
from torch import Tensor

from armorbench.files import cache_dir, replacing


@dataclass(frozen=True)
class Artifact:
    tensors: dict[str, Tensor] = field(default_factory=dict)
    facts: dict[str, Any] = field(default_factory=dict)  # JSON


@dataclass(frozen=True)
class Store:
    """A file's metadata holds the facts and a SHA-256 of all its content. Its access time is that of its last use."""

    root: Path = field(default_factory=cache_dir)
    # The files that were checked, and have not changed since.
    _sound: set[tuple[object, ...]] = field(default_factory=set, compare=False, repr=False)

    def path(self, key: str) -> Path:
        return self.root / "artifacts" / key

    def __contains__(self, key: str) -> bool:
        return self.path(key).is_file()

    def load(self, key: str, use: bool = True) -> Artifact | None:
        """The artifact, or `None` if it is missing or damaged. Its tensors are mapped, not copied."""
        path = self.path(key)
        try:
            stat = path.stat()
            with safe_open(path, "pt") as file:
                metadata, tensors = file.metadata() or {}, {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        except (FileNotFoundError, SafetensorError):
            return None
        state, facts = (key, stat.st_ino, stat.st_size, stat.st_mtime_ns), metadata.get("facts", "")
        if state not in self._sound and metadata.get("sha256") != _checksum(facts, tensors):
            return None
        self._sound.add(state)
        with contextlib.suppress(OSError):  # another user's file
            os.utime(path, ns=(time.time_ns() if use else stat.st_atime_ns, stat.st_mtime_ns))
        return Artifact(tensors, json.loads(facts))

    def save(self, key: str, artifact: Artifact) -> None:
        """Call it while holding `lock(key)`."""
        facts = json.dumps(artifact.facts, allow_nan=False)
        tensors = {name: value.detach().cpu().contiguous() for name, value in artifact.tensors.items()}
        for leftover in self.path(key).parent.glob(f".{key}.*.partial"):  # of a writer that was killed
            leftover.unlink()
        with replacing(self.path(key)) as partial:
            try:
                safetensors.torch.save_file(tensors, partial, {"facts": facts, "sha256": _checksum(facts, tensors)})
            except SafetensorError as error:
                raise OSError(str(error)) from error

    def lock(self, key: str) -> BaseFileLock:
        """Held while a task is computed, so that runs which share the store compute it once. A kill releases it."""
        return FileLock(self.root / "locks" / key)


def _checksum(facts: str, tensors: Mapping[str, Tensor]) -> str:
    checksum = hashlib.sha256(facts.encode())
    for name, value in sorted(tensors.items()):
        checksum.update(repr((name, value.dtype, value.shape)).encode())
        checksum.update(value.flatten().view(torch.uint8).numpy().data if value.numel() else b"")
    return checksum.hexdigest()
