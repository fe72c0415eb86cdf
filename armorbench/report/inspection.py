"""`data check`: an export's statistics and problems, and a contact sheet of its labels."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import cast, get_args

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from pydantic import BaseModel, PrivateAttr

from armorbench.data.exports.dataset import read_dataset
from armorbench.data.exports.pairing import LabelFormat
from armorbench.data.frame import Frame, Split, car_sizes, spread
from armorbench.data.frames import decoding_threads
from armorbench.data.images import read_image
from armorbench.errors import ArmorbenchError, unknown
from armorbench.report.folder import write_folder
from armorbench.report.pictures import FOUND, IGNORED, INK, PAPER, jpeg
from armorbench.report.terminal import plain_console, table
from armorbench.runner.job import Job

_SIDE, _COLUMNS, _LINE = 320, 4, 22  # px of a thumbnail; thumbnails for each split; px of a caption
_VIEW = 24  # car lengths: of a larger frame, the sheet shows this much around one of its cars


class SplitCounts(BaseModel):
    frames: int
    scenes: int
    cars: int  # those that are scored: not cut by the frame, and not marked difficult


class DataCheck(BaseModel):
    name: str
    format: str
    frames: int
    boxes: int  # of the classes that are cars
    median_box: tuple[float, float]  # width and height in source pixels, upright
    empty_frames: int
    classes: dict[str, int]  # boxes of every class
    cars: list[str]  # the classes that are cars
    sizes: dict[str, int]  # frames of each size
    splits: dict[str, SplitCounts]
    notes: list[str]
    problems: list[str]  # a run would stop at these
    _sheet: bytes = PrivateAttr(b"")


def check_data(path: str | Path, *, classes: Sequence[str] | str = (), format: str | None = None) -> DataCheck:
    """Labels that cannot be read raise `ArmorbenchError`. Every image is decoded, and its faults go in `problems`."""
    if format not in (None, *get_args(LabelFormat)):
        raise unknown("format", str(format), get_args(LabelFormat))
    dataset = read_dataset(
        path, Job(classes=classes if isinstance(classes, str) else [*classes]).classes, cast(LabelFormat, format)
    )
    pictures = dataset.export.pictures
    with ThreadPoolExecutor(decoding_threads([each.size for each in pictures])) as pool:
        faults = {
            each.path: fault
            for each, fault in zip(pictures, pool.map(_fault, (p.path for p in pictures)), strict=True)
            if fault
        }
    boxes = [each.labels.boxes_of(dataset.targets) for each in pictures]
    sizes = np.concatenate([each[:, 2:] - each[:, :2] for each in boxes])
    splits = {split: [frame for frame in dataset.frames if frame.split == split] for split in get_args(Split)}
    counts = {
        split: SplitCounts(
            frames=len(frames), scenes=len({frame.scene for frame in frames}), cars=len(car_sizes(frames))
        )
        for split, frames in splits.items()
    }
    notes = [
        *dataset.notes,
        *(f"The {split} frames hold no whole car, so a run would stop." for split in counts if not counts[split].cars),
    ]
    if flat := int((sizes.min(1) <= 0).sum()):
        notes.append(f"{flat} box(es) have no area, and are left out.")
    found = DataCheck(
        name=dataset.export.root.name,
        format=dataset.export.format,
        frames=len(pictures),
        boxes=len(sizes),
        median_box=tuple(np.median(sizes, 0).round(2)),
        empty_frames=sum(not len(each) for each in boxes),
        classes=dataset.counts,
        cars=dataset.target_names,
        sizes=dict(Counter("{} x {}".format(*each.size) for each in pictures).most_common()),
        splits=counts,
        notes=notes,
        problems=list(faults.values()),
    )
    sound = [spread([frame for frame in frames if frame.image not in faults], _COLUMNS) for frames in splits.values()]
    found._sheet = _contact_sheet(sound, _VIEW * float(np.median(sizes.max(1))))
    return found


def _fault(path: Path) -> str | None:
    try:
        read_image(path)
    except ArmorbenchError as error:
        return str(error)
    return None


def _contact_sheet(rows: Sequence[Sequence[Frame]], view: float) -> bytes:
    cell = _SIDE + 8
    sheet = Image.new("RGB", (max(2, *map(len, rows)) * cell + 8, len(rows) * (cell + _LINE) + _LINE + 8), PAPER)
    draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(14)
    for row, frames in enumerate(rows):
        for column, frame in enumerate(frames):
            left, top = 8 + column * cell, row * (cell + _LINE) + _LINE
            name = frame.image.name if isinstance(frame.image, Path) else frame.name
            draw.text((left, top - _LINE + 4), f"{frame.split}: {name[:28]}", INK, font)
            sheet.paste(_thumbnail(frame, view), (left, top))
    draw.text((8, sheet.height - _LINE), "scored car", FOUND, font)
    draw.text((100, sheet.height - _LINE), "not scored: cut by the frame, difficult or of another class", IGNORED, font)
    return jpeg(sheet)


def _thumbnail(frame: Frame, view: float) -> Image.Image:
    window = np.reshape(frame.window or (0, 0, *frame.size), (2, 2))
    cars, extent = frame.labels()[0], np.minimum(window[1] - window[0], math.ceil(view))
    focus = window[0] + (cars[len(cars) // 2].reshape(2, 2).mean(0) if len(cars) else 0)
    corner = np.clip(focus - extent / 2, window[0], window[1] - extent).astype(int)
    shown, scale = replace(frame, window=(*corner.tolist(), *(corner + extent).tolist())), _SIDE / extent.max()
    picture = Image.fromarray(shown.pixels(scale))
    for boxes, colour, width in zip(shown.labels(scale), (FOUND, IGNORED), (2, 1), strict=True):
        for box in boxes.tolist():
            ImageDraw.Draw(picture).rectangle(box, outline=colour, width=width)
    return picture


def save_sheet(found: DataCheck, folder: Path | None) -> Path:
    folder = folder or Path("runs", "check-" + re.sub(r"[^\w.-]+", "_", found.name))
    write_folder(folder, {"contact-sheet.jpg": found._sheet})
    return folder / "contact-sheet.jpg"


def show_check(found: DataCheck) -> None:
    console, grid = plain_console(), table("split", "frames", "scenes", "scored cars")
    sizes = ", ".join(f"{size} ({count})" for size, count in list(found.sizes.items())[:4]) + ", ..." * (
        len(found.sizes) > 4
    )
    console.print(f"{found.name}: {found.format} labels", style="bold")
    console.print(f"{found.frames} frames, {found.empty_frames} of them with no car. Sizes: {sizes}")
    console.print(
        "{} boxes of {}; the median is {:g} x {:g} px.".format(found.boxes, ", ".join(found.cars), *found.median_box)
    )
    console.print(f"All classes: {', '.join(f'{name} ({count})' for name, count in found.classes.items())}\n")
    for split, counts in found.splits.items():
        grid.add_row(split, *map(str, (counts.frames, counts.scenes, counts.cars)))
    console.print(grid, "")
    for note in found.notes:
        console.print(note, style="yellow", soft_wrap=True)
    for problem in found.problems:
        console.print(problem, style="red", soft_wrap=True)
    console.print(
        f"{len(found.problems)} problem(s) to mend." if found.problems else "Every image and label can be read."
    )
