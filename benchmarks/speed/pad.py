"""Seconds for PAD's two heat maps of one frame, against their definition as a loop over scikit-learn."""

from functools import partial

import cv2
import numpy as np
import torch
from PIL import Image
from workload import Workload, padded_frames

from armorbench_defenses.eight_bit import pictures
from armorbench_defenses.pad_maps import QUALITIES, mutual_information, recompression, window_side


def by_definition(picture: np.ndarray, grey: np.ndarray) -> None:
    from sklearn.metrics import mutual_info_score

    side, (height, width) = window_side(*grey.shape), grey.shape
    padded, information = np.pad(grey, side // 2, "symmetric"), np.zeros(grey.shape)
    for y in range(0, height - side, side // 2):
        for x in range(0, width - side, side // 2):
            around = [(y - side, x), (y + side, x), (y, x - side), (y, x + side)]
            others = [
                padded[r : r + side, c : c + side]
                for r, c in around
                if 0 <= r < height - side and 0 <= c < width - side
            ]
            window = padded[y : y + side, x : x + side].flatten()
            information[y : y + side, x : x + side] = np.mean(
                [mutual_info_score(window, each.flatten()) for each in others]
            )
    maps = []
    for quality in QUALITIES:
        decoded = cv2.imdecode(cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, quality])[1], cv2.IMREAD_COLOR)
        error = cv2.blur((picture.astype(float) - decoded) ** 2, (17, 17)).mean(2)
        maps.append(cv2.resize((error - error.min()) / np.ptp(error), None, fx=0.25, fy=0.25))
    np.mean(maps, 0)


def measure(work: Workload) -> dict:
    (picture,) = pictures(padded_frames(work.test, torch.tensor([0])).images)
    grey = np.asarray(Image.fromarray(picture).convert("L"))
    by_definition(picture[:32, :32], grey[:32, :32])  # loads the libraries
    ours = work.race({"ours": lambda: (mutual_information(grey), recompression(picture))}, rounds=15)
    return ours | {"peer": work.seconds(partial(by_definition, picture, grey))}
