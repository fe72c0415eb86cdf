"""Small inputs that several tests build."""

from types import SimpleNamespace

import numpy as np
import torch
from PIL import Image

import armorbench
from armorbench import Batch, Boxes, Job
from armorbench_detectors.darknet import Darknet
from armorbench_detectors.darknet_cfg import read_cfg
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
