"""Where patches go and how large they are."""

import math
from dataclasses import dataclass, replace
from typing import Literal

import torch
from torch import Tensor

from armorbench import protocol
from armorbench.data.boxes import Boxes, centres, sizes

Placement = Literal["on", "end", "off"]  # on the roof, towards one end, or three strips on the ground around the car

# Du et al.'s bracket, in car lengths.
_STRIPS = 3
_STRIP_SIZE = torch.tensor([37.6, 2.35]) / 36
_STRIP_DISTANCE = torch.tensor([22.5, 14.0]) / 36  # from the car's centre: of the end strip, and of the side strips
OFF_SHAPE = (3, _STRIPS * 4, 64)  # the strips, one below another


@dataclass(frozen=True)
class Rectangles:
    """One for each copy of a patch, on the CPU."""

    image: Tensor  # [N]
    centre: Tensor  # [N, 2] px
    size: Tensor  # [N, 2] px, along the patch's own width and height
    angle: Tensor  # [N] radians, clockwise on screen

    def __len__(self) -> int:
        return len(self.image)


def pieces(pixels: Tensor, placement: Placement) -> Tensor:
    """The separately printed parts of a patch, `[K, 3, h, w]`; or of several patches, `[N, K, 3, h, w]`."""
    return torch.stack(pixels.chunk(_STRIPS if placement == "off" else 1, -2), -4)


@dataclass(frozen=True)
class Geometry:
    """The size of patches at one site."""

    area: float  # share of a car's box under an ON patch
    median_box: tuple[float, float]  # length and width in px
    upright: bool = False  # as in Du et al.: every car counts as a horizontal median car

    @property
    def _largest_box(self) -> float:
        return protocol.BOX_AREA_CAP * math.prod(self.median_box)

    def shape(self, placement: Placement = "on") -> tuple[int, int, int]:
        """`[3, h, w]` of a patch with a value for every pixel that its largest copy covers."""
        if placement == "off":
            return OFF_SHAPE
        wide, high = protocol.PATCH_ASPECT
        unit = math.ceil(math.sqrt(self.area * self._largest_box / (wide * high)) * (1 + protocol.EOT_SIZE))
        return 3, high * unit, wide * unit

    def width_in_cars(self, placement: Placement) -> float:
        """The long side of one piece on the median car, in lengths of that car."""
        car = Boxes.stack([torch.tensor([[0, 0, *self.median_box]])])
        return float(self.place(car, placement).size[0, 0]) / self.median_box[0]

    def _measure(self, cars: Boxes) -> tuple[Tensor, Tensor]:
        """Each box's length and width `[N, 2]`, and its heading."""
        size = torch.tensor(self.median_box).expand(len(cars), 2) if self.upright else sizes(cars.xyxy)
        return size.sort(descending=True).values, (size[:, 1] > size[:, 0]) * (math.pi / 2)

    def on(self, cars: Boxes) -> Rectangles:
        """A patch at the centre of each box, long side along the box's long side."""
        size, heading = self._measure(cars)
        aspect = torch.tensor(protocol.PATCH_ASPECT)
        unit = (self.area * size.prod(1).clamp(max=self._largest_box) / aspect.prod()).sqrt()
        return Rectangles(cars.image, centres(cars.xyxy), unit[:, None] * aspect, heading)

    def end(self, cars: Boxes) -> Rectangles:
        """The same patch, on the bonnet or the boot."""
        size, heading = self._measure(cars)
        centred, along = self.on(cars), torch.stack([heading.cos(), heading.sin()], 1)
        return replace(centred, centre=centred.centre + protocol.OFF_CENTRE * size[:, :1] * along)

    def place(self, cars: Boxes, placement: Placement) -> Rectangles:
        return {"on": self.on, "end": self.end, "off": self.off}[placement](cars)

    def off(self, cars: Boxes) -> Rectangles:
        """Three strips for each box in turn: one along each side, and one across an end."""
        size, heading = self._measure(cars)
        length = size[:, :1].clamp(max=math.sqrt(protocol.BOX_AREA_CAP) * self.median_box[0])
        # A wide or very long box pushes its strips outwards, or they would vanish under it.
        along, across = torch.maximum(_STRIP_DISTANCE * length, size / 2 + _STRIP_SIZE[1] * length).unbind(1)
        offset = torch.stack([1j * across, -1j * across, along + 0j], 1) * torch.exp(1j * heading)[:, None]
        return Rectangles(
            cars.image.repeat_interleave(_STRIPS),
            (centres(cars.xyxy)[:, None] + torch.view_as_real(offset)).flatten(0, 1),
            length.repeat_interleave(_STRIPS, 0) * _STRIP_SIZE,
            (heading[:, None] + torch.tensor([0, 0, math.pi / 2])).flatten(),
        )
