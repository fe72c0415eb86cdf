"""What a detector computes, and the frozen copy that attacks and scoring use."""

import copy
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_weights

from armorbench.data.crops import Batch
from armorbench.devices import gradient_precision
from armorbench.protocol import CROP


class Candidates(NamedTuple):
    """Every box that a network proposes, before any threshold or NMS. Both are float32."""

    boxes: Tensor  # [B, A, 4]
    logits: Tensor  # [B, A]


class Network(nn.Module, ABC):
    """A differentiable car detector for RGB `[B, 3, H, W]` in [0, 1], with sides that are multiples of `stride`."""

    stride = 32
    other_classes: Sequence[str] = ()  # what it detects besides cars
    cpu_batch = 1 << 18  # pixels that a CPU scores fastest in one pass: the lighter the network, the more

    @abstractmethod
    def forward(self, images: Tensor) -> Candidates: ...

    @abstractmethod
    def loss(self, batch: Batch) -> Tensor:
        """The training loss, a scalar. What is predicted inside `batch.ignore` must cost nothing."""

    @abstractmethod
    def features(self, images: Tensor) -> Tensor:
        """The last feature map before the output layer that finds cars, `[B, C, h, w]`."""

    def every_class(self, images: Tensor) -> Candidates:
        """Candidates with logits `[B, A, 1 + K]`: the car's, then those of the `other_classes`."""
        boxes, logits = self(images)
        return Candidates(boxes, logits[..., None])

    def trim(self, images: Tensor) -> None:
        """Optional: from now on, skip what plays no part in finding the cars of these crops. For crafting only."""

    def residual_blocks(self) -> list[nn.Module]:
        """The modules that end in a residual addition, for defenses that work inside the network."""
        return []

    def output_layers(self) -> list[nn.Module]:
        """The convolutions that give the logits, for the same."""
        return []


def channels_last(network: Network, device: torch.device) -> Network:
    """Move `network` to `device`, in the layout that convolutions run fastest in."""
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    return network


def freeze(network: Network, device: torch.device) -> Network:
    """A copy for inference and input gradients, with batch norm folded away. `network` is untouched."""
    plain = copy.deepcopy(network).cpu().eval().requires_grad_(False)
    fused = copy.deepcopy(plain)
    probe = torch.rand(1, 3, CROP, CROP, generator=torch.Generator().manual_seed(0))
    for conv, name in _conv_norm_pairs(fused, probe):
        norm = fused.get_submodule(name)
        assert isinstance(norm, nn.BatchNorm2d)
        assert norm.running_mean is not None
        assert norm.running_var is not None
        conv.weight, conv.bias = fuse_conv_bn_weights(
            conv.weight, conv.bias, norm.running_mean, norm.running_var, norm.eps, norm.weight, norm.bias
        )
        fused.set_submodule(name, nn.Identity())
    # Folding is wrong for a network that also uses a convolution's output before its batch norm.
    same = all(torch.allclose(a, b, rtol=1e-3, atol=1e-3) for a, b in zip(plain(probe), fused(probe), strict=True))
    return channels_last(fused if same else plain, device)


def _conv_norm_pairs(network: Network, probe: Tensor) -> list[tuple[nn.Conv2d, str]]:
    """Each convolution that feeds a batch norm, with that norm's name, found by watching one forward pass."""
    calls: list[tuple[nn.Module, Tensor, Tensor]] = []
    names = {module: name for name, module in network.named_modules() if type(module) in (nn.Conv2d, nn.BatchNorm2d)}
    hooks = [module.register_forward_hook(lambda m, x, y: calls.append((m, x[0], y))) for module in names]
    network(probe)
    for hook in hooks:
        hook.remove()
    uses = Counter(module for module, _, _ in calls)
    once = [call for call in calls if uses[call[0]] == 1]
    source = {id(y): module for module, _, y in once if isinstance(module, nn.Conv2d)}
    return [
        (source[id(x)], names[module])
        for module, x, _ in once
        if isinstance(module, nn.BatchNorm2d) and module.track_running_stats and id(x) in source
    ]


def for_crafting(frozen: Network, crops: Tensor) -> Callable[[Tensor], Candidates]:
    """A quicker copy, for gradients under `mixed_precision` on images like `crops`.

    A GPU replays its passes as CUDA graphs, one for each input shape. They reuse their memory, so each forward pass
    must be followed by its backward pass before the next.
    """
    network = copy.deepcopy(frozen)
    with torch.no_grad():
        network.trim(crops)
    for layer in network.modules():
        if type(layer) is nn.Conv2d:  # autocast would round its weights anew on every pass
            layer.to(gradient_precision(crops.device))
    graphs: dict[torch.Size, Callable[[Tensor], tuple[Tensor, ...]]] = {}

    def eager(images: Tensor) -> tuple[Tensor, ...]:
        return tuple(network(images))

    def forward(images: Tensor) -> Candidates:
        if not (images.is_cuda and images.requires_grad):
            return Candidates(*eager(images))
        with torch.autocast("cuda", torch.bfloat16, torch.is_autocast_enabled("cuda"), cache_enabled=False):
            if images.shape not in graphs:
                graphs[images.shape] = _captured(eager, images)
            return Candidates(*graphs[images.shape](images))

    return forward


def _captured(eager: Callable[[Tensor], tuple[Tensor, ...]], images: Tensor) -> Callable[[Tensor], tuple[Tensor, ...]]:
    sample = images.detach().clone().requires_grad_()
    eager(sample)  # fills its caches
    mode = torch.cuda.get_sync_debug_mode()
    try:
        # A capture that fails half way spoils the CUDA context, so a plugin that reads values back must be found first.
        torch.cuda.set_sync_debug_mode("error")
        differentiable = all(output.requires_grad for output in eager(sample))
    except RuntimeError:
        return eager
    finally:
        torch.cuda.set_sync_debug_mode(mode)
    return torch.cuda.make_graphed_callables(eager, (sample,)) if differentiable else eager  # type: ignore[return-value]
