"""Between batches of tensors and the 8-bit images that codecs work on."""

import io

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

Picture = NDArray[np.uint8]  # [H, W, 3], RGB


def pictures(images: Tensor) -> list[Picture]:
    return list((images.detach().clamp(0, 1) * 255).round().byte().permute(0, 2, 3, 1).contiguous().cpu().numpy())


def jpeg(picture: Picture, quality: int) -> Picture:
    """Through libjpeg and back, with 4:2:0 chroma."""
    file = io.BytesIO()
    Image.fromarray(picture).save(file, "JPEG", quality=quality, subsampling="4:2:0")
    return np.asarray(Image.open(file, formats=["JPEG"]))
