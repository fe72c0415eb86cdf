"""Painting vehicles from above. The nose points along the pen's heading."""

from random import Random

import numpy as np
from numpy.typing import NDArray

from armorbench_sites.demo.pen import Pen
from armorbench_sites.demo.street import Car

Colour = NDArray[np.float64]

_PAINTS = {
    (238, 239, 241): 20,
    (176, 180, 187): 13,
    (104, 109, 118): 14,
    (58, 61, 70): 14,
    (28, 29, 35): 16,
    (150, 32, 42): 5,
    (78, 30, 42): 4,
    (40, 58, 104): 5,
    (48, 112, 182): 3,
    (176, 164, 140): 3,
    (44, 80, 64): 2,
    (224, 176, 44): 1,
}
# From nose to tail, in car lengths from the centre: windscreen's foot, roof's front, roof's back, rear window's foot.
_CABINS = {
    "saloon": (0.24, 0.07, -0.21, -0.36),
    "hatchback": (0.28, 0.10, -0.33, -0.44),
    "estate": (0.25, 0.10, -0.38, -0.45),
    "pickup": (0.27, 0.15, -0.10, -0.13),
    "van": (0.37, 0.26, -0.46, -0.47),
    "lorry": (0.42, 0.35, 0.22, 0.21),
    "bus": (0.49, 0.46, -0.48, -0.49),
}


def paint_vehicle(pen: Pen, car: Car) -> None:
    random = Random(car.seed)
    paint = np.array(random.choices(list(_PAINTS), list(_PAINTS.values()))[0]) * random.uniform(0.85, 1.08)
    paint += [random.uniform(-5, 5) for _ in range(3)]
    sky = np.array([0.85, 0.95, 1.1]) * random.uniform(4, 45) * (1 - paint.mean() / 300)  # mirrored in flat panels
    length, width = car.length, car.width
    roundness = 0.15 if car.body in ("lorry", "bus") else random.uniform(0.28, 0.5)

    pen.oval(0, length, width, paint * 0.55, roundness)
    pen.oval(0, length - 1.2, width - 1.4, paint * 0.85, roundness)
    pen.oval(0, length - 3, width - 3.6, paint + sky * 0.6, roundness)
    _cabin(pen, car, random, paint, sky)
    for side in (-1j, 1j):
        pen.oval(length * 0.44 + side * width * 0.29, 1.6, 2.6, paint * 0.4 + random.uniform(40, 130))
        pen.oval(-length * 0.46 + side * width * 0.3, 1.0, 2.6, paint * 0.3 + (90, 12, 14))
    if car.body == "pickup":
        pen.rectangle(-length * 0.31, length * 0.31, width * 0.72, random.choice([paint * 0.6, 30, 55]))
        if random.random() < 0.4:
            pen.rectangle(-length * 0.3, random.uniform(3, 9), random.uniform(3, 8), random.uniform(60, 220))
    elif car.body == "lorry":
        pen.rectangle(-length * 0.15, length * 0.69, width - 0.6, random.uniform(170, 245))
    elif car.body == "bus":
        for along in (-0.33, -0.05, 0.25):
            pen.rectangle(length * along, random.uniform(5, 16), width * 0.5, random.uniform(90, 230))


def _cabin(pen: Pen, car: Car, random: Random, paint: Colour, sky: Colour) -> None:
    foot, front, back, tail = (car.length * (place + random.uniform(-0.015, 0.015)) for place in _CABINS[car.body])
    width, glass = car.width, np.array([0.85, 1.0, 1.12]) * random.choice([16, 24, 34, 48, 70])
    lean = 1j * random.uniform(-0.7, 0.7)  # the roof is nearer the camera, so it is seen a little off centre
    pen.oval((foot + tail) / 2, foot - tail, width * 0.82, glass, 0.42)
    pen.oval((foot + front) / 2, (foot - front) * 0.6, width * 0.6, glass * random.uniform(1, 1.7), 0.6)
    pen.oval((front + back) / 2 + lean, front - back, width * random.uniform(0.56, 0.68), paint + sky, 0.22)
    for side in (-1j, 1j):
        for roof, body in ((front, foot - 1.5), (back, tail + 1)):
            pen.line([roof + side * width * 0.28 + lean, body + side * width * 0.39], paint * 0.9 + sky * 0.5)
        pen.oval(foot - 2.5 + side * width * 0.52, 1.1, 1.5, paint * 0.8)
    extra = random.random()
    if extra < 0.3:
        sunroof = min(front - back - 3, random.uniform(3, 10))
        pen.oval(front - 1.8 - sunroof / 2 + lean, sunroof, width * 0.42, glass * 0.9, 0.2)
    if 0.2 < extra < 0.5 and car.body in ("estate", "van"):
        rails = random.choice([25, 170])
        for side in (-1j, 1j):
            pen.line([front - 2 + side * width * 0.26 + lean, back + 1 + side * width * 0.26 + lean], rails)
