"""Where patches go and how large they are."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from armorbench import protocol
from armorbench.data.boxes import Boxes, areas, centres, sizes


@dataclass(frozen=True)
class Placements:
    """One rectangle for each copy of a patch, on the CPU."""

    image: Tensor  # [N]
    centre: Tensor  # [N, 2] px
    size: Tensor  # [N, 2] px, along the patch's own width and height
    angle: Tensor  # [N] radians, clockwise on screen

    def __len__(self) -> int:
        return len(self.image)


@dataclass(frozen=True)
class Geometry:
    """The size of the ON patch at one site."""

    area: float  # share of a car's box
    median_box: tuple[float, float]  # length and width in px

    @property
    def _largest_box(self) -> float:
        return protocol.BOX_AREA_CAP * math.prod(self.median_box)

    @property
    def shape(self) -> tuple[int, int, int]:
        """`[3, h, w]` of a patch with a value for every pixel that its largest copy covers."""
        wide, high = protocol.PATCH_ASPECT
        unit = math.ceil(math.sqrt(self.area * self._largest_box / (wide * high)) * (1 + protocol.EOT_SIZE))
        return 3, high * unit, wide * unit

    def on(self, cars: Boxes) -> Placements:
        """A patch at the centre of each box, long side along the box's long side."""
        aspect = torch.tensor(protocol.PATCH_ASPECT)
        unit = (self.area * areas(cars.xyxy).clamp(max=self._largest_box) / aspect.prod()).sqrt()
        width, height = sizes(cars.xyxy).unbind(1)
        return Placements(cars.image, centres(cars.xyxy), unit[:, None] * aspect, (height > width) * (math.pi / 2))
