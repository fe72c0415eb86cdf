"""Choosing a device and its precision, feeding it, and seeding."""

import ctypes
import hashlib
import math
import platform
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import TypeVar

import torch

from armorbench.errors import ArmorbenchError

T = TypeVar("T")


def pick_device(name: str | None = None) -> torch.device:
    """The named device, or the best one present."""
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    if name in (None, "auto"):
        return torch.device(gpus[0] if gpus else "cpu")
    wanted = {"cuda": "cuda:0"}.get(name.lower(), name.lower())
    if wanted not in ["cpu", *gpus]:
        raise ArmorbenchError(f"Device '{name}' is not available. Choose from: {', '.join(['cpu', *gpus])}.")
    return torch.device(wanted)


def gradient_precision(device: torch.device) -> torch.dtype:
    """The type that networks compute in while training and crafting. Scoring is always float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported()  # emulated bfloat16 is slower than float32
    return torch.bfloat16 if native else torch.float32


@dataclass(frozen=True)
class Hardware:
    """What a result depends on, of the machine that computes it."""

    device: torch.device
    precision: str

    @classmethod
    def here(cls, device: str | None = None) -> "Hardware":
        chosen = pick_device(device)
        return cls(chosen, str(gradient_precision(chosen)).removeprefix("torch."))


def mixed_precision(device: torch.device) -> torch.autocast:
    return torch.autocast(
        "cuda" if device.type == "cuda" else "cpu", torch.bfloat16, gradient_precision(device) == torch.bfloat16
    )


@contextmanager
def seeded(*labels: object) -> Iterator[None]:
    """Within the block, torch's random draws depend on `labels` alone. The caller's CPU stream then carries on."""
    seed = int.from_bytes(hashlib.sha256(repr(labels).encode()).digest()[:7])
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        if torch.cuda.is_initialized():
            torch.cuda.manual_seed_all(seed)
        yield


def uniform(low: float, high: float, *shape: int) -> torch.Tensor:
    """Uniform draws, made on the CPU so that a seed means the same on every device."""
    return torch.empty(shape).uniform_(low, high)


def upload(values: torch.Tensor, device: torch.device) -> torch.Tensor:
    """Send a CPU tensor to `device`. A plain `.to` would wait until a GPU has finished all its queued work."""
    pinned = values.pin_memory() if device.type == "cuda" and values.device.type == "cpu" else values
    return pinned.to(device, non_blocking=device.type != "cpu")


class Portions:
    """Runs a job on a batch in more and more parts, until a part fits in the device's memory. It remembers how many."""

    def __init__(self) -> None:
        self.count = 1

    def run(self, size: int, job: Callable[[list[range]], T]) -> T:
        """`job` gets the parts of `range(size)`, and must start afresh on each call."""
        while True:
            step = math.ceil(size / self.count)
            try:
                return job([range(start, min(size, start + step)) for start in range(0, size, step)])
            except torch.OutOfMemoryError:
                if step == 1:
                    raise
                self.count *= 2


@cache
def reuse_freed_memory() -> None:
    """Stop glibc from handing a step's activations back to the kernel, only to fault them in again on the next."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        ctypes.CDLL(None).mallopt(trim_threshold, 512 << 20)
        ctypes.CDLL(None).mallopt(mmap_threshold, 32 << 20)
