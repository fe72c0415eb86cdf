"""The paper's detector: YOLOv3 on Darknet-53, with the user's weights."""

from dataclasses import dataclass
from pathlib import Path

from armorbench import Detector, Network
from armorbench_detectors.darknet import Darknet
from armorbench_detectors.darknet_cfg import read_cfg, standard_yolov3

_COWC_CLASSES = 5


@dataclass(frozen=True, kw_only=True)
class YoloV3(Detector):
    """YOLOv3 on Darknet-53, from your own .weights file."""

    suffix = export_suffix = ".weights"

    weights: Path
    cfg: Path | None = None  # by default the .cfg of the same name beside it, or else Du et al.'s network

    def files(self) -> list[Path]:
        weights = self.weights.expanduser()
        cfg = self.cfg.expanduser() if self.cfg else weights.with_suffix(".cfg")
        return [weights, cfg] if self.cfg or cfg.is_file() else [weights]

    def network(self) -> Darknet:
        weights, *cfg = self.files()
        network = Darknet(read_cfg(cfg[0]) if cfg else standard_yolov3(_COWC_CLASSES))
        network.load(weights)
        return network

    def export(self, network: Network, path: Path, frame_side: int) -> None:
        assert isinstance(network, Darknet)
        network.save(path)
