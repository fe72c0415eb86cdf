"""Frames a second on yolo11n, metrics included, against Ultralytics' `predict` and pycocotools. Both are float32."""

import contextlib
import io
import tempfile
from functools import partial
from pathlib import Path

import torch
from workload import SIDE, Workload

from armorbench import boxes, protocol
from armorbench.scoring import metrics
from armorbench_detectors import Yolo11n

EVERY = 3  # of the test frames


def corner_and_size(xyxy: torch.Tensor) -> list[list[float]]:
    return torch.cat([xyxy[:, :2], boxes.sizes(xyxy)], 1).tolist()


def peer(work: Workload, model, pictures: dict, batch: int) -> float:
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    found, indices, threads = [], list(pictures), torch.get_num_threads()
    options = {
        "imgsz": SIDE,
        "conf": protocol.SCORE_FLOOR,
        "iou": protocol.NMS_IOU,
        "device": work.device,
        "verbose": False,
    }
    for start in range(0, len(indices), batch):
        some = indices[start : start + batch]
        for index, result in zip(some, model.predict([pictures[index] for index in some], **options), strict=True):
            pairs = zip(corner_and_size(result.boxes.xyxy), result.boxes.conf.tolist(), strict=True)
            found += [{"image_id": index, "category_id": 0, "bbox": box, "score": score} for box, score in pairs]
        torch.set_num_threads(threads)  # its first call would leave a core idle
    labels = [
        {"image_id": index, "category_id": 0, "bbox": box, "area": 1, "iscrowd": crowd}
        for index in indices
        for crowd, kind in enumerate((work.test.cars, work.test.ignore))
        for box in corner_and_size(kind.of(index))
    ]
    with contextlib.redirect_stdout(io.StringIO()):
        truth = COCO()
        annotations = [label | {"id": number} for number, label in enumerate(labels, 1)]
        truth.dataset = {
            "info": {},
            "images": [{"id": index} for index in indices],
            "annotations": annotations,
            "categories": [{"id": 0}],
        }
        truth.createIndex()
        scorer = COCOeval(truth, truth.loadRes(found), "bbox")
        scorer.params.iouThrs, scorer.params.areaRng, scorer.params.maxDets = (
            [0.5],
            [[0, 1e9]],
            [300],
        )  # only what we report
        scorer.evaluate()
        scorer.accumulate()
    return float(scorer.eval["precision"].mean())


def measure(work: Workload) -> dict:
    network = Yolo11n().network()
    from ultralytics import YOLO

    with tempfile.TemporaryDirectory() as folder:
        Yolo11n().export(network, Path(folder, "model.pt"), SIDE)
        model = YOLO(Path(folder, "model.pt"))
    frozen, indices = work.frozen(network), range(0, len(work.test), EVERY)
    pictures = {
        i: (work.test.image(i) * 255).round().byte().flip(0).permute(1, 2, 0).contiguous().cpu().numpy()
        for i in indices
    }

    def ours() -> float:
        matches = work.matches(frozen, work.test, every=EVERY)
        metrics.conf(matches)
        metrics.recall(matches, metrics.operating_threshold(matches))
        return metrics.average_precision(matches)

    peers = {f"batch {size}": partial(peer, work, model, pictures, size) for size in (4, 16)}
    rates = {name: len(indices) / seconds for name, seconds in work.race({"ours": ours, **peers}).items()}
    return {
        "ours": rates.pop("ours"),
        "peer": max(rates.values()),
        "peers": rates,
        "our AP": ours(),
        "peer AP": peers["batch 16"](),
    }
