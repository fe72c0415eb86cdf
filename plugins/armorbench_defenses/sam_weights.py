"""Segment Anything's weights: fetching them, and reading either layout of their keys."""

import pickle
import re
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from armorbench import ArmorbenchError, Downloaded, sha256

_REPOSITORY, _FILE = "facebook/sam-vit-base", "model.safetensors"
_SHA256 = "892c410e496344e527255ccdcb2cb7244a609acb5389c7c4fdba1288f861c579"

# From the names in transformers to those in segment-anything, applied in order.
_RENAMES = {
    r"^vision_encoder\.layers": "vision_encoder.blocks",
    r"^vision_encoder": "image_encoder",
    r"patch_embed\.projection": "patch_embed.proj",
    r"neck\.conv1": "neck.0",
    r"neck\.layer_norm1": "neck.1",
    r"neck\.conv2": "neck.2",
    r"neck\.layer_norm2": "neck.3",
    r".*shared_(image_)?embedding\.positional_embedding": "prompt_encoder.pe_layer.positional_encoding_gaussian_matrix",
    r"\.point_embed\.": ".point_embeddings.",
    r"\.mask_embed\.conv1": ".mask_downscaling.0",
    r"\.mask_embed\.layer_norm1": ".mask_downscaling.1",
    r"\.mask_embed\.conv2": ".mask_downscaling.3",
    r"\.mask_embed\.layer_norm2": ".mask_downscaling.4",
    r"\.mask_embed\.conv3": ".mask_downscaling.6",
    r"upscale_conv1": "output_upscaling.0",
    r"upscale_layer_norm": "output_upscaling.1",
    r"upscale_conv2": "output_upscaling.3",
    r"(mlps\.\d|iou_prediction_head)\.layers\.0": r"\1.layers.1",
    r"\.proj_in": ".layers.0",
    r"\.proj_out": ".layers.2",
    r"layer_norm": "norm",
}


class SamOnHub:
    """ViT-B, kept in Hugging Face's own cache."""

    credit = f"Segment Anything by Meta AI, {_REPOSITORY}, Apache 2.0."

    def fetch(self, downloaded: Downloaded) -> Path:
        from huggingface_hub import hf_hub_download

        try:
            path = Path(hf_hub_download(_REPOSITORY, _FILE))  # shows its own progress
        except OSError as error:
            raise ArmorbenchError(f"Could not download {_REPOSITORY} from Hugging Face: {error}") from error
        if sha256(path) != _SHA256:
            path.resolve().unlink()
            raise ArmorbenchError(f"{_REPOSITORY} did not give the pinned content. Nothing was kept.")
        return path

    def path(self) -> Path:
        from huggingface_hub import try_to_load_from_cache

        found = try_to_load_from_cache(_REPOSITORY, _FILE)
        if not (isinstance(found, str) and Path(found).is_file()):
            raise ArmorbenchError(
                "pad-s needs SAM's weights. Run 'armorbench data fetch pad-s' (375 MB), or --set pad-s.checkpoint=FILE."
            )
        return Path(found)


def read_checkpoint(path: Path) -> dict[str, Tensor]:
    """A state dict for segment-anything, from its own `.pth` or from transformers' safetensors. No code is run."""
    try:
        state = load_file(path) if path.suffix == ".safetensors" else torch.load(path, "cpu", weights_only=True)
    except (OSError, EOFError, RuntimeError, SafetensorError, pickle.UnpicklingError) as error:
        raise ArmorbenchError(f"{path} is not a SAM checkpoint: it does not load as plain tensors.") from error
    if "vision_encoder.pos_embed" in state:
        return {_renamed(name): value for name, value in state.items()}
    if "image_encoder.pos_embed" not in state:
        raise ArmorbenchError(f"{path} is not a SAM checkpoint: it has no image encoder.")
    return dict(state)


def _renamed(name: str) -> str:
    for pattern, replacement in _RENAMES.items():
        name = re.sub(pattern, replacement, name)
    return name
