"""What stands beside a road. Much of it is the size of a car, so that size alone does not find cars."""

import cmath
from collections.abc import Callable
from random import Random

import numpy as np

from armorbench_sites.demo.pen import Pen
from armorbench_sites.demo.vehicles import Colour

Shade = Callable[[float], Pen]  # the pen for the shadow of something this many px high


def _tone(random: Random) -> Colour:
    hues = [(1, 1, 1)] * 4 + [(1.2, 0.8, 0.65), (0.6, 0.9, 1.3), (0.65, 1.05, 0.75), (1.25, 1.1, 0.6)]
    return np.array(random.choice(hues), np.float64) * random.uniform(35, 215)


def _point(random: Random, radius: float) -> complex:
    return cmath.rect(radius * random.random() ** 0.5, random.uniform(0, 2 * cmath.pi))


def tree(pen: Pen, shade: Shade, random: Random) -> None:
    radius = random.uniform(7, 21)
    leaves = np.array(random.choice([(58, 88, 44), (44, 70, 42), (84, 100, 48), (128, 106, 44)]))
    shade(radius * 0.7).oval(0, 2 * radius, 2 * radius, 255)
    pen.oval(0, 1.7 * radius, 1.7 * radius, leaves * 0.55)
    for _ in range(int(radius * 4)):
        size = random.uniform(2, 6)
        pen.oval(_point(random, radius), size, size, leaves * random.uniform(0.6, 1.4))


def bare_tree(pen: Pen, shade: Shade, random: Random) -> None:
    bark = np.array([1.1, 1, 0.92]) * random.uniform(50, 110)
    tips = [(0j, _point(random, 13)) for _ in range(7)]
    for width in (1.0, 0.5, 0.5):
        for start, end in tips:
            pen.line([start, end], bark, width)
        tips = [(end, end + (end - start) * 0.6 + _point(random, 5)) for start, end in tips for _ in range(2)]


def hedge(pen: Pen, shade: Shade, random: Random) -> None:
    length, width = random.uniform(22, 50), random.uniform(9, 17)
    leaves = np.array(random.choice([(42, 66, 38), (60, 48, 42)]))
    shade(3).oval(0, length, width, 255, 0.4)
    pen.oval(0, length + 3, width + 3, random.uniform(90, 200), 0.4)
    pen.oval(0, length, width, leaves, 0.4)
    for _ in range(30):
        spot = complex(random.uniform(-0.42, 0.42) * length, random.uniform(-0.35, 0.35) * width)
        pen.oval(spot, 2.5, 2.5, leaves * random.uniform(0.6, 1.6))


def container(pen: Pen, shade: Shade, random: Random) -> None:
    """A skip, a shed or a bus shelter."""
    length, width, colour = random.uniform(22, 46), random.uniform(11, 20), _tone(random)
    shade(3).rectangle(0, length, width, 255)
    pen.rectangle(0, length, width, colour * 0.7)
    pen.rectangle(0, length - 2, width - 2, colour)
    style = random.randrange(3)
    if style == 0:
        for along in np.arange(-length / 2 + 2, length / 2, random.uniform(2.5, 9)):
            pen.line([along - 0.45j * width, along + 0.45j * width], colour * 0.65)
    elif style == 1:
        pen.rectangle(0.25j * width, length - 1, width / 2 - 1, colour * 0.75)
    else:
        for _ in range(12):
            spot = complex(random.uniform(-0.38, 0.38) * length, random.uniform(-0.25, 0.25) * width)
            pen.at(spot, _point(random, 1) + 0.1).rectangle(0, 7, 4, _tone(random))


def building(pen: Pen, shade: Shade, random: Random) -> None:
    length, width, colour = random.uniform(50, 110), random.uniform(38, 56), _tone(random) * 0.6 + 55
    for height in (4, 8, 12):
        shade(height).rectangle(0, length, width, 255)
    pen.rectangle(0, length, width, colour * 1.15)
    pen.rectangle(0, length - 3, width - 3, colour * 0.9)
    if random.random() < 0.4:
        pen.rectangle(0.25j * width, length, width / 2, colour * 0.65)
    for _ in range(random.randint(1, 6)):
        unit = pen.at(complex(random.uniform(-0.3, 0.3) * length, random.uniform(-0.25, 0.25) * width))
        size = random.uniform(5, 24), random.uniform(4, 13)
        unit.rectangle(1 + 1j, *size, colour * 0.45)
        unit.rectangle(0, *size, _tone(random) * 0.5 + random.uniform(10, 120))
        unit.oval(0, size[1] * 0.5, size[1] * 0.5, random.uniform(30, 140))


def furniture(pen: Pen, shade: Shade, random: Random) -> None:
    """Bins, cones and people."""
    for _ in range(random.randint(1, 5)):
        spot, size = _point(random, 12), random.uniform(2, 6)
        shade(2).oval(spot, size, size, 255)
        pen.oval(spot, size, size, _tone(random) * 0.8, random.choice([0.3, 1]))
