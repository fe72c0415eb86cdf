"""PAD's two heat maps. Unlike in the authors' code, each value lies on the pixels that it was measured on."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from armorbench_defenses.eight_bit import Picture, jpeg

Map = NDArray[np.float32]  # [H, W]

QUALITIES = range(51, 101)


def window_side(height: int, width: int) -> int:
    return max(8, 2 * math.ceil(math.ceil(max(height, width) / 100) / 2))


def _entropy(samples: NDArray[np.integer]) -> NDArray[np.float64]:
    """Of the values along the last axis, in nats."""
    count = samples.shape[-1]
    ordered = np.sort(samples.reshape(-1, count), axis=1)
    opens_run = np.ones(ordered.shape, bool)
    opens_run[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    starts = np.flatnonzero(opens_run)
    shares = np.arange(1, count + 1) / count
    terms = (-shares * np.log(shares))[np.diff(starts, append=ordered.size) - 1]
    return np.bincount(starts // count, terms, len(ordered)).reshape(samples.shape[:-1]).astype(np.float64)


def mutual_information(grey: NDArray[np.uint8]) -> Map:
    """Each window's mean mutual information with the windows above, below, left and right of it."""
    height, width = grey.shape
    side = window_side(height, width)
    stride = side // 2
    padded = np.pad(grey, ((stride, stride - height % -stride), (stride, stride - width % -stride)), "symmetric")
    windows = sliding_window_view(padded, (side, side))[::stride, ::stride]
    windows = windows.reshape(*windows.shape[:2], -1).astype(np.int32)
    alone = _entropy(windows)
    total, neighbours = np.zeros((2, *alone.shape))
    for first, second in ((np.s_[:-2], np.s_[2:]), (np.s_[:, :-2], np.s_[:, 2:])):  # one whole window apart
        shared = alone[first] + alone[second] - _entropy(windows[first] << 8 | windows[second])
        for part in (first, second):
            total[part] += shared
            neighbours[part] += 1
    rows, columns = ((np.arange(length) + stride // 2) // stride for length in (height, width))  # the nearest centre
    return np.asarray((total / neighbours.clip(1))[np.ix_(rows, columns)], np.float32)


def recompression(picture: Picture, qualities: range = QUALITIES) -> Map:
    """How much JPEG changes each neighbourhood, averaged over the qualities."""
    import cv2  # takes a while to import

    height, width, _ = picture.shape
    small = max(1, width // 4), max(1, height // 4)
    total = np.zeros(small[::-1], np.float32)
    for quality in qualities:
        error = cv2.absdiff(picture, jpeg(picture, quality)).astype(np.float32)
        local = cv2.blur(cv2.transform(error * error, np.full((1, 3), 1 / 3)), (17, 17))
        total += cv2.resize(stretch(np.asarray(local, np.float32)), small)
    return np.asarray(cv2.resize(total / len(qualities), (width, height)), np.float32)


def stretch(values: Map) -> Map:
    """To the range 0 to 1. A constant map becomes 0."""
    low, span = values.min(), np.ptp(values)
    return (values - low) / span if span > 1e-6 else np.zeros_like(values)
