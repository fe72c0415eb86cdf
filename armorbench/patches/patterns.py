"""Random patch designs, as starts for attacks and as training material for defenses."""

import torch
import torch.nn.functional as F
from torch import Tensor

_LARGEST_GRID = (4, 5)


def colour_blocks(count: int, shape: tuple[int, int, int], grid: tuple[int, int] = _LARGEST_GRID) -> Tensor:
    """`[count, 3, h, w]` of strong colours, in up to `grid` rows and columns, half of them sharp and half blended."""
    designs = []
    for _ in range(count):
        rows, columns = (int(torch.randint(1, most + 1, ())) for most in grid)
        cells = (torch.rand(1, 3, rows, columns) * 3 - 1).clamp(0, 1)
        designs.append(F.interpolate(cells, shape[1:], mode="nearest" if torch.rand(()) < 0.5 else "bilinear"))
    return torch.cat(designs) if designs else torch.zeros(0, *shape)
