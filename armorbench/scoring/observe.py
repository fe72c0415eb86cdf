"""Showing whole frames to a defended detector, and recording what it reports."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby

import torch
from torch import Tensor

from armorbench.data.frames import Frames, Tick
from armorbench.devices import seeded
from armorbench.errors import ArmorbenchError
from armorbench.network import Network
from armorbench.scoring.detections import Detections, Predict, detect

Wrapper = Callable[[Tensor, Predict], list[Detections]]  # a defense's `predict`

_BATCH_PIXELS = {"cpu": 1 << 18, "cuda": 1 << 22}  # small enough for a CPU's cache, large enough to fill a GPU


@dataclass(frozen=True)
class Observation:
    index: int
    image: Tensor  # [3, H, W] as the pipeline got it
    blacked_out: Tensor  # [H, W]: what the defense turned black before the network saw it
    detections: Detections


def observe(
    network: Network,
    wrappers: Sequence[Wrapper],
    frames: Frames,
    indices: Sequence[int],
    stage: Callable[[int], Tensor],
    seed: int,
    tick: Tick,
) -> Iterator[Observation]:
    """Run `network` inside `wrappers`, innermost first, on the `[1, 3, H, W]` that `stage` makes of each frame."""
    seen: list[Tensor] = []

    def innermost(images: Tensor) -> list[Detections]:
        seen[:] = [images if not seen else images[:0]]  # only a single pass can be compared with the input
        return [
            found for part in images.split(_batch_size(images[0, 0].numel(), frames)) for found in detect(network, part)
        ]

    predict: Predict = innermost
    for wrapper in wrappers:
        predict = partial(_wrapped, wrapper, predict)
    done = 0
    for chunk in _chunks(frames, indices):
        seen.clear()
        with torch.no_grad(), seeded(seed, "defense", frames.names[chunk[0]]):
            images = torch.cat([stage(index) for index in chunk])
            detections = predict(images.clone())
        inputs = seen[0] if seen and seen[0].shape == images.shape else images
        blacked_out = (inputs.amax(1) == 0) & (images.amax(1) > 0)
        yield from map(Observation, chunk, images, blacked_out, detections)
        done += len(chunk)
        tick(done / len(indices))


def _wrapped(wrapper: Wrapper, inner: Predict, images: Tensor) -> list[Detections]:
    found = [Detections(boxes.float().cpu(), scores.float().cpu()) for boxes, scores in wrapper(images, inner)]
    if len(found) != len(images) or any(boxes.shape != (len(scores), 4) for boxes, scores in found):
        raise ArmorbenchError("A defense must return, for each frame, boxes [N, 4] and scores [N].")
    if not all(boxes.isfinite().all() and ((scores >= 0) & (scores <= 1)).all() for boxes, scores in found):
        raise ArmorbenchError("A defense must return finite boxes and scores from 0 to 1.")
    return found


def _batch_size(pixels: int, frames: Frames) -> int:
    return max(1, _BATCH_PIXELS[frames.pixels.device.type] // pixels)


def _chunks(frames: Frames, indices: Sequence[int]) -> Iterator[list[int]]:
    for (width, height), group in groupby(indices, lambda index: frames.sizes[index].tolist()):
        same, size = list(group), _batch_size(width * height, frames)
        yield from (same[start : start + size] for start in range(0, len(same), size))
