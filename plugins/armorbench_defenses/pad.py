"""PAD (Jing et al., CVPR 2024): find patches by their heat maps, and black them out."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Annotated

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from pydantic import Field
from torch import Tensor

from armorbench import Defense
from armorbench_defenses.eight_bit import Picture, pictures
from armorbench_defenses.pad_maps import QUALITIES, mutual_information, recompression, stretch
from armorbench_defenses.ranges import Share


@dataclass(frozen=True, kw_only=True)
class Pad(Defense):
    """Blacks out regions that stand out in mutual information and recompression error."""

    builds_on = "fine-tune"

    percentile: Annotated[float, Field(ge=0, le=100)] = 97.5
    information: Share = 0.75  # weight of the mutual-information map
    kernel: Annotated[int, Field(ge=1, le=64)] | None = 1  # unit of the morphology; none: 1/80 of the frame

    def hot(self, picture: Picture, qualities: range = QUALITIES) -> NDArray[np.bool_]:
        """The fused heat map after its threshold and morphology."""
        from scipy import ndimage  # takes a while to import

        grey = np.asarray(Image.fromarray(picture).convert("L"))
        maps = mutual_information(grey), recompression(picture, qualities)
        information, error = (np.floor(255 * stretch(each)) for each in maps)
        fused = np.floor(self.information * information + (1 - self.information) * error)
        mask = (fused > np.percentile(fused, self.percentile)).astype(np.uint8)
        # The authors filter grey values and then threshold, which for flat kernels is the same.
        unit = self.kernel or max(1, min(grey.shape) // 80)
        mask = ndimage.grey_opening(mask, 2 * unit)
        mask = ndimage.grey_closing(mask, 2 * unit - 1)  # two iterations of `unit`
        return np.asarray(ndimage.grey_opening(mask, 6 * unit - 1) > 0)  # two iterations of 3 `unit`

    def _hot_masks(self, images: Tensor, qualities: range) -> Tensor:
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            masks = list(pool.map(partial(self.hot, qualities=qualities), pictures(images)))
        return torch.from_numpy(np.stack(masks)).to(images.device)

    def masks(self, images: Tensor) -> Tensor:
        """What to black out, `[B, H, W]`."""
        return self._hot_masks(images, QUALITIES)

    def stand_in(self, images: Tensor) -> Tensor:
        """Three JPEG qualities instead of fifty. For `pad-s`, also no SAM."""
        return images * ~self._hot_masks(images, QUALITIES[8::17])[:, None]

    def preprocess(self, images: Tensor) -> Tensor:
        return images * ~self.masks(images)[:, None]
