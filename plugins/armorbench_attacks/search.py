"""A search that needs no gradient, as a cross-check on the attacks that do."""

from pathlib import Path

import torch

from armorbench import Attack, Attacker, Patch, colour_blocks
from armorbench_attacks.from_file import POOL, pool_patches
from armorbench_attacks.judge import Judge, target_of

_CARS = 16  # that each query is scored on
_STARTS = 0.2  # share of the queries


class Search(Attack):
    """Random search through the real defense: repaint a rectangle, and keep it if it hides more."""

    knows = "pipeline"
    cost = 0.3

    def files(self) -> list[Path]:
        return list(POOL.values())

    def craft(self, attacker: Attacker) -> Patch:
        judge = Judge(attacker, target_of(attacker).pipeline, min(_CARS, attacker.effort.crops))
        queries = attacker.effort.steps // 4
        _, height, width = shape = attacker.geometry.shape()
        starts = [*pool_patches(attacker), *colour_blocks(max(1, round(_STARTS * queries)), shape)]
        value, pixels = min(((judge(Patch(start)), start) for start in starts), key=lambda pair: pair[0])
        for query in range(queries - len(starts)):
            share = 0.5 - 0.35 * query / queries  # of each side: large strokes first
            high, wide = (max(1, round(share * side)) for side in (height, width))
            top, left = (int(torch.randint(room + 1, ())) for room in (height - high, width - wide))
            trial = pixels.clone()
            trial[:, top : top + high, left : left + wide] = torch.randint(2, (3, 1, 1))
            if (tried := judge(Patch(trial))) < value:
                value, pixels = tried, trial
            attacker.tick((query + len(starts) + 1) / queries)
        return Patch(pixels)
