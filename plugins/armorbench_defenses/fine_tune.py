"""The paper's two baselines."""

from dataclasses import dataclass

from armorbench import Defense, Geometry, Phase, weather
from armorbench_defenses.ranges import CropSide, Positive


class Undefended(Defense):
    """The detector's base weights, with no training on the site."""


@dataclass(frozen=True, kw_only=True)
class FineTune(Defense):
    """Fine-tuning on the site's frames, under seven weather effects."""

    lr: Positive = 3e-4
    crop: CropSide = 96

    def recipe(self, geometry: Geometry) -> list[Phase]:
        return [Phase([weather], lr=self.lr, crop=self.crop)]
