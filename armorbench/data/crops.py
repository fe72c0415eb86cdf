"""Batches of small crops, cut from all frames with one gather."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from armorbench.data.boxes import Boxes, areas, centres
from armorbench.data.frames import Frames
from armorbench.devices import uniform, upload
from armorbench.protocol import CAR_LENGTH, CROP, PADDING

_OVERHANG = 12  # px that a crop may reach past its frame, as a padded whole frame does
_LEARNABLE = 0.6  # share of a car that must be in the crop for it to be a training target


@dataclass(frozen=True)
class Batch:
    """Images with their labels. Boxes stay on the CPU, and may reach past the image."""

    images: Tensor  # [B, 3, H, W] in [0, 1]
    cars: Boxes
    ignore: Boxes
    car_length: float = CAR_LENGTH  # px, of the site's median car

    def with_images(self, images: Tensor) -> "Batch":
        return replace(self, images=images)

    def part(self, images: range) -> "Batch":
        if len(images) == len(self.images):
            return self
        cars, ignore = (
            boxes[(boxes.image >= images.start) & (boxes.image < images.stop)] for boxes in (self.cars, self.ignore)
        )
        cars, ignore = (Boxes(boxes.xyxy, boxes.image - images.start) for boxes in (cars, ignore))
        return Batch(self.images[images.start : images.stop], cars, ignore, self.car_length)

    def transposed(self) -> "Batch":
        cars, ignore = (Boxes(boxes.xyxy[:, [1, 0, 3, 2]], boxes.image) for boxes in (self.cars, self.ignore))
        return Batch(self.images.transpose(2, 3), cars, ignore, self.car_length)

    def clip(self, boxes: Boxes) -> Boxes:
        height, width = self.images.shape[2:]
        return Boxes(boxes.xyxy.clamp(min=0).minimum(torch.tensor([width, height] * 2)), boxes.image)

    def labelled(self) -> Tensor:
        """Which pixels lie in a car's box or an ignore region, `[B, 1, H, W]`."""
        count, _, height, width = self.images.shape
        mask = np.zeros((count, 1, height, width), bool)
        boxes = self.clip(self.cars + self.ignore)
        for image, (left, top, right, bottom) in zip(
            boxes.image.tolist(), boxes.xyxy.round().int().tolist(), strict=True
        ):
            mask[image, :, top:bottom, left:right] = True
        return upload(torch.from_numpy(mask), self.images.device)

    def visible(self) -> Tensor:
        """The share of each car that lies inside its image."""
        return areas(self.clip(self.cars).xyxy) / areas(self.cars.xyxy)

    def targets(self) -> "Batch":
        """The labels to train on: clipped to the image, with slivers of cars ignored."""
        learnable = self.visible() >= _LEARNABLE
        return replace(
            self, cars=self.clip(self.cars[learnable]), ignore=self.clip(self.ignore + self.cars[~learnable])
        )


Step = Callable[[Batch], Batch]  # one augmentation


def whole_frame(frames: Frames, index: int) -> Batch:
    one = torch.tensor([index])
    return Batch(frames.image(index)[None], frames.cars.take(one), frames.ignore.take(one), frames.car_length)


def crop_side(frames: Frames, side: int = CROP) -> int:
    """The side of a crop that holds as much of these frames as `side` does at the protocol's scale."""
    return max(64, 32 * round(side * frames.car_length / CAR_LENGTH / 32))


def around_cars(batch: Batch, cars: Boxes, side: int, jitter: float) -> Batch:
    """A crop near each of `cars`, with that car as its only label. Gradients flow back to `batch`."""
    _, _, height, width = batch.images.shape
    corner = (centres(cars.xyxy) + uniform(-jitter, jitter, len(cars), 2) - side / 2).long()
    x, y = upload(corner[..., None] + torch.arange(side), batch.images.device).unbind(1)
    x, y, image = x[:, None, :], y[:, :, None], upload(cars.image, batch.images.device)[:, None, None]
    place = (image * height + y.clamp(0, height - 1)) * width + x.clamp(0, width - 1)
    pixels = batch.images.permute(0, 2, 3, 1).reshape(-1, 3).index_select(0, place.flatten()).view(-1, side, side, 3)
    outside = (x < 0) | (x >= width) | (y < 0) | (y >= height)
    moved = Boxes(cars.xyxy - corner.repeat(1, 2), torch.arange(len(cars)))
    images = pixels.masked_fill(outside[..., None], PADDING).permute(0, 3, 1, 2)
    return Batch(images, moved, Boxes.none(), batch.car_length)


def sample_crops(
    frames: Frames, count: int, *, jitter: float, anywhere: float = 0.0, cars: Boxes | None = None, side: int = CROP
) -> Batch:
    """Crops within `jitter` px of random `cars`, each flipped and turned at random.

    A share `anywhere` of them is taken from any place instead, so that training also sees empty ground.
    """
    cars = frames.cars if cars is None else cars
    chosen = cars[torch.randint(len(cars), (count,))]
    free = torch.rand(count) < anywhere
    index = torch.where(free, torch.randint(len(frames), (count,)), chosen.image)
    size = frames.sizes[index]
    near_car = centres(chosen.xyxy) + uniform(-jitter, jitter, count, 2)
    centre = torch.where(free[:, None], torch.rand(count, 2) * size, near_car)
    corner = (centre - side / 2).long().minimum(size - side + _OVERHANG).clamp(min=-_OVERHANG)
    return cut_crops(frames, index, corner, torch.rand(count, 2) < 0.5, torch.rand(count) < 0.5, side)


def cut_crops(frames: Frames, index: Tensor, corner: Tensor, flip: Tensor, transpose: Tensor, side: int) -> Batch:
    """Cut squares at `corner` `[B, 2]` of frames `index`, then flip x and y by `flip` `[B, 2]`, then transpose."""
    device, size = frames.pixels.device, frames.sizes[index]
    ramp = torch.arange(side)
    xy = corner[..., None] + torch.where(flip[..., None], side - 1 - ramp, ramp)  # [B, 2, side]
    # Each axis adds its term to a pixel's place in the buffer; one that is outside the frame makes the sum negative.
    terms = torch.stack([xy[:, 0], frames.offsets[index, None] + xy[:, 1] * size[:, :1]], 1)
    terms = terms.masked_fill((xy < 0) | (xy >= size[..., None]), -len(frames.pixels))
    columns, rows = upload(torch.where(transpose[:, None, None], terms.flip(1), terms), device).unbind(1)
    place = rows[:, :, None] + columns[:, None, :]
    images = frames.pixels.index_select(0, place.clamp(min=0).flatten()).view(-1, side, side, 3) / 255
    images = images.masked_fill_(place[..., None] < 0, PADDING).permute(0, 3, 1, 2)

    def move(boxes: Boxes) -> Boxes:
        boxes = boxes.take(index)
        points = boxes.xyxy.view(-1, 2, 2) - corner[boxes.image, None]
        points = torch.where(flip[boxes.image, None], side - points.flip(1), points)
        points = torch.where(transpose[boxes.image, None, None], points.flip(2), points)
        return Boxes(points.flatten(1), boxes.image)[((points[:, 1] > 0) & (points[:, 0] < side)).all(1)]

    return Batch(images, move(frames.cars), move(frames.ignore), frames.car_length)
