"""Segment Anything at a chosen input size, prompted at chosen points."""

from pathlib import Path
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from armorbench import ArmorbenchError, mixed_precision
from armorbench_defenses.sam_weights import read_checkpoint

_MODELS = {768: "vit_b", 1024: "vit_l", 1280: "vit_h"}  # by the encoder's width
_PATCH = 16  # px for each token
_PROMPTS = 16  # in one pass of the decoder


class Segments(NamedTuple):
    """Three for each prompt."""

    logits: Tensor  # [N, h, w], at a quarter of the input size, without the padding
    quality: Tensor  # [N], the IoU that SAM predicts


class Segmenter:
    def __init__(self, checkpoint: Path, size: int, device: torch.device) -> None:
        from segment_anything import sam_model_registry  # imports torchvision, which takes seconds

        state, tokens = read_checkpoint(checkpoint), size // _PATCH
        try:
            with torch.random.fork_rng(devices=[]):  # its random initialisation must not move the caller's stream
                self.sam = sam_model_registry[_MODELS[state["image_encoder.pos_embed"].shape[-1]]]()
            self.sam.load_state_dict(state)
        except (KeyError, RuntimeError) as error:
            raise ArmorbenchError(f"{checkpoint} does not fit SAM's ViT-B, ViT-L or ViT-H.") from error
        encoder, prompts = self.sam.requires_grad_(False).image_encoder, self.sam.prompt_encoder
        positions = F.interpolate(encoder.pos_embed.permute(0, 3, 1, 2), tokens, mode="bicubic")
        encoder.pos_embed.data = positions.permute(0, 2, 3, 1).contiguous()
        encoder.img_size = self.size = size
        prompts.input_image_size, prompts.image_embedding_size = (size, size), (tokens, tokens)
        self.sam.to(device)

    def __call__(self, image: Tensor, points: Tensor) -> Segments:
        """Segment `[3, H, W]` in [0, 1] at each of `[N, 2]` points (x, y)."""
        zoom = self.size / max(image.shape[1:])
        height, width = (round(side * zoom) for side in image.shape[1:])
        resized = F.interpolate(image[None] * 255, (height, width), mode="bilinear", antialias=True)
        prompts = self.sam.prompt_encoder
        positions, logits, quality = prompts.get_dense_pe(), [], []
        with mixed_precision(image.device):
            embedding = self.sam.image_encoder(self.sam.preprocess(resized))
        for some in (points[:, None] * zoom).split(_PROMPTS):
            sparse, dense = prompts((some, some.new_ones(len(some), 1)), None, None)
            with mixed_precision(image.device):
                masks, predicted = self.sam.mask_decoder(embedding, positions, sparse, dense, multimask_output=True)
            logits.append(masks.flatten(0, 1)[:, : -(-height // 4), : -(-width // 4)].float())
            quality.append(predicted.flatten().float())
        return Segments(torch.cat(logits), torch.cat(quality))
