"""ARMOR: Adversarial Robustness with Manifold-Oriented Training (arXiv 2608.29510)."""

from dataclasses import dataclass, replace
from typing import Annotated

from pydantic import Field

from armorbench import Defense, Geometry, MaskBackground, Phase, RandomPatches, Step, weather
from armorbench_defenses.ranges import CropSide, Length, NonNegative, PatchArea, Positive, Share


@dataclass(frozen=True, kw_only=True)
class Armor(Defense):
    """Random patches on the cars through three phases: raw, background-masked and hybrid images."""

    # Each phase's share of the training. 0 leaves one of the last two out.
    raw: Positive = 1.0
    masked: NonNegative = 1.0
    hybrid: NonNegative = 1.0

    weather: bool = True
    patched: Share = 1.0  # of the cars
    patch_area: PatchArea | None = None  # by default the attacker's
    patch_cells: Annotated[int, Field(ge=1, le=256)] | None = 8  # noise values along a patch's long side
    hybrid_masked: Share = 0.5  # of the images in the last phase
    lr: Positive = 1e-3
    crop: CropSide = 96
    training_length: Length = 1.0

    def recipe(self, geometry: Geometry) -> list[Phase]:
        geometry = replace(geometry, area=self.patch_area or geometry.area)
        augment: list[Step] = [RandomPatches(geometry, self.patched, self.patch_cells)]
        if self.weather:
            augment.append(weather)
        # Masking comes last, so the background stays black whatever the weather.
        phases: list[tuple[float, list[Step]]] = [
            (self.raw, augment),
            (self.masked, [*augment, MaskBackground()]),
            (self.hybrid, [*augment, MaskBackground(self.hybrid_masked)]),
        ]
        return [Phase(steps, share, self.lr, self.crop) for share, steps in phases if share]
