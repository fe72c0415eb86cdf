"""The one patch optimiser. It moves any number of patches at once, in one batch."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import torch
from torch import Tensor

from armorbench.data.boxes import Boxes
from armorbench.data.crops import Batch, Step, around_cars, crop_side, sample_crops
from armorbench.data.frames import Frames
from armorbench.devices import Portions, mixed_precision, upload
from armorbench.network import Candidates
from armorbench.patches.losses import Objective
from armorbench.patches.placement import Geometry, Placement
from armorbench.patches.render import apply_patch
from armorbench.protocol import CAR_LENGTH, CROP, Effort

Optimiser = Callable[[list[Tensor]], torch.optim.Optimizer]

_JITTER = 1 / 6  # crop sides: at 96 px a whole cell of the coarsest head that finds cars, so no alignment is favoured
_WIDEST_VIEW = 256  # px at the protocol's scale, of what an input transform is shown


@dataclass(frozen=True, kw_only=True)
class Scene:
    """How a patch reaches the detector while it is crafted."""

    frames: Frames
    geometry: Geometry
    placement: Placement
    network: Callable[[Tensor], Candidates]
    crop: int = CROP  # px at the protocol's scale
    before: Sequence[Step] = ()  # what happens to the ground before the patch is pasted
    views: Sequence[Step] = ()  # and to the image after
    # A defense's input transform. It may depend on the whole frame, so it gets wide views, which are cropped after.
    transform: Callable[[Tensor], Tensor] | None = None

    def sample(self, cars: Boxes, crops: int, patches: int = 1) -> Batch:
        """An equal share of images for each of `patches`, which will give each about `crops` crops."""
        side = crop_side(self.frames, self.crop)
        if self.transform:
            side = max(side, min(crop_side(self.frames, _WIDEST_VIEW), int(self.frames.sizes.amin(1).median())))
            in_view = len(self.frames.cars) * side**2 / len(self.frames.pixels)
            crops = max(1, round(crops / max(1.0, in_view)))
        return sample_crops(self.frames, crops * patches, jitter=_JITTER * side, cars=cars, side=side)

    def dress(self, batch: Batch, pixels: Tensor, crops: int) -> tuple[Batch, Tensor]:
        """Crops with `[K, 3, h, w]` patches on, labelled with the cars in full view; and which patch each crop has."""
        owner = torch.arange(len(batch.images)) * len(pixels) // len(batch.images)
        for step in self.before:
            batch = step(batch)
        copies = pixels[0] if len(pixels) == 1 else pixels[upload(owner[batch.cars.image], pixels.device)]
        batch = apply_patch(batch, copies, self.geometry, self.placement)
        for step in self.views:
            batch = step(batch)
        visible = batch.visible()
        best = torch.zeros(len(pixels)).scatter_reduce(0, owner[batch.cars.image], visible, "amax")
        cars = batch.cars[visible >= 0.95 * best[owner[batch.cars.image]]]  # relative, for vehicles longer than a crop
        if not self.transform:
            return replace(batch, cars=cars), owner
        drawn = [torch.multinomial((owner[cars.image] == k).float(), crops, True) for k in range(len(pixels))]
        cars, side = cars[torch.cat(drawn)], crop_side(self.frames, self.crop)
        shown = batch.with_images(self.transform(batch.images))
        return around_cars(shown, cars, side, _JITTER * side), owner[cars.image]

    def look(self, batch: Batch) -> tuple[Candidates, Boxes]:
        """The network's candidates and the batch's cars, both at the protocol's scale, which objectives assume."""
        with mixed_precision(batch.images.device):
            boxes, logits = self.network(batch.images)
        if batch.car_length == CAR_LENGTH:
            return Candidates(boxes, logits), batch.cars
        zoom = CAR_LENGTH / batch.car_length
        return Candidates(boxes * zoom, logits), Boxes(batch.cars.xyxy * zoom, batch.cars.image)


@dataclass
class Descent:
    """Patches `[K, 3, h, w]` on their way down, each on its own objective and its own crops."""

    scene: Scene
    pixels: Tensor
    objectives: Sequence[Objective]
    penalty: Callable[[Tensor], Tensor] | None = None  # of one patch
    steepest: Tensor = field(init=False)  # [K]: the largest gradient that the detector has given each patch

    def __post_init__(self) -> None:
        self.pixels = upload(self.pixels.detach().clone(), self.scene.frames.pixels.device).requires_grad_()
        self.steepest = torch.zeros(len(self.pixels), device=self.pixels.device)

    def steps(self, cars: Boxes, effort: Effort, optimiser: Optimiser) -> Iterator[int]:
        """Take `effort.steps` steps under EoT on crops of `cars`, with cosine decay, yielding after each."""
        descent, portions = optimiser([self.pixels]), Portions()
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(descent, effort.steps)
        for step in range(1, effort.steps + 1):
            batch = self.scene.sample(cars, effort.crops, len(self.pixels))
            batch, owner = self.scene.dress(batch, self.pixels, effort.crops)
            gradient = portions.run(len(owner), partial(self._gradient, batch, owner)).nan_to_num(0, 0, 0)
            self.steepest = self.steepest.maximum(gradient.abs().amax((1, 2, 3)))
            self.pixels.grad = gradient
            if self.penalty:
                torch.stack([*map(self.penalty, self.pixels)]).sum().backward()
            descent.step()
            schedule.step()
            self.pixels.data.clamp_(0, 1)
            yield step

    def _gradient(self, batch: Batch, owner: Tensor, parts: list[range]) -> Tensor:
        total = torch.zeros_like(self.pixels)
        for part in parts:
            candidates, cars = self.scene.look(batch.part(part))
            wearing = owner[part.start : part.stop][cars.image]
            terms = [
                self.objectives[k](candidates, cars[wearing == k])
                * (int((owner[part] == k).sum()) / int((owner == k).sum()))
                for k in wearing.unique().tolist()
            ]
            if terms and (loss := torch.stack(terms).sum()).requires_grad:
                last = part is parts[-1]
                total += torch.autograd.grad(loss, self.pixels, retain_graph=not last, materialize_grads=True)[0]
        return total
