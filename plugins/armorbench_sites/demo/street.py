"""The layout of a street and of the cars in one shot of it: cheap, so labels need no painting.

Points are complex numbers, x + iy in frame pixels, and a heading is a complex number of length 1.
"""

import cmath
import math
from collections.abc import Iterator
from dataclasses import dataclass
from random import Random

SIDE = 256  # of a frame
DRIFT = 40  # px that the camera moves to either side between shots
REACH = 260  # px from the street's middle to beyond any shot
BAY_DEPTH = 46

# Share, length and width. A car is 36 px, about 4.6 m.
_BODIES = {
    "saloon": (0.40, 36, 14.6),
    "hatchback": (0.17, 32, 14.2),
    "estate": (0.27, 37, 15.4),
    "pickup": (0.08, 43, 16.2),
    "van": (0.06, 44, 16.6),
    "lorry": (0.015, 58, 19.5),
    "bus": (0.005, 92, 21),
}


@dataclass(frozen=True)
class Car:
    body: str
    centre: complex
    heading: complex
    length: float
    width: float
    seed: int

    def box(self) -> tuple[float, float, float, float]:
        across, down = abs(self.heading.real), abs(self.heading.imag)
        rounding = 0.35 * self.width * (across + down - 1)  # of the corners, which shows when the car is turned
        x = (self.length * across + self.width * down) / 2 - rounding + 0.4
        y = (self.length * down + self.width * across) / 2 - rounding + 0.4
        return self.centre.real - x, self.centre.imag - y, self.centre.real + x, self.centre.imag + y


@dataclass(frozen=True)
class Shot:
    drift: complex  # of the camera, in whole pixels
    cars: tuple[Car, ...]
    seed: int


@dataclass(frozen=True)
class Street:
    """A road through `centre` along `heading`, perhaps with a side road and a row of parking bays."""

    centre: complex
    heading: complex
    lanes: int
    lane_width: float
    junction: float | None  # where along the road a side road crosses it
    bay_width: float | None
    traffic: float  # share of the places that hold a car
    seed: int

    @classmethod
    def draw(cls, random: Random) -> "Street":
        turn = random.gauss(0, 0.07) if random.random() < 0.75 else random.uniform(-0.8, 0.8)
        junction = random.uniform(-90, 90) if random.random() < 0.35 else None
        return cls(
            centre=complex(SIDE / 2 + random.uniform(-25, 25), SIDE / 2 + random.uniform(-25, 25)),
            heading=cmath.rect(1, turn + random.randrange(4) * math.pi / 2),
            lanes=random.randint(2, 5),
            lane_width=random.uniform(24, 29),
            junction=junction,
            bay_width=random.uniform(20, 24) if junction is None and random.random() < 0.45 else None,
            traffic=random.uniform(0.22, 0.5),
            seed=random.getrandbits(32),
        )

    @property
    def half_width(self) -> float:
        return self.lanes * self.lane_width / 2

    def at(self, along: float, across: float) -> complex:
        return self.centre + complex(along, across) * self.heading

    def bays(self) -> list[float]:
        """Where along the road the parking bays' centres are."""
        return [index * self.bay_width for index in range(-6, 7)] if self.bay_width else []

    def shot(self, random: Random) -> Shot:
        drift = complex(random.randint(-DRIFT, DRIFT), random.randint(-DRIFT, DRIFT))
        cars = tuple(
            Car(body, centre - drift, heading * cmath.rect(1, random.gauss(0, 0.03)), *size, random.getrandbits(32))
            for body, size, centre, heading in self._places(random)
        )
        return Shot(drift, cars, random.getrandbits(32))

    def _places(self, random: Random) -> Iterator[tuple[str, tuple[float, float], complex, complex]]:
        for lane in range(self.lanes):
            across = (lane + 0.5) * self.lane_width - self.half_width
            heading = self.heading * (1 if across >= 0 else -1)
            for body, size, along in self._queue(random, -REACH):
                yield body, size, self.at(along, across + random.uniform(-1.5, 1.5)), heading
        for side in (-1, 1) if self.junction is not None else ():
            for body, size, across in self._queue(random, self.half_width + 26):
                along = (self.junction or 0) + side * self.lane_width / 2
                yield body, size, self.at(along, side * across), self.heading * -1j * side
        for along in self.bays():
            body, size = _vehicle(random)
            if size[0] < BAY_DEPTH and random.random() < self.traffic + 0.2:
                across = self.half_width + BAY_DEPTH / 2 + random.uniform(0, 3)
                yield body, size, self.at(along, across), self.heading * random.choice((1j, -1j))

    def _queue(self, random: Random, start: float) -> Iterator[tuple[str, tuple[float, float], float]]:
        while start < REACH:
            body, size = _vehicle(random)
            if random.random() < self.traffic:
                yield body, size, start + size[0] / 2
            start += size[0] + random.uniform(5, 24)


def _vehicle(random: Random) -> tuple[str, tuple[float, float]]:
    body = random.choices(list(_BODIES), [share for share, _, _ in _BODIES.values()])[0]
    _, length, width = _BODIES[body]
    return body, (length * random.uniform(0.92, 1.08), width * random.uniform(0.94, 1.08))
