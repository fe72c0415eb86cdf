"""Detectors whose base weights are a safetensors file."""

from abc import abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from armorbench import Detector, Network, load_weights


@dataclass(frozen=True, kw_only=True)
class Shipped(Detector):
    filename: ClassVar[str]

    weights: Path | None = None  # a file from `armorbench pretrain`, in place of the shipped one

    @abstractmethod
    def architecture(self) -> Network:
        """The network with random weights."""

    def files(self) -> list[Path]:
        return [self.weights.expanduser() if self.weights else Path(__file__).parent / "weights" / self.filename]

    def network(self) -> Network:
        return load_weights(self.architecture(), self.files()[0])

    def untrained(self) -> Network:
        return self.architecture()
