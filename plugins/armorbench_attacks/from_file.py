"""A patch from an image file."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from armorbench import Attack, Attacker, Patch, Placement, read_image

_FINEST = 4  # times the crafted resolution; the camera cannot see more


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
