"""A patch as a PDF at true size."""

import io
import math
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np

from armorbench.data.images import read_image
from armorbench.errors import ArmorbenchError, unknown
from armorbench.files import require_new, write_atomically
from armorbench.patches.patch import PIECES, WIDTH_IN_CARS

_PAPERS = {"a4": (297.0, 210.0), "a3": (420.0, 297.0), "letter": (279.4, 215.9)}  # mm, landscape
_MARGIN = 10.0  # mm that office printers cannot reach
_NARROWEST, _WIDEST_TILED = 10, 10_000  # mm
_WIDEST_PAGE = 5080  # mm, the largest that PDF allows
_INCH = 25.4


@dataclass(frozen=True)
class Printout:
    pieces: int
    width: float  # mm, of each piece
    height: float
    pages: int


def print_patch(
    patch: str | Path, to: str | Path, *, car_length: float = 4600, width: float | None = None, paper: str | None = None
) -> Printout:
    """Write a new PDF with each piece of the patch on a page of its own size, or tiled over sheets of `paper`.

    Lengths are in millimetres. A run's patch knows its size against a car; any other image needs `width`.
    """
    from matplotlib.backends.backend_pdf import PdfPages  # slow to import
    from matplotlib.figure import Figure

    picture = read_image(Path(patch))
    if width is None and WIDTH_IN_CARS not in picture.info:
        raise ArmorbenchError(f"{patch} is not a run's patch, so its size is unknown. Give --width in millimetres.")
    width = float(picture.info[WIDTH_IN_CARS]) * car_length if width is None else width
    if not _NARROWEST <= width <= (_WIDEST_TILED if paper else _WIDEST_PAGE):
        raise ArmorbenchError(
            f"The patch would be {width:g} mm wide. Lengths are in mm, and it must be {_NARROWEST} to "
            f"{_WIDEST_PAGE} on one page, or up to {_WIDEST_TILED} with --paper."
        )
    if paper and paper.lower() not in _PAPERS:
        raise unknown("paper", paper, _PAPERS)
    require_new(Path(to))
    pieces = np.array_split(np.asarray(picture), int(picture.info.get(PIECES, 1)))
    size = np.array([width, width * pieces[0].shape[0] / picture.width]) / max(1, pieces[0].shape[0] / picture.width)
    page, margin = (np.array(_PAPERS[paper.lower()]), _MARGIN) if paper else (size, 0.0)
    tile = page - 2 * margin
    columns, rows = (math.ceil(count - 1e-9) for count in size / tile)
    file = io.BytesIO()
    with PdfPages(file) as pdf:
        for (number, piece), row, column in product(enumerate(pieces, 1), range(rows), range(columns)):
            figure = Figure(tuple(page / _INCH))
            axes = figure.add_axes((margin / page[0], margin / page[1], tile[0] / page[0], tile[1] / page[1]))
            axes.imshow(piece, extent=(0, size[0], size[1], 0), interpolation="none", aspect="auto")
            axes.set(xlim=(column * tile[0], (column + 1) * tile[0]), ylim=((row + 1) * tile[1], row * tile[1]))
            axes.set_axis_off()
            if paper:
                place = f"piece {number}, row {row + 1} of {rows}, column {column + 1} of {columns}"
                scale = f"a full tile is {tile[0]:g} x {tile[1]:g} mm"
                figure.text(margin / page[0], 0.55 * margin / page[1], f"{place}; {scale}", fontsize=7)
            pdf.savefig(figure)
    write_atomically(Path(to), file.getvalue())
    return Printout(len(pieces), float(size[0]), float(size[1]), len(pieces) * rows * columns)
