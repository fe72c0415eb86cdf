"""Trying a plugin against its contract, on a few generated frames."""

import dataclasses
import inspect
import tempfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path
from typing import Any

import torch

from armorbench.contracts import Defense, Detector
from armorbench.data.boxes import Boxes
from armorbench.data.crops import sample_crops
from armorbench.data.frames import Frames
from armorbench.errors import ArmorbenchError, explain, unknown
from armorbench.registry.catalogue import CONTRACTS, Entry, Registry
from armorbench.runner.bench import Bench
from armorbench.runner.job import Job
from armorbench.runner.results import Results
from armorbench.runner.store import Store


@dataclass(frozen=True)
class Check:
    claim: str
    problem: str | None = None


def check_plugin(
    name: str, *, options: Mapping[str, Mapping[str, object]] | None = None, registry: Registry | None = None
) -> list[Check]:
    """Check the plugin `name`, or all plugins of the package `name`. `options` are as a job's."""
    registry = registry or Registry.discover()
    plugins = [entry for entry in registry.entries if entry.kind in CONTRACTS]
    entries = [entry for entry in plugins if entry.name == name] or [
        entry for entry in plugins if entry.package == name
    ]
    if not entries:
        hint = " ".join(registry.broken) or "A new plugin needs 'pip install -e .' in its folder."
        raise ArmorbenchError(f"{unknown('plugin', name, {entry.name for entry in plugins})} {hint}")
    return [check for entry in entries for check in _Trial(entry, registry, options or {}).checks()]


def _require(holds: object, problem: str) -> None:
    if not holds:
        raise ArmorbenchError(problem)


class _Trial:
    def __init__(self, entry: Entry, registry: Registry, options: Mapping[str, Mapping[str, object]]) -> None:
        self.entry, self.registry, self.options = entry, registry, {name: dict(each) for name, each in options.items()}

    def checks(self) -> Iterator[Check]:
        own: dict[str, list[Callable[[], None]]] = {
            "defense": [self._transform],
            "detector": [self._candidates, self._loss],
        }
        for test in (self._options, *own.get(self.entry.kind, ()), self._runs, self._repeats):
            claim = f"{self.entry.name}: {test.__doc__}"
            try:
                with torch.random.fork_rng(devices=[]):
                    test()
                yield Check(claim)
            except (Exception, SystemExit) as error:
                yield Check(claim, explain(error))
                if test in (self._options, self._runs):  # what follows would only say the same
                    return

    @cached_property
    def plugin(self) -> Any:
        entry = self.registry.get(self.entry.kind, self.entry.name)
        return entry.with_defaults(self.options.get(entry.name, {})).build()

    @cached_property
    def frames(self) -> Frames:
        frames = list(self.registry.get("site", "demo").with_defaults({"streets": 2, "shots": 1}).build().frames())[:2]
        return Frames.decode(frames, [1.0] * len(frames))

    def _options(self) -> None:
        """its options have types that their defaults fit"""
        self.entry.with_defaults({name: each.default for name, each in self.entry.options.items() if not each.required})
        declared = (
            set(inspect.get_annotations(self.entry.target))
            - set(self.entry.options)
            - set(dir(CONTRACTS[self.entry.kind]))
        )
        _require(
            dataclasses.is_dataclass(self.entry.target) or not declared,
            f"{sorted(declared)} cannot be set: add @dataclass.",
        )
        kind, methods = (
            CONTRACTS[self.entry.kind],
            [name for name in vars(type(self.plugin)) if not name.startswith("_")],
        )
        for method in (name for name in methods if not hasattr(kind, name) and name not in self.entry.options):
            meant = get_close_matches(method, [name for name in dir(kind) if name not in methods], 1, 0.85)
            _require(not meant, f"Nothing uses '{method}'. Did you mean '{''.join(meant)}'?")

    def _transform(self) -> None:
        """its transform keeps the shape and the range, for frames of any size"""
        defense: Defense = self.plugin
        pair = torch.stack([self.frames.image(0), self.frames.image(1)])
        for method in (name for name in ("preprocess", "stand_in") if defense.overrides(name)):
            for images in (pair, pair[:1, :, :131, :205], torch.zeros_like(pair[:1])):
                changed, given = getattr(defense, method)(images.clone()), f"Given {list(images.shape)}, {method}"
                _require(
                    isinstance(changed, torch.Tensor), f"{given} returned a {type(changed).__name__}, not a tensor."
                )
                _require(
                    changed.shape == images.shape, f"{given} returned {list(changed.shape)}. The labels would not fit."
                )
                _require(changed.dtype == images.dtype, f"{given} returned {changed.dtype}, not float32.")
                _require(
                    changed.isfinite().all(),
                    f"{given} returned NaN or infinity. Does it divide by zero on a flat frame?",
                )
                _require(
                    changed.min() >= -1 and changed.max() <= 2,
                    f"{given} returned values up to {changed.abs().max():g}, not 0 to 1.",
                )

    def _candidates(self) -> None:
        """it gives boxes and logits with a gradient, for frames of any size"""
        detector: Detector = self.plugin
        network = detector.network().eval()
        images = torch.rand(2, 3, 3 * network.stride, 5 * network.stride, requires_grad=True)
        boxes, logits = network(images)
        shapes = f"boxes {list(boxes.shape)} and logits {list(logits.shape)}"
        _require(
            logits.ndim == 2 and boxes.shape == (2, logits.shape[1], 4), f"Expected [B, A, 4] and [B, A], got {shapes}."
        )
        _require(
            (boxes[..., 2:] >= boxes[..., :2]).float().mean() > 0.9, "Boxes must be x1, y1, x2, y2, with x1 <= x2."
        )
        _require(boxes.max() > 2, "Boxes must be in pixels, not in shares of the image.")
        _require(
            logits.requires_grad and torch.autograd.grad(logits.sum(), images)[0].any(),
            "No gradient reaches the image, so no attack can work.",
        )
        _require(network.features(images).ndim == 4, "features must return [B, C, h, w].")

    def _loss(self) -> None:
        """its loss is one finite number with a gradient, also for crops with no car"""
        batch, network = sample_crops(self.frames, 4, jitter=8).targets(), self.plugin.network().train()
        for each in (batch, replace(batch, cars=Boxes.none())):
            loss = network.loss(each)
            _require(
                loss.ndim == 0 and loss.isfinite() and loss.requires_grad, f"With {len(each.cars)} cars it is {loss}."
            )

    def _run(self) -> Results:
        kind, name = self.entry.kind, self.entry.name
        # A detector or a site may be blind to the other side of this trial, which is no fault of its own.
        settings: dict[str, Any] = {"defenses": "fine-tune", "attacks": "on-da" if kind == "defense" else "clean"}
        settings[{"defense": "defenses", "attack": "attacks"}.get(kind, kind)] = name
        options = ({} if kind == "site" else {"demo": {"streets": 2, "shots": 1}}) | self.options
        job = Job(**settings, budget="smoke", test_frames=2, baseline=False, options=options)
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as store:
            results = Bench(job, registry=self.registry, store=Store(Path(store))).run()
        for failure in results.failures:
            raise ArmorbenchError(failure.error)
        return results

    def _runs(self) -> None:
        """it goes through a whole run"""
        self.first = self._run()

    def _repeats(self) -> None:
        """the same seed gives the same result"""
        _require(
            self._run().cells == self.first.cells,
            "Two runs differ. Draw random numbers from torch's global generator, and keep no state between calls.",
        )
