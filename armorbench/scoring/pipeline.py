"""A defended detector: a frozen network inside its defenses' wrappers."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby

import torch
from torch import Tensor

from armorbench.devices import Portions
from armorbench.errors import ArmorbenchError
from armorbench.network import Network
from armorbench.scoring.detections import Detections, Predict, detect

Wrapper = Callable[[Tensor, Predict], list[Detections]]  # a defense's `predict`

_GPU_BATCH = 1 << 22  # pixels that fill it


@dataclass(frozen=True)
class Pipeline:
    network: Network  # as its defenses modified it
    wrappers: Sequence[Wrapper] = ()  # innermost first
    stand_ins: Sequence[Wrapper] = ()  # for each wrapper, its `stand_in` or else itself
    _portions: Portions = field(default_factory=Portions)

    def __call__(self, images: Tensor, watch: Callable[[Tensor], None] = lambda shown: None) -> list[Detections]:
        """The detections in whole frames. `watch` gets each batch that the network is shown."""

        def innermost(shown: Tensor) -> list[Detections]:
            watch(shown)
            return [
                found
                for some in shown.split(self._batch_size(shown[0, 0].numel(), shown.device))
                for found in self._detect(some)
            ]

        with torch.no_grad():
            return self._around(innermost)(images.clone() if self.wrappers else images)

    def batches(self, sizes: Sequence[Sequence[int]], device: torch.device) -> Iterator[list[int]]:
        """The places of the frames to score at once, given each frame's two sides."""
        for (first, second), group in groupby(range(len(sizes)), sizes.__getitem__):
            same, count = list(group), self._batch_size(first * second, device)
            yield from (same[start : start + count] for start in range(0, len(same), count))

    def _batch_size(self, pixels: int, device: torch.device) -> int:
        return max(1, (self.network.cpu_batch if device.type == "cpu" else _GPU_BATCH) // pixels)

    def _detect(self, images: Tensor) -> list[Detections]:
        return self._portions.run(
            len(images), lambda parts: [each for p in parts for each in detect(self.network, images[p.start : p.stop])]
        )

    def _around(self, predict: Predict) -> Predict:
        for wrapper in self.wrappers:
            predict = partial(_checked, wrapper, predict)
        return predict

    def quick(self) -> "Pipeline":
        """The same with each defense's stand-in, where it has one."""
        return replace(self, wrappers=self.stand_ins)

    def shown(self, images: Tensor) -> Tensor:
        """What the wrappers show the network, with the gradient that they pass. Of several copies, a random one.

        The network is not run, and the wrappers are told that it found nothing.
        """
        chosen = []
        for image in images:
            copies: list[Tensor] = []

            def record(shown: Tensor, copies: list[Tensor] = copies) -> list[Detections]:
                copies.extend(shown if shown.shape[1:] == images.shape[1:] else ())
                return [Detections(torch.zeros(0, 4), torch.zeros(0))] * len(shown)

            self._around(record)(image[None].clone())
            chosen.append(copies[int(torch.randint(len(copies), ()))] if copies else image)
        return torch.stack(chosen)


def _checked(wrapper: Wrapper, inner: Predict, images: Tensor) -> list[Detections]:
    found = [Detections(boxes.float().cpu(), scores.float().cpu()) for boxes, scores in wrapper(images, inner)]
    if len(found) != len(images) or any(scores.ndim != 1 or boxes.shape != (len(scores), 4) for boxes, scores in found):
        raise ArmorbenchError("A defense must return, for each frame, boxes [N, 4] and scores [N].")
    if not all(boxes.isfinite().all() and ((scores >= 0) & (scores <= 1)).all() for boxes, scores in found):
        raise ArmorbenchError("A defense must return finite boxes and scores from 0 to 1.")
    return found
