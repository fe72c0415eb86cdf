"""A generated site: streets from above, with no download."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from random import Random
from typing import Annotated

import numpy as np
from pydantic import Field

from armorbench import Frame, Site, Split
from armorbench_sites.demo.scenery import photograph
from armorbench_sites.demo.street import SIDE, Street


@dataclass(frozen=True, kw_only=True)
class Demo(Site):
    """Generated streets seen from above; needs no download."""

    synthetic = True

    streets: Annotated[int, Field(ge=1, le=2000)] = 24  # for training; validation and test have 8 more each
    shots: Annotated[int, Field(ge=1, le=64)] = 16  # of each street
    world: int = 0  # another number gives other streets

    def frames(self) -> Iterator[Frame]:
        counts: dict[Split, int] = {"train": self.streets, "validation": 8, "test": 8}
        for split, count in counts.items():
            for number in range(count):
                scene = f"{split}-{number}"
                street = Street.draw(Random(f"{self.world}/{scene}"))
                for index in range(self.shots):
                    shot = street.shot(Random(f"{self.world}/{scene}/{index}"))
                    yield Frame(
                        name=f"{scene}-{index}",
                        split=split,
                        scene=scene,
                        image=partial(photograph, street, shot),
                        size=(SIDE, SIDE),
                        cars=np.array([car.box() for car in shot.cars]).reshape(-1, 4),
                    )
