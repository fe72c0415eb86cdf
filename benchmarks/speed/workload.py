"""What the benchmarks share: a site's frames, the detectors, and a clock."""

import statistics
import time
from collections.abc import Callable
from functools import cached_property, partial

import torch
import torch.nn.functional as F

from armorbench import Attacker, Batch, Bench, Effort, Frames, Job, Network, Patch, Pipeline
from armorbench.data.crops import whole_frame
from armorbench.devices import pick_device, reuse_freed_memory
from armorbench.network import freeze
from armorbench.patches.render import apply_patch
from armorbench.scoring.matching import Matches, match
from armorbench.scoring.observe import observe
from armorbench_attacks import Transfer

SIDE = 256  # px that the peers get each frame padded to, as our detectors do


class Workload:
    def __init__(self, site: str, device: str | None) -> None:
        self.site, self.device = site, pick_device(device)
        self._bench = Bench(Job(site=site, budget="full", defenses="none", attacks="clean", device=device))
        self._plan = self._bench.plans[0]
        self.geometry = self._plan.geometry
        reuse_freed_memory()

    def _frames(self, name: str) -> Frames:
        return self._plan.setting().frames(self._bench.executor.obtain(getattr(self._plan, name)))

    train = cached_property(partial(_frames, name="train"))
    validation = cached_property(partial(_frames, name="validation"))
    test = cached_property(partial(_frames, name="scored"))

    def attacker(self, network: Network, effort: Effort) -> Attacker:
        return Attacker(geometry=self.geometry, effort=effort, frames=self.train, network=network)

    def craft(self, network: Network, effort: Effort) -> Patch:
        """`on-t`, as a run makes it."""
        return Transfer().craft(self.attacker(network, effort))

    def frozen(self, network: Network) -> Network:
        return freeze(network, self.device)

    def matches(
        self, network: Network, frames: Frames, pixels: torch.Tensor | None = None, every: int = 1
    ) -> list[Matches]:
        def staged(index: int) -> torch.Tensor:
            frame = whole_frame(frames, index)
            return (frame if pixels is None else apply_patch(frame, pixels, self.geometry)).images

        observed = observe(Pipeline(network), frames, range(0, len(frames), every), staged, seed=0)
        return [match(seen.detections, frames.cars.of(seen.index), frames.ignore.of(seen.index)) for seen in observed]

    def seconds(self, job: Callable[[], object]) -> float:
        started = time.perf_counter()
        job()
        if self.device.type == "cuda":
            torch.cuda.synchronize()
        return time.perf_counter() - started

    def race(self, jobs: dict[str, Callable[[], object]], rounds: int = 3) -> dict[str, float]:
        """Each job's median seconds. They take turns, after a round that warms them up."""
        times = [{name: self.seconds(job) for name, job in jobs.items()} for _ in range(rounds + 1)][1:]
        return {name: statistics.median(each[name] for each in times) for name in jobs}


def padded_frames(frames: Frames, indices: torch.Tensor) -> Batch:
    images = torch.stack([frames.image(index) for index in indices.tolist()])
    images = F.pad(images, (0, SIDE - images.shape[3], 0, SIDE - images.shape[2]), value=0.5)
    return Batch(images.contiguous(), frames.cars.take(indices), frames.ignore.take(indices))
