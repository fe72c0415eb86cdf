"""The paper's optimised patches: transfer (T) and defense-aware (DA)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Literal

import torch
from pydantic import Field

from armorbench import ArmorbenchError, Attack, Attacker, MaskBackground, Patch, Placement, Step, losses

_OBJECTIVES = {"logit": losses.largest_logit, "score": losses.largest_score, "mean": losses.mean_logit}
OPTIMISERS: dict[str, Callable[..., torch.optim.Optimizer]] = {
    # Du et al. run Adam at 0.03 for 1000 epochs. Over a few hundred steps, ten times that hides more cars.
    "adam": partial(torch.optim.Adam, lr=0.3, amsgrad=True),
    "sgd": partial(torch.optim.SGD, lr=10.0, momentum=0.9),
}


@dataclass(frozen=True, kw_only=True)
class _Optimised(Attack):
    placement: Placement = "on"
    objective: Literal["logit", "score", "mean"] = "logit"
    optimiser: Literal["adam", "sgd"] = "adam"
    lr: Annotated[float, Field(gt=0)] | None = None
    # Du et al. weigh TV by 2.5 on a patch 200 values wide. The same design is 8 times rougher at 25 values.
    tv: Annotated[float, Field(ge=0)] = 2.5 / 8
    nps: Annotated[float, Field(ge=0)] = 0.01

    def _optimise(self, attacker: Attacker, views: Sequence[Step] = ()) -> Patch:
        optimiser = OPTIMISERS[self.optimiser]
        return attacker.optimise(
            attacker.start or attacker.noise(self.placement),
            optimiser=partial(optimiser, lr=self.lr) if self.lr else optimiser,
            objective=_OBJECTIVES[self.objective],
            tv=self.tv,
            nps=self.nps,
            views=views,
        )


@dataclass(frozen=True, kw_only=True)
class Transfer(_Optimised):
    """A roof patch crafted on the undefended detector, or on another detector."""

    knows = "base"

    detector: str | None = None

    def craft(self, attacker: Attacker) -> Patch:
        return self._optimise(attacker)


@dataclass(frozen=True, kw_only=True)
class DefenseAware(_Optimised):
    """A roof patch crafted on the defense's network, starting from on-t."""

    starts_from: str | None = "on-t"
    images: Literal["hybrid", "raw"] = "hybrid"  # hybrid: masked as in the defense's last training phase, if it masks

    def craft(self, attacker: Attacker) -> Patch:
        if attacker.start and attacker.start.placement != self.placement:
            raise ArmorbenchError(f"An {self.placement} patch cannot start from '{self.starts_from}'.")
        if attacker.start and not attacker.defended:
            return attacker.start  # against the undefended detector, the transfer patch is the defense-aware one
        masking = [step for step in attacker.training_steps if isinstance(step, MaskBackground)]
        return self._optimise(attacker, masking if self.images == "hybrid" else ())
