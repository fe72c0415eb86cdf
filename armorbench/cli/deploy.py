"""`armorbench export` and `armorbench predict`."""

import json
from pathlib import Path
from typing import Annotated

import typer

import armorbench
from armorbench.cli import arguments as shared
from armorbench.cli.arguments import option


def export(
    run: shared.Run,
    to: Annotated[Path, option("The new .pt, .onnx or .weights file.", metavar="FILE")],
    defense: shared.RowName = None,
    job: shared.JobNumber = None,
) -> None:
    """Write a run's trained detector for other tools, with a card of its threshold, scale and scores."""
    with shared.working(resumable=False):
        card = armorbench.export(run, to, defense, job=job)
    print(f"Saved {to} and its card {card}")


def predict(
    run: shared.Run,
    images: Annotated[list[Path], typer.Argument(help="Image files, or folders of them.")],
    defense: shared.RowName = None,
    job: shared.JobNumber = None,
    threshold: Annotated[float | None, option("Report scores above this.", default="the row's", metavar="F")] = None,
    scale: Annotated[float | None, option("Resize images by this.", default="as in the run", metavar="F")] = None,
    device: shared.Device = None,
    out: Annotated[Path | None, option("Also save detections.json and pictures here.", metavar="DIR")] = None,
    as_json: shared.Json = False,
) -> None:
    """Find cars in new images with any defended detector of a run."""
    from armorbench.report.folder import write_folder
    from armorbench.report.pictures import prediction_picture

    paths = [each for path in images for each in (armorbench.list_images(path) if path.is_dir() else [path])]
    found, files = [], {}
    with shared.working(resumable=False) as watcher:
        for path in paths:
            armorbench.image_size(path)  # so that a wrong name shows before any work
        predictor = armorbench.Predictor(run, defense, job=job, threshold=threshold, scale=scale, device=device)
        for number, path in enumerate(paths, 1):
            cars = predictor(path)
            found.append(
                {
                    "image": str(path),
                    "boxes": cars.boxes.double().round(decimals=2).tolist(),
                    "scores": cars.scores.tolist(),
                }
            )
            if out:
                files[f"pictures/{number}-{path.stem}.jpg"] = prediction_picture(path, cars)
            watcher.progress("predict", number / len(paths), 0)
    text = json.dumps({"threshold": predictor.threshold, "images": found})
    print(text if as_json else "\n".join(f"{len(each['scores']):5d} car(s) in {each['image']}" for each in found))
    if out:
        shared.tell_saved(out, write_folder(out, files | {"detections.json": text.encode()}))
