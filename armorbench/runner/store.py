"""The content-addressed store: one checksummed file for each finished task."""

import hashlib
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import safetensors.torch
from filelock import BaseFileLock, FileLock
from torch import Tensor

from armorbench.files import cache_dir, write_atomically

_DIGEST = 32  # bytes


@dataclass(frozen=True)
class Artifact:
    tensors: dict[str, Tensor] = field(default_factory=dict)
    facts: dict[str, Any] = field(default_factory=dict)  # JSON


@dataclass(frozen=True)
class Store:
    """A file is the SHA-256 of the rest, then a line of JSON, then safetensors."""

    root: Path = field(default_factory=cache_dir)

    def path(self, key: str) -> Path:
        return self.root / "artifacts" / key

    def __contains__(self, key: str) -> bool:
        return self.path(key).is_file()

    def load(self, key: str) -> Artifact | None:
        """The artifact, or `None` if it is missing or damaged."""
        if key not in self:
            return None
        with self.path(key).open("rb") as file:
            checksum, facts, tensors = file.read(_DIGEST), file.readline(), file.read()
        if checksum != _checksum(facts, tensors):
            return None
        return Artifact(safetensors.torch.load(tensors), json.loads(facts))

    def save(self, key: str, artifact: Artifact) -> None:
        """Call it while holding `lock(key)`."""
        facts = json.dumps(artifact.facts, allow_nan=False).encode() + b"\n"
        tensors = safetensors.torch.save({name: t.detach().cpu().contiguous() for name, t in artifact.tensors.items()})
        for leftover in self.path(key).parent.glob(f".{key}.*.partial"):  # of a writer that was killed
            leftover.unlink()
        write_atomically(self.path(key), _checksum(facts, tensors), facts, tensors)

    def lock(self, key: str) -> BaseFileLock:
        """Held while a task is computed, so that runs which share the store compute it once. A kill releases it."""
        return FileLock(self.root / "locks" / key)


def _checksum(facts: bytes, tensors: bytes) -> bytes:
    checksum = hashlib.sha256(facts)
    checksum.update(tensors)
    return checksum.digest()
