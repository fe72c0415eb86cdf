"""An Ultralytics detection model under our own training loop."""

import copy
from collections.abc import Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from armorbench import Batch, Boxes, Candidates, Network, boxes, upload
from armorbench_detectors.ignoring import inside

_GAINS = SimpleNamespace(box=7.5, cls=0.5, dfl=1.5)  # its default loss weights
_HOPELESS = -30.0  # a constant logit that costs nothing and passes no gradient
_SILENT = 1e-3  # the highest score of a level that finds no cars
_KEEPING = 2.0  # weight of the other classes in the loss

Raw = dict[str, Any]  # one head's `boxes` [B, 4 · bins, A], `scores` [B, classes, A] and `feats`


class UltralyticsNetwork(Network):
    """It has no objectness, so the largest logit of the `cars` classes stands in.

    YOLO26 has two heads. Both are trained, and the one that `predict` uses by default is attacked and scored.
    """

    cpu_batch = 1 << 20

    def __init__(self, model: Any, cars: Sequence[int] = (0,)) -> None:
        super().__init__()
        self.model, self.cars = model, list(cars)
        self.others = [number for number in range(model.model[-1].nc) if number not in cars]
        self.other_classes = [str(model.names[number]) for number in self.others]
        self.strides = model.stride.tolist()  # as a tensor, a GPU would be read back on every pass
        self.stride = int(max(self.strides))
        self._teacher: list[UltralyticsNetwork] = []  # in a list, which keeps it out of the weights

    def _branches(self) -> list[tuple[dict[str, nn.Module], tuple[int, ...]]]:
        """Each head's layers, and how many candidates its loss assigns to a car."""
        head = self.model.model[-1]
        many = [(head.one2many, (10,))] if head.cv2 is not None else []
        return many + ([(head.one2one, (7, 1))] if getattr(head, "one2one_cv2", None) is not None else [])

    def _levels(self, images: Tensor) -> list[Tensor]:
        *layers, head = self.model.model
        ends = head.f[: len(self.strides)]
        wanted = {index % len(layers) for index in (*self.model.save, *ends)}
        outputs: dict[int, Tensor] = {}
        x: Any = images
        for number, layer in enumerate(layers[: max(ends) + 1]):
            several = not isinstance(layer.f, int)
            sources = [x if index == -1 else outputs[index % number] for index in (layer.f if several else [layer.f])]
            x = layer(sources if several else sources[0])
            if number in wanted:
                outputs[number] = x
        return [outputs[index] for index in ends]

    def trim(self, images: Tensor) -> None:
        """Drop the coarsest levels as long as they find nothing, and with them the layers that only they need."""
        levels = self._levels(images)
        logits = self._decode(levels)[0].logits.split([level[0, 0].numel() for level in levels], 1)
        finding = [number for number, each in enumerate(logits) if each.sigmoid().max() > _SILENT]
        self.strides = self.strides[: 1 + max(finding, default=len(levels))]

    def _raw(self, levels: list[Tensor], branch: dict[str, Any]) -> Raw:
        # The head's own decoding is bypassed: it caches anchors by shape, and follows autocast into low precision.
        def outputs(head: str) -> Tensor:
            return torch.cat([branch[head][k](level).flatten(2) for k, level in enumerate(levels)], 2).float()

        return {"boxes": outputs("box_head"), "scores": outputs("cls_head"), "feats": levels}

    def _points(self, levels: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        """Each candidate's point `[A, 2]` in px, and its stride `[A, 1]`."""
        rows = []
        for level, stride in zip(levels, self.strides, strict=True):
            y, x = (torch.arange(side, device=level.device, dtype=torch.float32) + 0.5 for side in level.shape[2:])
            y, x = torch.meshgrid(y, x, indexing="ij")
            rows.append(stride * torch.stack([x, y, torch.ones_like(x)], -1).flatten(0, 1))
        points, strides = torch.cat(rows).split([2, 1], 1)
        return points, strides

    @staticmethod
    def _reach(raw: Raw) -> Tensor:
        """`[B, A, 4]`: from each point to its box's sides, in strides."""
        bins: Tensor = raw["boxes"].unflatten(1, (4, -1))
        if bins.shape[2] > 1:
            bins = bins.softmax(2) * torch.arange(bins.shape[2], device=bins.device)[:, None]
        return bins.sum(2).transpose(1, 2)

    def _decode(self, levels: list[Tensor]) -> tuple[Candidates, Tensor]:
        raw = self._raw(levels, self._branches()[0][0])
        (points, strides), reach = self._points(raw["feats"]), self._reach(raw)
        corners = torch.cat([points - reach[..., :2] * strides, points + reach[..., 2:] * strides], -1)
        logits = torch.stack([raw["scores"][:, number] for number in self.cars]).amax(0)
        return Candidates(corners, logits), raw["scores"]

    def forward(self, images: Tensor) -> Candidates:
        return self._decode(self._levels(images))[0]

    def every_class(self, images: Tensor) -> Candidates:
        (corners, cars), scores = self._decode(self._levels(images))
        return Candidates(corners, torch.stack([cars, *(scores[:, number] for number in self.others)], -1))

    def loss(self, batch: Batch) -> Tensor:
        from ultralytics.utils.loss import v8DetectionLoss

        count, _, height, width = batch.images.shape
        taught = self._taught(batch.images)
        levels = self._levels(batch.images)
        points = self._points(levels)[0]
        on_car = inside(batch.cars, points, count)
        # Its loss has no ignore regions, and would take every unlabelled thing of another class for background.
        free = (inside(batch.ignore, points, count) & ~on_car)[:, None]
        other = upload(
            torch.tensor([number in self.others for number in range(len(self.cars) + len(self.others))]), points.device
        )
        cars = batch.cars.xyxy
        labels = {
            "batch_idx": batch.cars.image.float(),
            "cls": self._kinds(batch.cars, points, taught[0]) if taught else torch.zeros(len(cars)),
            "bboxes": torch.cat([boxes.centres(cars), boxes.sizes(cars)], 1) / torch.tensor([width, height] * 2),
        }
        terms = []
        for index, (branch, assigned) in enumerate(self._branches()):
            # As Ultralytics trains it, the second head does not move the backbone.
            raw = self._raw([level.detach() for level in levels] if index else levels, branch)
            with torch.autocast(points.device.type, enabled=False):
                if self.others:
                    terms.append(_KEEPING * self._forgetting(raw, taught[index], other, on_car))
                raw["scores"] = raw["scores"].masked_fill(free | (other[:, None] & ~on_car[:, None]), _HOPELESS)
                raw["feats"] = [level.detach().float() for level in levels]  # it takes their type for its own anchors
                judged = SimpleNamespace(model=self.model.model, parameters=self.parameters, args=_GAINS)
                terms.append(v8DetectionLoss(judged, *assigned)(raw, labels)[0].sum() / count)
        return torch.stack(terms).sum()

    def _taught(self, images: Tensor) -> list[Raw]:
        """What each head said before training began. A one-class model has nothing to remember."""
        if len(self.cars) + len(self.others) == 1:
            return []
        if not self._teacher:
            self._teacher.append(copy.deepcopy(self).eval().requires_grad_(False))
        (teacher,) = self._teacher
        with torch.no_grad():
            levels = teacher._levels(images)
            return [teacher._raw(levels, branch) for branch, _ in teacher._branches()]

    def _kinds(self, cars: Boxes, points: Tensor, taught: Raw) -> Tensor:
        """Each car's class, of those that count as cars: the one that the checkpoint gave it."""
        cars, choices = cars.to(points.device), upload(torch.tensor(self.cars), points.device)
        within = boxes.contains(cars.xyxy[:, None], points)[:, None]
        logits: Tensor = taught["scores"][cars.image][:, choices].masked_fill(~within, _HOPELESS)
        return (
            choices[logits.amax(2).argmax(1)].float().cpu()
            if len(self.cars) > 1
            else torch.full((len(cars),), float(self.cars[0]))
        )

    def _forgetting(self, raw: Raw, taught: Raw, other: Tensor, on_car: Tensor) -> Tensor:
        """How far the other classes' scores and boxes are from the checkpoint's, away from the cars."""
        counted = other[:, None] & ~on_car[:, None]
        belief = taught["scores"].sigmoid() * counted
        scores = F.binary_cross_entropy_with_logits(
            raw["scores"], belief, counted.expand_as(belief).float(), reduction="sum"
        )
        placing = ((self._reach(raw) - self._reach(taught)).abs().mean(2) * belief.amax(1)).sum()
        mass: Tensor = belief.sum().clamp(min=len(belief))
        return torch.add(scores, placing) / mass

    def features(self, images: Tensor) -> Tensor:
        return self._levels(images)[0]

    def residual_blocks(self) -> list[nn.Module]:
        return [module for module in self.model.modules() if getattr(module, "add", None) is True]

    def output_layers(self) -> list[nn.Module]:
        return [
            level[-1] for level in self._branches()[0][0]["cls_head"].children() if isinstance(level, nn.Sequential)
        ]

    def save(self, path: Path, frame_side: int) -> None:
        """Write a checkpoint that holds nothing but Ultralytics' own classes."""
        model = copy.deepcopy(self.model).cpu().eval().to(memory_format=torch.contiguous_format)
        model.args = settings = {"task": "detect", "imgsz": -(-frame_side // self.stride) * self.stride}
        model.criterion, model.end2end = None, model.model[-1].cv2 is None
        with path.open("wb") as file:
            torch.save({"model": model, "train_args": settings}, file)
