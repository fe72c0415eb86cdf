"""Any detector as ONNX, for frames of any size."""

import contextlib
import logging
import warnings
from collections.abc import Iterator
from pathlib import Path

import torch
from torch import Tensor, nn

from armorbench.errors import ArmorbenchError, explain
from armorbench.network import Network


class _Deployed(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        boxes, logits = self.network.every_class(images)
        return boxes, logits.sigmoid()


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)


def write_onnx(network: Network, path: Path, metadata: dict[str, str]) -> None:
    """`images` `[B, 3, H, W]` in; `boxes` `[B, A, 4]` and `scores` `[B, A, classes]` out, before NMS."""
    import onnxruntime

    model, stride, dim = _Deployed(network).eval(), network.stride, torch.export.Dim.DYNAMIC
    draws = torch.Generator().manual_seed(0)
    example, probe = (
        torch.rand(count, 3, high * stride, wide * stride, generator=draws)
        for count, high, wide in ((2, 4, 6), (1, 7, 5))
    )
    try:
        with _quietly():
            program = torch.onnx.export(
                model,
                (example,),
                input_names=["images"],
                output_names=["boxes", "scores"],
                dynamic_shapes=({0: dim, 2: dim, 3: dim},),
                verbose=False,
            )
        assert program
        program.model.metadata_props.update(metadata)
        for node in program.model.graph.all_nodes():
            node.metadata_props.clear()  # stack traces, with the paths of this machine
        program.save(path, external_data=False)
        outputs = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"]).run(
            None, {"images": probe.numpy()}
        )
    except Exception as error:
        raise ArmorbenchError(f"This detector cannot be written as ONNX. {explain(error).splitlines()[0]}") from error
    with torch.no_grad():
        pairs = zip(outputs, model(probe), strict=True)
    if not all(torch.allclose(torch.from_numpy(theirs), ours, rtol=1e-2, atol=1e-2) for theirs, ours in pairs):
        raise ArmorbenchError("The ONNX model does not give the detector's outputs, so it was not kept.")
