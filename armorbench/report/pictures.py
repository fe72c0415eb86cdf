"""Frames with their boxes and scores."""

import io
from functools import partial
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from armorbench.data.images import read_image
from armorbench.report.captions import site_title
from armorbench.runner.artifacts import Sighting
from armorbench.runner.results import Cell, Results
from armorbench.scoring.detections import Detections

_SIDE = 500  # px of each frame's longer side
_LARGEST = 4096  # the same for a prediction
_SMALL = ImageFont.load_default(12)
_GAP, _LINE = 8, 26
PAPER, INK = "#16181d", "#f2f2f2"
FOUND, _MISSED, _FALSE, IGNORED = "#35d0ff", "#ff5c39", "#ffd21f", "#9a9a9a"
_LEGEND = {
    "found: its box and score": FOUND,
    "missed: its label and Conf": _MISSED,
    "false alarm": _FALSE,
    "not scored": IGNORED,
}


def picture(results: Results, cell: Cell) -> bytes:
    """A few frames, clean above and attacked below, as JPEG."""
    threshold = results.row(cell.defense, cell.setup).threshold
    shown = [results.cell(cell.defense, attack, cell.setup) for attack in dict.fromkeys(["clean", cell.attack])]
    strips = [[_annotated(frame, threshold) for frame in results.evidence(each).frames] for each in shown]
    height = max(frame.height for frame in strips[0]) + _LINE
    sheet = Image.new(
        "RGB", (max(2, len(strips[0])) * (_SIDE + _GAP) + _GAP, len(strips) * height + 2 * _LINE + _GAP), PAPER
    )
    draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(16)
    title = f"{site_title(cell)} | {cell.detector} | defense {cell.defense} | threshold {threshold:.2g}"
    draw.text((_GAP, 6), title, INK, font)
    for index, (each, strip) in enumerate(zip(shown, strips, strict=True)):
        top = _LINE + index * height
        draw.text(
            (_GAP, top + 4),
            f"{each.attack}: Conf {each.conf:.2f}, recall {each.recall:.2f} over all frames",
            INK,
            font,
        )
        for place, frame in enumerate(strip):
            sheet.paste(frame, (_GAP + place * (_SIDE + _GAP), top + _LINE))
    left = float(_GAP)
    for meaning, colour in _LEGEND.items():
        draw.text((left, sheet.height - _LINE), meaning, colour, font)
        left += draw.textlength(meaning, font) + 28
    return jpeg(sheet)


def jpeg(image: Image.Image) -> bytes:
    file = io.BytesIO()
    image.save(file, "JPEG", quality=88, subsampling=0)
    return file.getvalue()


def prediction_picture(path: Path, cars: Detections) -> bytes:
    """A new image with its detections."""
    image = read_image(path)
    zoom = min(1.0, _LARGEST / max(image.size))
    image = image.resize((max(1, round(image.width * zoom)), max(1, round(image.height * zoom))), reducing_gap=2)
    for box, score in zip(cars.boxes.tolist(), cars.scores.tolist(), strict=True):
        _mark(image, zoom, box, FOUND, f"{score:.2f}")
    return jpeg(image)


def _mark(image: Image.Image, zoom: float, box: list[float], colour: str, text: str = "") -> None:
    draw, (left, top, right, bottom) = ImageDraw.Draw(image), (value * zoom for value in box)
    draw.rectangle((left, top, max(left, right), max(top, bottom)), outline=colour, width=2 if text else 1)
    if text:
        width = draw.textlength(text, _SMALL)
        corner = min(left, image.width - width - 4), max(0, top - 14)
        draw.rectangle((corner, (corner[0] + width + 3, corner[1] + 14)), colour)
        draw.text((corner[0] + 2, corner[1]), text, "black", _SMALL)


def _annotated(frame: Sighting, threshold: float) -> Image.Image:
    assert frame.picture is not None
    image = Image.fromarray(frame.picture.permute(1, 2, 0).numpy())
    zoom = _SIDE / max(image.size)
    image = image.resize((round(image.width * zoom), max(1, round(image.height * zoom))), Image.Resampling.LANCZOS)
    mark, matches = partial(_mark, image, zoom), frame.matches()
    for box in frame.ignore.tolist():
        mark(box, IGNORED)
    for box, found_at, confidence in zip(frame.cars.tolist(), matches.found_at, matches.confidence, strict=True):
        if found_at <= threshold:
            mark(box, _MISSED, f"miss {confidence:.2f}")
    for box, score in zip(frame.detections.boxes.tolist(), frame.detections.scores.tolist(), strict=True):
        if score > threshold and score in matches.found_at:
            mark(box, FOUND, f"{score:.2f}")
        elif score > threshold and score in matches.false_alarms:
            mark(box, _FALSE, f"false {score:.2f}")
    return image
