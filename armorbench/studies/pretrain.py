"""Making a detector's base weights."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from armorbench.data.frame import Frame
from armorbench.data.frames import Tick
from armorbench.devices import pick_device, reuse_freed_memory, seeded
from armorbench.errors import ArmorbenchError
from armorbench.files import require_new
from armorbench.registry.catalogue import Registry
from armorbench.runner.executor import Watcher
from armorbench.training.loop import Phase, train
from armorbench.training.pretraining import mixed_frames, save_weights
from armorbench.training.steps import vary_camera

_COPIES = 8  # of each real frame, which gives real and generated cars about equal weight
_WORLD = 1  # the demo site is world 0, so base weights never see its streets


def pretrain(
    detector: str,
    to: str | Path,
    *,
    steps: int | None = None,
    streets: int = 500,
    seed: int = 0,
    device: str | None = None,
    watcher: Watcher | None = None,
) -> None:
    """Train `detector` on `aerial-cars` and `streets` generated streets, and write its weights `to` a new file."""
    registry, watcher, where = Registry.discover(), watcher or Watcher(), pick_device(device)
    entry = registry.get("detector", detector)
    recipe = entry.target.pretraining
    if recipe is None:
        raise ArmorbenchError(f"The detector '{detector}' has no pre-training recipe.")
    require_new(Path(to))
    real = _training_frames(registry, "aerial-cars")
    generated = _training_frames(registry, "demo", streets=streets, shots=2, world=_WORLD)
    effort = replace(recipe.effort, steps=steps or recipe.effort.steps)
    reuse_freed_memory()
    with seeded(seed, "pretrain"):
        network = entry.build().untrained()
        with _watched(watcher, "read the frames") as tick:
            frames = mixed_frames(real, generated, _COPIES, tick).to(where)
        with _watched(watcher, f"pre-train {detector}") as tick:
            train(network, frames, [Phase([vary_camera], lr=recipe.lr)], effort, tick)
    save_weights(network, Path(to))


def _training_frames(registry: Registry, site: str, **options: object) -> list[Frame]:
    frames = registry.get("site", site).with_defaults(options).build().frames()
    return [frame for frame in frames if frame.split == "train"]


@contextmanager
def _watched(watcher: Watcher, label: str) -> Iterator[Tick]:
    started = time.perf_counter()
    yield lambda done: watcher.progress(label, done, (time.perf_counter() - started) * (1 - done) / done)
    watcher.finished(label, time.perf_counter() - started, 0)
