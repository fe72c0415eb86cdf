"""Making base weights, and the file that holds them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import safetensors.torch
from safetensors import SafetensorError

from armorbench.data.frame import Frame, by_scene, protocol_scale
from armorbench.data.frames import Frames, Tick
from armorbench.devices import uniform
from armorbench.errors import ArmorbenchError
from armorbench.files import write_atomically
from armorbench.network import Network
from armorbench.protocol import Effort

_ZOOM = (0.75, 1.25)


@dataclass(frozen=True, kw_only=True)
class Pretraining:
    """A detector's recipe for `armorbench pretrain`."""

    effort: Effort
    lr: float


def mixed_frames(real: Sequence[Frame], generated: Sequence[Frame], copies: int, tick: Tick) -> Frames:
    """`copies` of each real frame and one of each generated frame, each at a random zoom around the protocol's."""
    sources = [(scene * copies, protocol_scale(scene)) for scene in by_scene(real)]
    sources.append((list(generated), protocol_scale(generated)))
    frames = [frame for group, _ in sources for frame in group]
    scales = [scale * float(uniform(*_ZOOM)) for group, scale in sources for _ in group]
    return Frames.decode(frames, scales, tick)


def save_weights(network: Network, path: Path) -> None:
    """Write half-precision safetensors."""
    state = {name: value.half() if value.is_floating_point() else value for name, value in network.state_dict().items()}
    write_atomically(path, safetensors.torch.save({name: value.cpu().contiguous() for name, value in state.items()}))


def load_weights(network: Network, path: Path) -> Network:
    """Fill `network` from a safetensors file, and return it."""
    try:
        network.load_state_dict(safetensors.torch.load_file(path))
    except (OSError, SafetensorError, RuntimeError) as error:
        cause = str(error).splitlines()[0]
        raise ArmorbenchError(f"{path} does not hold safetensors weights for this detector ({cause}).") from error
    return network
