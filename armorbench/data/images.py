"""Reading image files as a viewer shows them."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps

from armorbench.errors import ArmorbenchError

_SUFFIXES = {".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp", ".webp"}
_ON_ITS_SIDE = {5, 6, 7, 8}  # EXIF orientations


def list_images(folder: Path) -> list[Path]:
    """The images in a folder, by name, without hidden files."""
    found = [path for path in folder.glob("[!.]*") if path.suffix.lower() in _SUFFIXES]
    if not found:
        raise ArmorbenchError(f"{folder} holds no images." if folder.is_dir() else f"{folder} is not a folder.")
    return sorted(found)


@contextmanager
def _open(path: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(path) as file:
            yield file
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise ArmorbenchError(f"{path}: cannot read this image ({error}).") from error


def image_size(path: Path) -> tuple[int, int]:
    """Upright width and height."""
    with _open(path) as file:
        width, height = file.size
        return (height, width) if file.getexif().get(ExifTags.Base.Orientation) in _ON_ITS_SIDE else (width, height)


def read_image(path: Path) -> Image.Image:
    """Upright 8-bit RGB. What is transparent becomes white, as on paper."""
    with _open(path) as file:
        picture = ImageOps.exif_transpose(file)
        if picture.mode.startswith("I;16"):  # `convert` would clip it
            picture = Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
        if picture.has_transparency_data:
            picture = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture.convert("RGBA"))
        return picture.convert("RGB")
