"""Patches from image files: the user's, and the fixed pool of transfer patches."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from armorbench import Attack, Attacker, Patch, Placement, read_image

_FINEST = 4  # times the crafted resolution; the camera cannot see more

# Fixed, so that a new row changes no other. Each was crafted on madison's training frames.
POOL = {path.stem: path for path in sorted((Path(__file__).parent / "pool").glob("*.png"))}


@dataclass(frozen=True, kw_only=True)
class FromFile(Attack):
    """Your own image, or another run's patch, stretched to the patch's shape."""

    knows = "nothing"

    path: Path
    placement: Placement = "on"

    def files(self) -> list[Path]:
        return [self.path.expanduser()]

    def craft(self, attacker: Attacker) -> Patch:
        picture = read_image(self.files()[0])
        if picture.height > picture.width:  # its long side lies along the car
            picture = picture.transpose(Image.Transpose.ROTATE_90)
        _, height, width = attacker.geometry.shape(self.placement)
        if picture.width > _FINEST * width or picture.width * height != picture.height * width:
            picture = picture.resize((_FINEST * width, _FINEST * height), Image.Resampling.BILINEAR)
        return Patch(torch.from_numpy(np.array(picture)).permute(2, 0, 1) / 255, self.placement)


@dataclass(frozen=True, kw_only=True)
class FromPool(Attack):
    """One of the fixed transfer patches."""

    knows = "nothing"

    patch: str

    def files(self) -> list[Path]:
        return [POOL.get(self.patch, Path(self.patch))]

    def craft(self, attacker: Attacker) -> Patch:
        return FromFile(path=self.files()[0]).craft(attacker)


def pool_patches(attacker: Attacker) -> list[Tensor]:
    """The pool, at the resolution that this attacker crafts at."""
    patches = [FromFile(path=path).craft(attacker).pixels for path in POOL.values()]
    size = attacker.geometry.shape()[1:]
    return [F.interpolate(pixels[None], size, mode="bilinear", antialias=True)[0].clamp(0, 1) for pixels in patches]
