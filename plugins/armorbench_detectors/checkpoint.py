"""The user's own Ultralytics checkpoint."""

import copy
import shutil
import tempfile
import zipfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import torch

from armorbench import ArmorbenchError, Detector, Network, choose_classes, require_within
from armorbench_detectors.ultralytics_import import import_ultralytics
from armorbench_detectors.ultralytics_network import UltralyticsNetwork

_DEFAULT_SIDE = 640
_LARGEST = 2 * 10**9  # bytes


@dataclass(frozen=True, kw_only=True)
class Checkpoint(Detector):
    """Your own Ultralytics detection checkpoint (v8, 11, 26, v3u), at the scale that it was trained at."""

    suffix = export_suffix = ".pt"
    multiclass = True

    weights: Path
    classes: tuple[str, ...] = ()  # its cars, by name or id
    site_classes: tuple[str, ...] = ()  # what the site calls them; tried when `classes` is not given

    def files(self) -> list[Path]:
        path = self.weights.expanduser()
        if path.is_file():
            require_within(path, _LARGEST)
        return [path]

    @property
    def title(self) -> str:
        return self.weights.name

    @cached_property
    def _loaded(self) -> tuple[Any, int, list[int]]:
        model, settings = read_checkpoint(self.files()[0])
        side = settings.get("imgsz") or _DEFAULT_SIDE
        names = {str(number): str(name) for number, name in model.names.items()}
        return model, int(max(side) if isinstance(side, list | tuple) else side), [*map(int, self._cars(names))]

    def _cars(self, names: dict[str, str]) -> list[str]:
        if self.classes or len(names) == 1:
            return choose_classes(names, self.classes, str(self.weights))
        # Ids are trusted only where the site has no names: two data sets rarely number their classes alike.
        hints = [word for word in self.site_classes if not word.isdecimal()] or self.site_classes
        known = [word for word in hints if word in names or word.casefold() in map(str.casefold, names.values())]
        try:
            return choose_classes(names, known, str(self.weights))
        except ArmorbenchError as error:
            raise ArmorbenchError(f"{error} If the site calls them otherwise: --set ultralytics.classes=A,B.") from None

    @property
    def frame_side(self) -> int:
        return self._loaded[1]

    def network(self) -> UltralyticsNetwork:
        model, _, cars = self._loaded
        return UltralyticsNetwork(copy.deepcopy(model), cars)

    def export(self, network: Network, path: Path, frame_side: int) -> None:
        assert isinstance(network, UltralyticsNetwork)
        network.save(path, frame_side)


def read_checkpoint(path: Path) -> tuple[Any, dict[str, Any]]:
    """The float32 model and its training settings. Only tensors and Ultralytics' own layers are ever built."""
    if not zipfile.is_zipfile(path):
        raise ArmorbenchError(f"{path} is not a PyTorch checkpoint: it is empty, cut off or of another kind.")
    import_ultralytics()
    from ultralytics.nn.modules import Detect
    from ultralytics.nn.tasks import torch_safe_load

    try:
        # Its loader drops quotes from a path, and then looks for the file on the internet.
        with tempfile.TemporaryDirectory() as folder:
            checkpoint, _ = torch_safe_load(shutil.copyfile(path, Path(folder, "checkpoint.pt")), safe_only=True)
        model = checkpoint.get("ema") or checkpoint.get("model")
    except Exception as error:
        raise ArmorbenchError(
            f"{path} is not a plain Ultralytics checkpoint. It is damaged, or holds other code, which is never run. "
            f"({type(error.__cause__ or error).__name__})"
        ) from error
    layers = getattr(model, "model", None)
    if not isinstance(layers, torch.nn.Sequential):
        raise ArmorbenchError(
            f"{path} holds no Ultralytics model, only weights or other data. Give the trainer's best.pt."
        )
    if not (type(layers[-1]) is Detect or type(layers[-1]).__name__ == "v10Detect"):
        raise ArmorbenchError(
            f"{path} has a {type(layers[-1]).__name__} head. Only box detection (task 'detect') works."
        )
    model.names = dict(enumerate(model.names)) if isinstance(model.names, list) else model.names
    for name, parameter in model.float().eval().named_parameters():
        parameter.requires_grad_(".dfl." not in name)  # the trainer saves them all frozen
    for layer in model.modules():
        if isinstance(layer, torch.nn.Upsample):
            vars(layer).setdefault("recompute_scale_factor", None)  # absent in checkpoints of torch 1
    return model, checkpoint.get("train_args") or {}
