"""Showing whole frames to a defended detector, and recording what it reports."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import repeat

import torch
from torch import Tensor

from armorbench.data.frames import Frames, Tick, no_tick
from armorbench.devices import seeded
from armorbench.scoring.detections import Detections
from armorbench.scoring.pipeline import Pipeline


@dataclass(frozen=True)
class Observation:
    index: int
    image: Tensor  # [3, H, W] as the pipeline got it
    shown: Tensor  # the same as the network got it, if it got it once and at that size
    detections: Detections
    seconds: float  # that the pipeline took for it

    def blacked_out(self) -> Tensor:
        """`[H, W]`: what the defense turned black."""
        return (self.shown.amax(0) == 0) & (self.image.amax(0) > 0)


def observe(
    pipeline: Pipeline,
    frames: Frames,
    indices: Sequence[int],
    stage: Callable[[int], Tensor],
    seed: int,
    tick: Tick = no_tick,
) -> Iterator[Observation]:
    """Run `pipeline` on the `[1, 3, H, W]` that `stage` makes of each frame."""
    done, seen = 0, list[Tensor]()

    def watch(shown: Tensor) -> None:
        seen[:] = [shown[:0] if seen else shown]  # only a single pass can be compared with the input

    for places in pipeline.batches(frames.sizes[list(indices)].tolist(), frames.pixels.device):
        chunk = [indices[place] for place in places]
        seen.clear()
        with torch.no_grad(), seeded(seed, "defense", frames.names[chunk[0]]):
            images = torch.cat([stage(index) for index in chunk])
            started = time.perf_counter()
            detections = pipeline(images, watch)
        seconds = (time.perf_counter() - started) / len(chunk)
        shown = seen[0] if seen and seen[0].shape == images.shape else images
        yield from map(Observation, chunk, images, shown, detections, repeat(seconds))
        done += len(chunk)
        tick(done / len(indices))
