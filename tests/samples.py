"""Small inputs that several tests build."""

import json
from functools import cache
from types import SimpleNamespace

import numpy as np
import torch
from PIL import Image

import armorbench
from armorbench import Batch, Boxes, Job
from armorbench_detectors import Yolo11n
from armorbench_detectors.darknet import Darknet
from armorbench_detectors.darknet_cfg import read_cfg
from armorbench_detectors.ultralytics_import import import_ultralytics
from armorbench_sites import Demo

SMALL = {"demo": {"streets": 4, "shots": 2}}
SMOKE = ["--budget", "smoke", "--set", "demo.streets=4", "--set", "demo.shots=2"]


def smoke(**settings):
    """A job of a few seconds."""
    return Job(**{"budget": "smoke", "baseline": False, **settings, "options": SMALL | settings.get("options", {})})


def offer(registry, kind, name, plugin, package="tests"):
    hook = armorbench.hookimpl(lambda register: register(name, plugin))
    registry.add(type("Plugin", (), {f"register_{kind}s": staticmethod(hook)}), package)
    return registry


def batch_of(cars, side=96, ignore=(), fill=0.5):
    def boxes(rows):
        return Boxes.stack([torch.tensor(rows, dtype=torch.float32).reshape(-1, 4)])

    return Batch(torch.full((1, 3, side, side), fill), boxes(cars), boxes(ignore))


def write_labelled(image, label, pixels, boxes, size=None, class_id=0):
    """An image file and its YOLO labels, which refer to `size` (width, height)."""
    for path in (image, label):
        path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(image)
    size = np.tile(size or pixels.shape[1::-1], 2)
    rows = np.hstack([(boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]]) / size
    label.write_text("".join(f"{class_id} {x} {y} {w} {h}\n" for x, y, w, h in rows))


def du_download(root):
    """Demo frames in the layout of Du et al.: not square, with labels that refer to the padded square."""
    frames = list(Demo(streets=8, shots=1).frames())
    for scene in ("#sidestreet", "#carpark"):
        for split, images, labels in (
            ("train", "patch_train", "patch_train/yolo-labels"),
            ("test", "data/test_images", "data/test_labels/noweather/yolo-labels"),
        ):
            for number, frame in enumerate((frame for frame in frames if frame.split == split), 5):
                cars = frame.labels()[0]
                write_labelled(
                    root / scene / images / f"frame{number}.png",
                    root / scene / labels / f"frame{number}.txt",
                    frame.pixels()[16:-16],
                    cars[(cars[:, 1] > 16) & (cars[:, 3] < 240)],
                    size=(256, 256),
                    class_id=3,
                )
    return root


def _conv(filters, size, stride=1):
    shape = f"filters={filters}\nsize={size}\nstride={stride}\npad=1\n"
    return f"[convolutional]\nbatch_normalize=1\n{shape}activation=leaky\n"


def _head(mask):
    return (
        "[convolutional]\nfilters=14\nsize=1\nstride=1\npad=1\nactivation=linear\n"
        f"[yolo]\nmask = {mask}\nanchors = 16,30,  33,23,  30,61,  62,45\nclasses=2\nnum=4\n"
    )


# Every kind of layer that YOLOv3 has, at a size that tests can afford.
TINY_CFG = "\n".join(
    [
        "[net]\n# training settings\nwidth=64\nheight=64\nchannels=3\n",
        *(_conv(8, 3, 2), _conv(8, 3, 2), _conv(16, 3, 2), _conv(8, 1), _conv(16, 3)),
        "[shortcut]\nfrom=-3\nactivation=linear\n",
        *(_conv(16, 3, 2), _head("2,3")),
        "[route]\nlayers = -3\n",
        _conv(8, 1),
        "[upsample]\nstride=2\n",
        "[route]\nlayers = -1, 5\n",
        *(_conv(16, 3), _head("0,1")),
    ]
)


def tiny_darknet(folder):
    """A `.cfg` and a `.weights` file of a fixed formula, written without the product's help."""
    cfg, weights = folder / "tiny.cfg", folder / "tiny.weights"
    cfg.write_text(TINY_CFG)
    chunks = []
    for conv in (layer[0] for layer in Darknet(read_cfg(cfg)).layers if isinstance(layer, torch.nn.Sequential)):
        filters, fan_in = len(conv.weight), conv.weight[0].numel()
        wave = np.sin((len(chunks) + np.arange(4 * filters + conv.weight.numel())) ** 2 * 0.37)
        bias, scale, mean, variance = wave[: 4 * filters].reshape(4, -1)
        norm = [1 + scale / 3, mean / 5, 1 + variance / 2] if conv.bias is None else []
        chunks += [bias / 4, *norm, wave[4 * filters :] * 2 / fan_in**0.5]
    weights.write_bytes(np.array([0, 2, 0, 0, 0], "<i4").tobytes() + np.concatenate(chunks).astype("<f4").tobytes())
    return SimpleNamespace(cfg=cfg, weights=weights)


@cache
def demo_frames(count=14):
    """Pixels and whole-pixel boxes of demo frames, which every label format can hold exactly."""
    frames = list(Demo(streets=count, shots=1).frames())[:count]
    return [(frame.pixels(), frame.labels()[0].round()) for frame in frames]


def write_export(root, format="yolo", frames=None, names=None, split=lambda index: ""):
    """Demo frames as a labelling tool exports them. The cars are class 1, and each frame has one thing of class 0."""
    coco = {}
    for index, (pixels, cars) in enumerate(frames or demo_frames()):
        home, name = root / split(index), names[index] if names else f"street_{index}"
        height, width = pixels.shape[:2]
        (home / "images").mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(home / "images" / f"{name}.png")
        things = [(0, "person", 3.0, 3.0, 9.0, 9.0), *((1, "car", *box) for box in cars.tolist())]
        folder, suffix, lines = "labels", "txt", []
        for kind, word, x1, y1, x2, y2 in things:
            corners = np.array([x1, y1, x2, y1, x2, y2, x1, y2])
            shares = corners / ([width, height] * 4)
            box = "".join(f"<{tag}>{v + 1:g}</{tag}>" for tag, v in zip(VOC_TAGS, (x1, y1, x2, y2), strict=True))
            centred = np.array([x1 + x2, y1 + y2, 2 * (x2 - x1), 2 * (y2 - y1)]) / 2 / ([width, height] * 2)
            lines.append(
                {
                    "yolo": " ".join(map(str, [kind, *centred])),
                    "rotated": " ".join(map(str, [kind, *shares])),
                    "polygon": " ".join(map(str, [kind, *shares[:6], *shares[:2]])),
                    "dota": " ".join(map(str, [*corners, word, 0])),
                    "visdrone": ",".join(f"{v:g}" for v in (x1, y1, x2 - x1, y2 - y1, 1, 1 + 3 * kind, 0, 0)),
                    "voc": f"<object><name>{word}</name><bndbox>{box}</bndbox></object>",
                    "coco": {"image_id": index, "category_id": kind, "bbox": [x1, y1, x2 - x1, y2 - y1]},
                }[format]
            )
        if format == "coco":
            kinds = [{"id": 0, "name": "person"}, {"id": 1, "name": "car"}]
            file = coco.setdefault(home, {"images": [], "annotations": [], "categories": kinds})
            file["images"].append({"id": index, "file_name": f"{name}.png", "width": width, "height": height})
            file["annotations"] += lines
            (home / "annotations.json").write_text(json.dumps(file))
            continue
        if format == "dota":
            folder, lines = "labelTxt", ["imagesource:GoogleEarth", "gsd:0.1", *lines]
        if format == "voc":
            size = f"<size><width>{width}</width><height>{height}</height></size>"
            folder, suffix, lines = "Annotations", "xml", ["<annotation>", size, *lines, "</annotation>"]
        (home / folder).mkdir(exist_ok=True)
        (home / folder / f"{name}.{suffix}").write_text("\n".join(lines) + "\n")
    if format in ("yolo", "rotated", "polygon"):
        (root / "classes.txt").write_text("person\ncar\n")
    return root


VOC_TAGS = ("xmin", "ymin", "xmax", "ymax")


def checkpoint(path, config="yolo11n.yaml", names=("person", "car", "truck"), imgsz=256):
    """A file as Ultralytics' trainer leaves it. YOLO11n gets the shipped weights, so its class `car` works."""
    import_ultralytics()
    from ultralytics.nn.tasks import DetectionModel

    model = DetectionModel(config, nc=len(names), verbose=False)
    if config == "yolo11n.yaml":
        state = model.state_dict()
        for name, value in Yolo11n().network().model.state_dict().items():
            if value.shape == state[name].shape:
                state[name].copy_(value)
            else:
                state[name].fill_(-12 * name.endswith("bias"))[names.index("car")] = value[0]
    model.names = dict(enumerate(names))
    settings = {"imgsz": imgsz, "task": "detect", "data": "/home/team/private/data.yaml"}
    torch.save({"model": model.half().eval().requires_grad_(False), "ema": None, "train_args": settings}, path)
    return path
