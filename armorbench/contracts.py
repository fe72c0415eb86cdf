"""What a plugin supplies. Subclass one of these as a dataclass: its fields are its options."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal

from torch import Tensor

from armorbench.data.frame import Frame
from armorbench.data.origin import Origin
from armorbench.network import Network
from armorbench.patches.optimiser import Attacker
from armorbench.patches.patch import Patch
from armorbench.patches.placement import Geometry
from armorbench.scoring.detections import Detections, Predict
from armorbench.training.loop import Phase
from armorbench.training.pretraining import Pretraining


class Plugin:
    """The first line of a subclass's docstring is its summary in `armorbench list`."""

    def files(self) -> Iterable[Path]:
        """Files, other than its source, whose content decides this plugin's results."""
        return ()


class Site(Plugin, ABC):
    """Labelled frames."""

    synthetic: bool = False  # generated sites are called so wherever they are shown
    origin: Origin | None = None  # for `armorbench data fetch`

    @abstractmethod
    def frames(self) -> Iterable[Frame]:
        """Every frame, in time order within its scene. Called on every run, so it should decode no pixels."""


class Detector(Plugin, ABC):
    """A network with base weights: the undefended model."""

    pretraining: Pretraining | None = None  # for `armorbench pretrain`

    @abstractmethod
    def network(self) -> Network:
        """A new network that holds the base weights."""

    def untrained(self) -> Network:
        """The network that `pretraining` starts from."""
        return self.network()


class Defense(Plugin):
    """Any of: training, an input transform, and a wrapper around prediction."""

    builds_on: str | None = None  # the defense whose weights and wrappers this one starts from

    def recipe(self, geometry: Geometry) -> Sequence[Phase]:
        """How to train the detector, knowing the size of the attacker's patch. Empty for no training."""
        return ()

    def preprocess(self, images: Tensor) -> Tensor:
        """Transform whole frames, RGB `[B, 3, H, W]` in [0, 1], before the detector sees them."""
        return images

    def predict(self, images: Tensor, inner: Predict) -> list[Detections]:
        """The detections of each frame. `inner` is the pipeline that this defense builds on."""
        return inner(self.preprocess(images))


class Attack(Plugin, ABC):
    """A maker of one universal patch. The core pastes and scores it."""

    # The network that the attacker gets: none, the undefended one, or the one that the row's defense trained.
    knows: Literal["nothing", "base", "weights"] = "weights"
    starts_from: str | None = None  # the attack whose patch arrives as `attacker.start`

    @abstractmethod
    def craft(self, attacker: Attacker) -> Patch | None:
        """The patch, or `None` to leave the frames clean."""
