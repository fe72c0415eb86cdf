"""Reading image files as a viewer shows them."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps

from armorbench import limits
from armorbench.errors import ArmorbenchError

SUFFIXES = {".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp", ".webp"}
ON_ITS_SIDE = {5, 6, 7, 8}  # EXIF orientations

if Image.MAX_IMAGE_PIXELS:  # Pillow's own limit is below an orthophoto's size
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, limits.IMAGE_PIXELS)


def list_images(folder: Path) -> list[Path]:
    """The images in a folder, by name, without hidden files."""
    found = [path for path in folder.glob("[!.]*") if path.suffix.lower() in SUFFIXES]
    if not found:
        raise ArmorbenchError(f"{folder} holds no images." if folder.is_dir() else f"{folder} is not a folder.")
    return sorted(found)


@contextmanager
def _open(path: Path) -> Iterator[Image.Image]:
    too_large = f"{path} is past the limit of {limits.IMAGE_PIXELS:,} pixels. Cut it into parts."
    try:
        limits.require_within(path, limits.IMAGE_BYTES)
        with Image.open(path) as file:
            if file.width * file.height > limits.IMAGE_PIXELS:
                raise ArmorbenchError(too_large)
            yield file
    except Image.DecompressionBombError as error:
        raise ArmorbenchError(too_large) from error
    except (OSError, SyntaxError, ValueError) as error:
        raise ArmorbenchError(f"{path}: cannot read this image ({error}).") from error


def _orientation(file: Image.Image) -> int:
    # Pillow turns a TIFF by itself. It would decode a whole PNG just to look for a tag behind the pixels.
    if file.format == "TIFF" or (file.format == "PNG" and "exif" not in file.info):
        return 1
    return int(file.getexif().get(ExifTags.Base.Orientation) or 1)


def orientation(path: Path) -> int:
    """The EXIF code of the turn that makes the stored pixels upright."""
    with _open(path) as file:
        return _orientation(file)


def image_size(path: Path) -> tuple[int, int]:
    """Upright width and height."""
    with _open(path) as file:
        return (file.height, file.width) if _orientation(file) in ON_ITS_SIDE else (file.width, file.height)


def read_image(path: Path) -> Image.Image:
    """Upright 8-bit RGB. What is transparent becomes white, as on paper."""
    with _open(path) as picture:
        if _orientation(picture) != 1:
            ImageOps.exif_transpose(picture, in_place=True)
        picture.load()
        if picture.mode in ("I", "F"):
            raise ArmorbenchError(f"{path} has 32-bit values, whose white level is unknown. Save it with 8 or 16 bits.")
        if picture.mode.startswith("I;16"):  # `convert` would clip it
            picture = Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
        if picture.has_transparency_data:
            paper, ink = Image.new("RGB", picture.size, "white"), picture.convert("RGBA")
            paper.paste(ink, mask=ink)
            paper.info = picture.info
            return paper
        return picture if picture.mode == "RGB" else picture.convert("RGB")
