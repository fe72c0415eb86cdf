"""YOLO11n, as Ultralytics' inner model under our own training loop."""

from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor, nn

from armorbench import Batch, Candidates, Effort, Network, Pretraining, boxes
from armorbench_detectors.ignoring import inside
from armorbench_detectors.shipped import Shipped
from armorbench_detectors.ultralytics_import import import_ultralytics


class UltralyticsNetwork(Network):
    """A one-class Ultralytics detection model. It has no objectness, so the class logit stands in."""

    def __init__(self, config: str) -> None:
        import_ultralytics()
        from ultralytics.nn.tasks import DetectionModel

        super().__init__()
        self.model = DetectionModel(config, nc=1, verbose=False)
        self.strides = self.model.stride.tolist()  # as a tensor, a GPU would be read back on every pass
        self.model.args = SimpleNamespace(box=7.5, cls=0.5, dfl=1.5)  # its default loss weights

    def _raw(self, images: Tensor) -> tuple[dict[str, Any], Tensor, Tensor]:
        """The head's outputs in float32, and each candidate's point `[A, 2]` in cells and stride `[A, 1]`."""
        from ultralytics.utils.tal import make_anchors

        # The head's own decoding is bypassed: it caches anchors by shape, and follows autocast into low precision.
        *layers, head = self.model.model
        outputs: list[Tensor] = []
        x: Any = images
        for layer in layers:
            x = layer(x if layer.f == -1 else [x if index == -1 else outputs[index] for index in layer.f])
            outputs.append(x)
        raw = head.forward_head([outputs[index] for index in head.f], **head.one2many)
        raw.update(boxes=raw["boxes"].float(), scores=raw["scores"].float())
        return raw, *(part.float() for part in make_anchors(raw["feats"], self.strides))

    def forward(self, images: Tensor) -> Candidates:
        raw, points, strides = self._raw(images)
        bins = raw["boxes"].unflatten(1, (4, -1)).softmax(2)  # [B, side, bin, A]
        reach = (bins * torch.arange(bins.shape[2], device=bins.device)[:, None]).sum(2).transpose(1, 2)
        return Candidates(
            torch.cat([points - reach[..., :2], points + reach[..., 2:]], -1) * strides, raw["scores"][:, 0]
        )

    def loss(self, batch: Batch) -> Tensor:
        count, _, height, width = batch.images.shape
        raw, points, strides = self._raw(batch.images)
        # Its loss has no ignore regions. A constant, hopeless logit there costs nothing and passes no gradient.
        ignored = inside(batch.ignore, points * strides, count) & ~inside(batch.cars, points * strides, count)
        raw["scores"] = raw["scores"].masked_fill(ignored[:, None], -30.0)
        raw["feats"] = [level.detach().float() for level in raw["feats"]]  # it takes their type for its own anchors
        cars = batch.cars.xyxy
        labels = {
            "batch_idx": batch.cars.image.float(),
            "cls": torch.zeros(len(cars)),
            "bboxes": torch.cat([boxes.centres(cars), boxes.sizes(cars)], 1) / torch.tensor([width, height] * 2),
        }
        with torch.autocast(batch.images.device.type, enabled=False):
            terms: Tensor = self.model.init_criterion()(raw, labels)[0]
        return terms.sum() / count

    def features(self, images: Tensor) -> Tensor:
        finest: Tensor = self._raw(images)[0]["feats"][0]
        return finest

    def residual_blocks(self) -> list[nn.Module]:
        return [module for module in self.model.modules() if getattr(module, "add", None) is True]

    def output_layers(self) -> list[nn.Module]:
        return [branch[-1] for branch in self.model.model[-1].cv3]


@dataclass(frozen=True, kw_only=True)
class Yolo11n(Shipped):
    """Ultralytics' YOLO11n, trained from scratch."""

    filename = "yolo11n.safetensors"
    pretraining = Pretraining(effort=Effort(8000, 32), lr=3e-3)

    def architecture(self) -> Network:
        return UltralyticsNetwork("yolo11n.yaml")
