"""Painting a street, and photographing cars on it."""

import cmath
from functools import lru_cache, partial
from random import Random

import cv2
import numpy as np
from numpy.typing import NDArray

from armorbench_sites.demo import clutter
from armorbench_sites.demo.pen import ZOOM, Pen
from armorbench_sites.demo.street import BAY_DEPTH, DRIFT, REACH, SIDE, Shot, Street
from armorbench_sites.demo.vehicles import paint_vehicle

Canvas = NDArray[np.uint8]

_CANVAS = (SIDE + 2 * DRIFT) * ZOOM
_VERGES = [(72, 98, 54), (52, 68, 44), (104, 108, 70), (84, 68, 54), (150, 138, 118), (158, 156, 154)]


def photograph(street: Street, shot: Shot) -> Canvas:
    """One frame, RGB."""
    left, top = (int(DRIFT + offset) * ZOOM for offset in (shot.drift.real, shot.drift.imag))
    canvas = _backdrop(street)[top : top + SIDE * ZOOM, left : left + SIDE * ZOOM].copy()
    sun, depth = _light(street)
    middle = complex(SIDE, SIDE) / 2
    cars = [car for car in shot.cars if abs(car.centre - middle) < SIDE * 0.71 + car.length / 2]
    cast, beneath = np.zeros((2, *canvas.shape[:2]), np.uint8)
    for car in cars:
        Pen(beneath, car.centre, car.heading).oval(0, car.length + 1, car.width + 2, 255, 0.4)
        for height in (1.5, 3):
            Pen(cast, car.centre + sun * height, car.heading).oval(0, car.length - height, car.width, 255, 0.4)
    canvas = _darken(_darken(canvas, cast, depth, 0.6), beneath, 0.5, 1.3)
    for car in cars:
        paint_vehicle(Pen(canvas, car.centre, car.heading), car)
    random = np.random.default_rng(shot.seed)
    image = cv2.resize(canvas, (SIDE, SIDE), interpolation=cv2.INTER_AREA).astype(np.float32)
    soft = cv2.GaussianBlur(image, (3, 3), random.uniform(0.3, 0.55)) * random.uniform(0.92, 1.08)
    return np.clip(soft + random.normal(0, 1.8, (SIDE, SIDE, 1)), 0, 255).astype(np.uint8)


def _light(street: Street) -> tuple[complex, float]:
    """Where a shadow falls for each px of height, and how dark it is."""
    random = Random(f"light {street.seed}")
    return cmath.rect(random.uniform(0.4, 1.5), random.uniform(0, 2 * cmath.pi)), random.uniform(0.05, 0.55)


def _darken(canvas: Canvas, mask: Canvas, depth: float, softness: float) -> Canvas:
    light = cv2.convertScaleAbs(cv2.GaussianBlur(mask, (0, 0), softness * ZOOM), alpha=-depth, beta=255)
    return np.asarray(cv2.multiply(canvas, cv2.merge([light] * 3), scale=1 / 255), np.uint8)


@lru_cache(maxsize=4)
def _backdrop(street: Street) -> Canvas:
    """All that stays the same between the shots of a street."""
    random = Random(street.seed)
    origin = street.centre + complex(DRIFT, DRIFT)
    ground, props = np.zeros((2, _CANVAS, _CANVAS, 3), np.uint8)
    shadows = np.zeros((_CANVAS, _CANVAS), np.uint8)
    _pave(Pen(ground, origin, street.heading), street, random)
    sun, depth = _light(street)
    # Props are painted on black and on white, which gives their antialiased outline for laying them over shadows.
    on_white = np.full_like(props, 255)
    for layer in (props, on_white):
        _furnish(Pen(layer, origin, street.heading), shadows, sun, street)
    ground = _darken(ground, shadows, depth, 0.8)
    scene = cv2.add(props, cv2.multiply(ground, cv2.subtract(on_white, props), scale=1 / 255))
    noise = np.random.default_rng(street.seed)
    stains = sum(
        cv2.resize(noise.normal(0, strength, (cells, cells)).astype(np.float32), (_CANVAS, _CANVAS))
        for cells, strength in ((7, 0.05), (40, 0.025), (260, 0.03))
    )
    return np.asarray(np.clip(scene * (1 + np.asarray(stains)[..., None]), 0, 255), np.uint8)


def _pave(pen: Pen, street: Street, random: Random) -> None:
    half, long = street.half_width, 2 * REACH + 60
    asphalt = random.uniform(70, 180) * np.array([random.uniform(0.97, 1.04), 1, random.uniform(0.98, 1.07)])
    pavement = random.uniform(140, 205) * np.array([1.03, 1, 0.97])
    for side in (-1j, 1j):
        pen.rectangle(side * long / 4, long, long / 2, random.choice(_VERGES))
    roads = [(pen, half)]
    if street.junction is not None:
        roads.append((pen.at(street.junction, 1j), street.lane_width))
    for road, reach in roads:
        road.rectangle(0, long, 2 * reach + 28, pavement)
        for along in range(-REACH, REACH, 13):
            road.line([along - 1j * (reach + 14), along + 1j * (reach + 14)], pavement * 0.88)
    for road, reach in roads:
        road.rectangle(0, long, 2 * reach + 4, pavement * 1.12)
    for road, reach in roads:
        road.rectangle(0, long, 2 * reach + 1, asphalt)
    _wear(pen, street, random, asphalt)
    _mark(pen, street, random, asphalt)


def _wear(pen: Pen, street: Street, random: Random, asphalt: NDArray[np.float64]) -> None:
    def somewhere() -> complex:
        return complex(random.uniform(-REACH, REACH), random.uniform(-1, 1) * (street.half_width - 9))

    for _ in range(random.randint(1, 6)):  # repairs, as large as a car
        pen.rectangle(somewhere(), random.uniform(18, 50), random.uniform(9, 18), asphalt * random.uniform(0.6, 1.2))
    for _ in range(random.randint(2, 8)):
        pen.oval(somewhere(), 5.5, 5.5, asphalt * 0.55)
    for _ in range(random.randint(3, 20)):
        crack = np.cumsum([somewhere(), *(complex(random.gauss(0, 7), random.gauss(0, 2)) for _ in range(6))])
        pen.line(list(crack), asphalt * 0.8)


def _mark(pen: Pen, street: Street, random: Random, asphalt: NDArray[np.float64]) -> None:
    half, white = street.half_width, asphalt * 0.3 + random.uniform(160, 190)
    for lane in range(1, street.lanes):
        across = 1j * (lane * street.lane_width - half)
        if lane == street.lanes // 2:
            colour = random.choice([white, np.array([214.0, 180, 84])])
            for gap in (-1.2j, 1.2j):
                pen.line([across + gap - REACH, across + gap + REACH], colour)
        else:
            for along in range(-REACH, REACH, 44):
                pen.rectangle(along + across, 18, 0.8, white)
    for _ in range(random.randint(0, 4)):
        across = (random.randrange(street.lanes) + 0.5) * street.lane_width - half
        arrow = pen.at(complex(random.uniform(-REACH, REACH), across), 1 if across >= 0 else -1)
        arrow.polygon([-12 - 0.8j, 3 - 0.8j, 3 - 4j, 13, 3 + 4j, 3 + 0.8j, -12 + 0.8j], white)
    if street.junction is not None:
        pen.rectangle(street.junction, 2 * street.lane_width + 44, 2 * half, asphalt)
        for side in (-1, 1):
            for across in np.arange(-half + 4, half, 8):
                pen.rectangle(street.junction + side * (street.lane_width + 12) + 1j * across, 16, 3.6, white)
    for bay in street.bays():
        assert street.bay_width
        pen.rectangle(bay + 1j * (half + BAY_DEPTH / 2 + 2), street.bay_width, BAY_DEPTH + 4, asphalt * 0.94)
        edge = bay - street.bay_width / 2
        pen.line([edge + 1j * (half + 3), edge + 1j * (half + BAY_DEPTH)], white, 1)


def _shade(pen: Pen, sun: complex, height: float) -> Pen:
    return Pen(pen.canvas, pen.origin + sun * height, pen.heading)


def _furnish(pen: Pen, shadows: Canvas, sun: complex, street: Street) -> None:
    random = Random(f"props {street.seed}")
    near = [clutter.container, clutter.container, clutter.hedge, clutter.furniture, clutter.bare_tree, clutter.tree]
    far = [clutter.building, clutter.building, clutter.tree, clutter.container]
    for side in (-1, 1):
        kerb = street.half_width + (BAY_DEPTH if side > 0 and street.bay_width else 0)
        for props, distance, spacing, clearance in ((far, 82, 85, 62), (near, 27, 52, 28)):
            for slot in range(-REACH, REACH, spacing):
                along, prop = slot + random.uniform(-8, 8), random.choice(props)
                on_side_road = (
                    street.junction is not None and abs(along - street.junction) < street.lane_width + clearance
                )
                if random.random() < 0.8 and not on_side_road:
                    here = pen.at(complex(along, side * (kerb + distance + random.uniform(-3, 5))))
                    prop(here, partial(_shade, Pen(shadows, here.origin, here.heading), sun), random)
