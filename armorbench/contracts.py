"""What a plugin supplies. Subclass one of these as a dataclass: its fields are its options."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal

from torch import Tensor

from armorbench.attacker import Attacker
from armorbench.data.frame import Frame
from armorbench.data.origin import Download
from armorbench.errors import ArmorbenchError
from armorbench.network import Network
from armorbench.patches.patch import Patch
from armorbench.patches.placement import Geometry
from armorbench.scoring.detections import Detections, Predict
from armorbench.training.loop import Phase
from armorbench.training.pretraining import Pretraining


class Plugin:
    """The first line of a subclass's docstring is its summary in `armorbench list`."""

    origin: Download | None = None  # what `armorbench data fetch NAME` downloads for it

    @property
    def title(self) -> str | None:
        """What results call it in place of its registered name, such as the name of the user's file."""
        return None

    def files(self) -> Iterable[Path]:
        """Files, other than its source, whose content decides this plugin's results."""
        return ()


class Site(Plugin, ABC):
    """Labelled frames."""

    synthetic: bool = False  # generated sites are called so wherever they are shown
    # For a site that must be scored in its authors' geometry instead of the protocol's:
    frame_side: int | None = None  # px that the longer side of its frames shrinks to

    @property
    def patch_box(self) -> tuple[float, float] | None:
        """Likewise: width and height in px of one upright ON patch for every car."""
        return None

    @abstractmethod
    def frames(self) -> Iterable[Frame]:
        """Every frame, in time order within its scene. Called on every run, so it should decode no pixels."""

    def class_names(self) -> Sequence[str]:
        """What its labels call the cars, to find the same classes in a checkpoint that has many."""
        return ()

    def notes(self) -> Sequence[str]:
        """What the user should know about how the frames were read and split."""
        return ()


class Detector(Plugin, ABC):
    """A network with base weights: the undefended model."""

    pretraining: Pretraining | None = None  # for `armorbench pretrain`
    suffix: str | None = None  # `--detector FILE` with this suffix means this detector with `weights=FILE`
    export_suffix: str | None = None  # of the file that `export` writes; every detector also has ONNX
    multiclass: bool = False  # its network may have `other_classes`, which each trained row is checked for

    @property
    def frame_side(self) -> int | None:
        """For weights that keep the scale they were trained at: px that the longer side of a frame becomes."""
        return None

    @abstractmethod
    def network(self) -> Network:
        """A new network that holds the base weights."""

    def untrained(self) -> Network:
        """The network that `pretraining` starts from."""
        return self.network()

    def export(self, network: Network, path: Path, frame_side: int) -> None:
        """Write `network` in the format of the tool that it came from, whose suffix is `export_suffix`."""
        raise NotImplementedError


class Defense(Plugin):
    """Any of: training, a change inside the network, an input transform, and a wrapper around prediction."""

    training_length: float = 1.0  # in budgets. Any other value breaks parity, and shows in the row's `training_steps`.

    @property
    def builds_on(self) -> str | None:
        """The defense that this one starts from. A class attribute will do: `builds_on = "fine-tune"`."""
        return None

    def recipe(self, geometry: Geometry) -> Sequence[Phase]:
        """How to train the detector, knowing the size of the attacker's patch. Empty for no training."""
        return ()

    def modify(self, network: Network) -> None:
        """Change a frozen copy of the trained network in place, with hooks for instance."""

    def preprocess(self, images: Tensor) -> Tensor:
        """Transform whole frames, RGB `[B, 3, H, W]` in [0, 1], before the detector sees them."""
        return images

    def predict(self, images: Tensor, inner: Predict) -> list[Detections]:
        """The detections of each frame. `inner` is the pipeline that this defense builds on."""
        changed = self.preprocess(images)
        if changed.shape != images.shape:  # its boxes would no longer fit the labels
            raise ArmorbenchError(f"preprocess must keep the shape {list(images.shape)}, got {list(changed.shape)}.")
        return inner(changed)

    def stand_in(self, images: Tensor) -> Tensor:
        """Optional: a quicker or differentiable likeness of what the detector is shown, for `adaptive` to craft on."""
        raise NotImplementedError

    def overrides(self, *methods: str) -> bool:
        return any(getattr(type(self), name) is not getattr(Defense, name) for name in methods)


class Attack(Plugin, ABC):
    """A maker of one universal patch. The core pastes and scores it."""

    # What the attacker gets: no network, the undefended one, the row's as trained and modified, or its whole pipeline.
    knows: Literal["nothing", "base", "weights", "pipeline"] = "weights"
    checked_by: Sequence[str] = ()  # attacks that are scored whenever this one is, and should not beat it
    cost: float = 1.0  # in crafting budgets, for time estimates
    starts_from: str | None = None  # the attack whose patch arrives as `attacker.start`
    detector: str | None = None  # with `knows = "base"`: another detector to craft against, for transfer

    @abstractmethod
    def craft(self, attacker: Attacker) -> Patch | None:
        """The patch, or `None` to leave the frames clean."""
