"""Comparing patches on whole held-out training frames."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from armorbench import ArmorbenchError, Attacker, Patch, Pipeline, Target

_SOFTNESS = 0.25  # of the way from the threshold to the median clean car


def target_of(attacker: Attacker) -> Target:
    if attacker.target is None:
        raise ArmorbenchError("This attack needs the whole pipeline.")
    return attacker.target


def _odds(scores: NDArray[np.float64] | float) -> NDArray[np.float64]:
    return np.asarray(logit(np.clip(scores, 1e-30, 1 - 1e-7)))


class Judge:
    """Gives a soft recall, so that it can also order patches that hide none of its few cars.

    Its unit comes from the pipeline's own clean scores, so scaling the logits changes nothing.
    """

    def __init__(self, attacker: Attacker, pipeline: Pipeline, cars: int) -> None:
        self._frames = attacker.judging_frames(cars)
        self._attacker, self._pipeline = attacker, pipeline
        self._threshold = _odds(target_of(attacker).threshold)
        clean = np.median(_odds(attacker.found_at(pipeline, None, self._frames)))
        self._unit = _SOFTNESS * max(1e-6, abs(float(clean - self._threshold)))

    def __call__(self, patch: Patch) -> float:
        found_at = self._attacker.found_at(self._pipeline, patch, self._frames)
        return float((expit((_odds(found_at) - self._threshold) / self._unit) * (found_at > 0)).mean())
