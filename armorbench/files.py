"""Where data and the store live, and writing a file whole or not at all."""

import hashlib
import os
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

from armorbench.errors import ArmorbenchError


def data_dir() -> Path:
    """Where `armorbench data fetch` puts sites. `ARMORBENCH_DATA` moves it."""
    return Path(os.environ.get("ARMORBENCH_DATA") or platformdirs.user_data_dir("armorbench")).expanduser()


def cache_dir() -> Path:
    """Where finished work is stored. `ARMORBENCH_CACHE` moves it."""
    return Path(os.environ.get("ARMORBENCH_CACHE") or platformdirs.user_cache_dir("armorbench")).expanduser()


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch path to write to. After a crash or a full disk, `path` holds either what it held, or all of that."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        partial.touch()
        usual = partial.stat().st_mode  # some writers make their files private
        yield partial
        partial.chmod(usual)
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_atomically(path: Path, *chunks: bytes) -> None:
    with replacing(path) as partial, partial.open("wb") as file:
        file.writelines(chunks)


def require_new(path: Path) -> None:
    """Before long work: make sure that its file can be written, and that writing it destroys nothing."""
    if path.exists():
        raise ArmorbenchError(f"{path} exists already. Choose another name, or move it away.")
    require_writable(path.parent)


def require_writable(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise ArmorbenchError(f"Cannot write to the folder {folder}: {error.strerror}.") from error
