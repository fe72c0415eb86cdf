"""A Darknet network and its `.weights` file."""

import math
import struct
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from armorbench import ArmorbenchError, write_atomically
from armorbench_detectors.darknet_cfg import Section
from armorbench_detectors.yolov3_head import Anchors, YoloV3Network

# Settings that would change what a layer computes, with the only value that YOLOv3 has for them.
_FIXED = {"groups": 1, "dilation": 1, "scale_x_y": 1, "new_coords": 0}


class _Shortcut(nn.Module):
    def forward(self, *inputs: Tensor) -> Tensor:
        return inputs[0] + inputs[1]


class _Route(nn.Module):
    def forward(self, *inputs: Tensor) -> Tensor:
        return torch.cat(inputs, 1)


class Darknet(YoloV3Network):
    """Class scores are loaded and saved, but play no part in scores or in training, as in Du et al."""

    def __init__(self, sections: Sequence[Section]) -> None:
        super().__init__()
        self.layers = nn.ModuleList()
        self.sources: list[list[int]] = []  # of each layer; -1 is the image
        self.heads: list[int] = []  # the output convolutions
        self.levels = ()
        shapes = {-1: (3, 1)}  # channels and stride of each layer's output
        for index, section in enumerate(sections):
            sources = _sources(section, index)
            layer, shapes[index] = _layer(section, [shapes[source] for source in sources])
            if section.kind == "yolo":
                self.heads.append(index - 1)
                self.levels += ((shapes[index][1], _anchors(section, shapes[index][0])),)
            self.layers.append(layer)
            self.sources.append(sources)
        if not self.heads:
            raise ArmorbenchError("The .cfg has no [yolo] section.")
        self.stride = math.lcm(*(stride for _, stride in shapes.values()))

    def _outputs(self, images: Tensor, wanted: Sequence[int]) -> list[Tensor]:
        last_use = {source: index for index, sources in enumerate(self.sources) for source in sources}
        outputs = {-1: images}
        for index, (layer, sources) in enumerate(zip(self.layers, self.sources, strict=True)):
            outputs[index] = layer(*(outputs[source] for source in sources))
            outputs = {key: value for key, value in outputs.items() if key in wanted or last_use.get(key, 0) > index}
        return [outputs[index] for index in wanted]

    def maps(self, images: Tensor) -> list[Tensor]:
        outputs = zip(self._outputs(images, self.heads), self.levels, strict=True)
        return [output.unflatten(1, (len(anchors), -1))[:, :, :5].flatten(1, 2) for output, (_, anchors) in outputs]

    def features(self, images: Tensor) -> Tensor:
        return self._outputs(images, [self.heads[-1] - 1])[0]

    def residual_blocks(self) -> list[nn.Module]:
        return [layer for layer in self.layers if isinstance(layer, _Shortcut)]

    def output_layers(self) -> list[nn.Module]:
        return [self.layers[index] for index in self.heads]

    def _stored(self) -> Iterator[Tensor]:
        """The tensors in the file's order."""
        for layer in self.layers:
            if isinstance(layer, nn.Sequential):
                state = layer.state_dict()
                names = ["0.bias"] if "0.bias" in state else ["1.bias", "1.weight", "1.running_mean", "1.running_var"]
                yield from (state[name] for name in (*names, "0.weight"))

    def load(self, path: Path) -> None:
        tensors = list(self._stored())
        counts = [tensor.numel() for tensor in tensors]
        with path.open("rb") as file:
            major, minor = struct.unpack("<2i", file.read(8).ljust(8))
        header = 20 if 10 * major + minor >= 2 else 16  # the count of images seen grew to 64 bits
        if path.stat().st_size != header + 4 * sum(counts):
            raise ArmorbenchError(
                f"{path} has {path.stat().st_size:,} bytes, but this network's weights take "
                f"{header + 4 * sum(counts):,}. It is cut off, or needs its own .cfg: --set yolov3.cfg=FILE."
            )
        values = torch.from_numpy(np.fromfile(path, "<f4", offset=header))
        for tensor, stored in zip(tensors, values.split(counts), strict=True):
            tensor.copy_(stored.view(tensor.shape))

    def save(self, path: Path) -> None:
        chunks = (tensor.cpu().contiguous().numpy().astype("<f4").tobytes() for tensor in self._stored())
        write_atomically(path, struct.pack("<3iq", 0, 2, 0, 0), *chunks)


def _sources(section: Section, index: int) -> list[int]:
    named = (
        section.integers("layers" if section.kind == "route" else "from")
        if section.kind in ("route", "shortcut")
        else []
    )
    named = [source if source >= 0 else index + source for source in named]
    if not all(0 <= source < index for source in named):
        raise section.error("it refers to a layer that does not come before it")
    return named if section.kind == "route" else [index - 1, *named]


def _layer(section: Section, inputs: list[tuple[int, int]]) -> tuple[nn.Module, tuple[int, int]]:
    """A section's module, with the channels and stride of its output."""
    for name, value in _FIXED.items():
        if section.numbers(name, str(value)) != [value]:
            raise section.error(f"'{name}' is not part of YOLOv3")
    (channels, stride), activation = inputs[0], section.values.get("activation")
    match section.kind:
        case "convolutional" if activation in ("leaky", "linear"):
            filters, size, step = section.integer("filters"), section.integer("size"), section.integer("stride", 1)
            if min(filters, size, step) < 1 or size % 2 == 0 or (size > 1 and not section.integer("pad", 0)):
                raise section.error("it needs positive filters and stride, an odd size, and pad=1")
            normalised = bool(section.integer("batch_normalize", 0))
            layer = nn.Sequential(nn.Conv2d(channels, filters, size, step, size // 2, bias=not normalised))
            layer.extend([nn.BatchNorm2d(filters)] * normalised + [nn.LeakyReLU(0.1, True)] * (activation == "leaky"))
            return layer, (filters, stride * step)
        case "shortcut" if activation in (None, "linear") and inputs == inputs[:1] * 2:
            return _Shortcut(), inputs[0]
        case "route" if all(each == stride for _, each in inputs):
            return _Route(), (sum(each for each, _ in inputs), stride)
        case "upsample" if section.integer("stride", 2) == 2 and stride % 2 == 0:
            return nn.Upsample(scale_factor=2), (channels, stride // 2)
        case "yolo":
            return nn.Identity(), inputs[0]
    raise section.error("this layer, its activation or the shapes of its inputs are not YOLOv3's")


def _anchors(section: Section, channels: int) -> Anchors:
    sides = section.numbers("anchors")
    mask = section.integers("mask", ",".join(map(str, range(len(sides) // 2))))
    if not all(0 <= 2 * index + 1 < len(sides) for index in mask):
        raise section.error("its mask names an anchor that it does not have")
    if channels != len(mask) * (5 + section.integer("classes")):
        raise section.error(f"{channels} filters before it do not fit its classes and {len(mask)} anchors")
    return tuple((sides[2 * index], sides[2 * index + 1]) for index in mask)
