"""YOLO11n with one class."""

from dataclasses import dataclass
from pathlib import Path

from armorbench import Effort, Network, Pretraining
from armorbench_detectors.shipped import Shipped
from armorbench_detectors.ultralytics_import import import_ultralytics
from armorbench_detectors.ultralytics_network import UltralyticsNetwork


@dataclass(frozen=True, kw_only=True)
class Yolo11n(Shipped):
    """Ultralytics' YOLO11n, trained from scratch."""

    filename = "yolo11n.safetensors"
    pretraining = Pretraining(effort=Effort(8000, 32), lr=3e-3)
    export_suffix = ".pt"

    def architecture(self) -> UltralyticsNetwork:
        import_ultralytics()
        from ultralytics.nn.tasks import DetectionModel

        model = DetectionModel("yolo11n.yaml", nc=1, verbose=False)
        model.names = {0: "car"}
        return UltralyticsNetwork(model)

    def export(self, network: Network, path: Path, frame_side: int) -> None:
        assert isinstance(network, UltralyticsNetwork)
        network.save(path, frame_side)
