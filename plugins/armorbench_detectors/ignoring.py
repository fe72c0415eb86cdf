"""Which outputs of a detection head lie in an ignore region."""

from torch import Tensor

from armorbench import Boxes, boxes


def inside(regions: Boxes, points: Tensor, images: int) -> Tensor:
    """`[images, A]`: is each of the `[A, 2]` points inside one of the image's regions?"""
    return regions.any_per_image(boxes.contains(regions.to(points.device).xyxy[:, None], points), images)
