"""A row's defended detector as a run's folder keeps it: enough to rebuild it with neither the data nor the store."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel
from torch import Tensor

from armorbench.data.scaling import Scaling
from armorbench.errors import ArmorbenchError
from armorbench.files import sha256
from armorbench.registry.catalogue import Kind, Registry
from armorbench.registry.fingerprint import options
from armorbench.registry.options import to_json
from armorbench.runner.cast import Member


class Part(BaseModel):
    """One plugin."""

    name: str
    options: dict[str, Any]
    files: list[str]  # the SHA-256 of each of its `files()`

    @classmethod
    def of(cls, member: Member[Any]) -> "Part":
        values = options(member.plugin)
        values |= {name: value.expanduser().absolute() for name, value in values.items() if isinstance(value, Path)}
        files = [*map(sha256, member.plugin.files())]
        return cls(name=member.entry.variant_of or member.name, options=to_json(values), files=files)

    def build(self, kind: Kind, registry: Registry) -> Any:
        plugin = registry.get(kind, self.name).with_defaults(self.options).build()
        for path, digest in zip(plugin.files(), self.files, strict=False):
            if not path.is_file() or sha256(path) != digest:
                raise ArmorbenchError(f"{path} is gone, or has changed since the run. Put the run's file back there.")
        return plugin


class Recipe(BaseModel):
    """What `models/DEFENSE.json` holds."""

    format: Literal[1] = 1
    detector: Part
    wrappers: list[Part]  # the defenses that are more than weights, innermost first
    weights: str | None  # a safetensors file beside it; none for the base weights
    scaling: Scaling
    frame_side: int  # px: the longer side of a usual frame or tile, after scaling
    car_length: float


@dataclass(frozen=True)
class Model:
    recipe: Recipe
    weights: dict[str, Tensor]
