"""A third party's defense, in a package of its own. It is installed separately from armorbench."""

from dataclasses import dataclass

from torch import Tensor

import armorbench


@dataclass(frozen=True)
class Desaturate(armorbench.Defense):
    """Drains the colour that printed patches rely on."""

    builds_on = "fine-tune"
    strength: float = 0.7

    def preprocess(self, images: Tensor) -> Tensor:
        return images.lerp(images.mean(1, keepdim=True), self.strength)


@armorbench.hookimpl
def register_defenses(register: armorbench.Register) -> None:
    register("desaturate", Desaturate)
