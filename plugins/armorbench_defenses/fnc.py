"""Feature norm clipping (Yu et al., ICCV 2021)."""

from dataclasses import dataclass

from torch import Tensor

from armorbench import ArmorbenchError, Defense, Network
from armorbench_defenses.ranges import Positive


def clip_norms(features: Tensor, alpha: float) -> Tensor:
    """Shrink each position's feature vector to at most `alpha` times the image's mean length."""
    norms: Tensor = features.norm(dim=1, keepdim=True)
    return features * (alpha * norms.mean((2, 3), keepdim=True) / norms.clamp(min=1e-7)).clamp(max=1)


@dataclass(frozen=True, kw_only=True)
class FeatureNormClipping(Defense):
    """Clips unusually long feature vectors inside the network."""

    builds_on = "fine-tune"

    alpha: Positive = 1.35

    def modify(self, network: Network) -> None:
        blocks, outputs = network.residual_blocks(), network.output_layers()
        if not blocks and not outputs:
            raise ArmorbenchError("fnc needs a detector that names its residual_blocks() or output_layers().")
        for block in blocks:
            block.register_forward_hook(lambda _, inputs, output: clip_norms(output, self.alpha))
        for layer in outputs:
            layer.register_forward_pre_hook(lambda _, inputs: clip_norms(inputs[0], 1.1 * self.alpha))
