"""YOLOv3's head on an ImageNet ResNet-18, cut at stride 16."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from armorbench import ArmorbenchError, Effort, Network, Pretraining
from armorbench_detectors.shipped import Shipped
from armorbench_detectors.yolov3_head import ANCHORS, YoloV3Network

_IMAGENET = "timm/resnet18.a1_in1k"


def _block(inputs: int, outputs: int, kernel: int) -> nn.Sequential:
    conv = nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs), nn.LeakyReLU(0.1, inplace=True))


def _output(inputs: int) -> nn.Conv2d:
    conv = nn.Conv2d(inputs, 3 * 5, 1)
    assert conv.bias is not None
    nn.init.constant_(conv.bias.data[4::5], -5.0)  # almost every candidate is background
    return conv


class ResNetYolo(YoloV3Network):
    stride = 16
    levels = ((8, ANCHORS[8]), (16, ANCHORS[16]))
    mean: Tensor
    std: Tensor

    def __init__(self) -> None:
        from torchvision.models import resnet18  # takes seconds to import

        super().__init__()
        self.register_buffer("mean", torch.tensor([0.485, 0.456, 0.406]).view(3, 1, 1), persistent=False)
        self.register_buffer("std", torch.tensor([0.229, 0.224, 0.225]).view(3, 1, 1), persistent=False)
        self.backbone = resnet18()
        del self.backbone.layer4, self.backbone.fc
        self.neck16, self.head16, self.output16 = _block(256, 128, 1), _block(128, 128, 3), _output(128)
        self.lateral = _block(128, 64, 1)
        self.neck8, self.head8, self.output8 = _block(192, 64, 1), _block(64, 128, 3), _output(128)

    def _pyramid(self, images: Tensor) -> tuple[Tensor, Tensor]:
        net = self.backbone
        stem = net.maxpool(net.bn1(net.conv1((images - self.mean) / self.std))).relu_()  # pooling first is cheaper
        fine = net.layer2(net.layer1(stem))
        coarse = self.neck16(net.layer3(fine))
        merged = torch.cat([F.interpolate(self.lateral(coarse), scale_factor=2.0), fine], 1)
        return self.head8(self.neck8(merged)), self.head16(coarse)

    def maps(self, images: Tensor) -> list[Tensor]:
        fine, coarse = self._pyramid(images)
        return [self.output8(fine), self.output16(coarse)]

    def features(self, images: Tensor) -> Tensor:
        return self._pyramid(images)[0]

    def residual_blocks(self) -> list[nn.Module]:
        return [*self.backbone.layer1, *self.backbone.layer2, *self.backbone.layer3]

    def output_layers(self) -> list[nn.Module]:
        return [self.output8, self.output16]


@dataclass(frozen=True, kw_only=True)
class YoloV3R18(Shipped):
    """YOLOv3's anchors and objectness head on a ResNet-18."""

    filename = "yolov3-r18.safetensors"
    pretraining = Pretraining(effort=Effort(1500, 32), lr=5e-4)

    def architecture(self) -> ResNetYolo:
        return ResNetYolo()

    def untrained(self) -> Network:
        from huggingface_hub import hf_hub_download
        from safetensors.torch import load_file

        try:
            imagenet = load_file(hf_hub_download(_IMAGENET, "model.safetensors"))
        except OSError as error:
            raise ArmorbenchError(f"Could not download {_IMAGENET} from Hugging Face: {error}") from error
        network = self.architecture()
        network.backbone.load_state_dict({name: imagenet[name] for name in network.backbone.state_dict()})
        return network
