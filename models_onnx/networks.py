"""The paper's networks, in torch."""

import torch
from torch import nn

CIFAR10_MEAN, CIFAR10_STD = (0.4914, 0.4822, 0.4465), (0.2470, 0.2435, 0.2616)
IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Normalized(nn.Module):
    """Takes RGB in [0, 1], channels first, and returns logits."""

    mean: torch.Tensor
    std: torch.Tensor

    def __init__(
        self, body: nn.Module, mean: tuple[float, ...] = CIFAR10_MEAN, std: tuple[float, ...] = CIFAR10_STD
    ) -> None:
        super().__init__()
        self.body = body
        self.register_buffer("mean", torch.tensor(mean).view(1, 3, 1, 1))
        self.register_buffer("std", torch.tensor(std).view(1, 3, 1, 1))

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        return self.body((image - self.mean) / self.std)


def allconv(norm: bool = True) -> nn.Sequential:
    """The paper's strides leave too little for its 6x6 average, so the last 3x3 has stride 1 and no padding."""
    return nn.Sequential(
        *_conv(3, 96, 3, norm=False),
        *_conv(96, 96, 3, norm),
        *_conv(96, 96, 3, norm, stride=2),
        *_conv(96, 192, 3, norm),
        *_conv(192, 192, 3, norm),
        nn.Dropout(0.3),
        *_conv(192, 192, 3, norm, stride=2),
        *_conv(192, 192, 3, norm, padding=0),
        *_conv(192, 192, 1, norm),
        *_average_head(),
    )


def nin(norm: bool = True) -> nn.Sequential:
    return nn.Sequential(
        *_conv(3, 192, 5, norm),
        *_conv(192, 160, 1, norm),
        *_conv(160, 96, 1, norm),
        nn.MaxPool2d(3, 2, 1),
        nn.Dropout(0.5),
        *_conv(96, 192, 5, norm),
        *_conv(192, 192, 1, norm),
        *_conv(192, 192, 1, norm),
        nn.AvgPool2d(3, 2, 1),
        nn.Dropout(0.5),
        *_conv(192, 192, 3, norm),
        *_conv(192, 192, 1, norm),
        *_average_head(),
    )


def vgg16(norm: bool = True) -> nn.Sequential:
    layers, inputs = nn.Sequential(), 3
    for outputs, repeats in ((64, 2), (128, 2), (256, 3), (512, 3), (512, 3)):
        for _ in range(repeats):
            layers.extend(_conv(inputs, outputs, 3, norm))
            inputs = outputs
        layers.append(nn.MaxPool2d(2))
    head = [nn.Flatten(), nn.Linear(512, 2048), nn.ReLU(), nn.Linear(2048, 2048), nn.ReLU(), nn.Linear(2048, 10)]
    return layers.extend(head)


# With `norm=False` these have the layers of the exported files, where batch norm is folded into the convolutions.
CIFAR10_NETWORKS = {"allconv": allconv, "nin": nin, "vgg16": vgg16}


class AlexNet(nn.Module):
    """For 224x224 images, with its layers numbered as torchvision's weights name them."""

    def __init__(self) -> None:
        super().__init__()
        self.features = nn.Sequential(
            *_conv(3, 64, 11, norm=False, stride=4, padding=2),
            nn.MaxPool2d(3, 2),
            *_conv(64, 192, 5, norm=False),
            nn.MaxPool2d(3, 2),
            *_conv(192, 384, 3, norm=False),
            *_conv(384, 256, 3, norm=False),
            *_conv(256, 256, 3, norm=False),
            nn.MaxPool2d(3, 2),
        )
        self.classifier = nn.Sequential(
            *(nn.Dropout(), nn.Linear(256 * 6 * 6, 4096), nn.ReLU()),
            *(nn.Dropout(), nn.Linear(4096, 4096), nn.ReLU()),
            nn.Linear(4096, 1000),
        )

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        return self.classifier(self.features(image).flatten(1))


def _conv(
    inputs: int, outputs: int, kernel: int, norm: bool, stride: int = 1, padding: int | None = None
) -> list[nn.Module]:
    conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2 if padding is None else padding, bias=not norm)
    return [conv, nn.BatchNorm2d(outputs), nn.ReLU()] if norm else [conv, nn.ReLU()]


def _average_head() -> list[nn.Module]:
    return [nn.Conv2d(192, 10, 1), nn.AdaptiveAvgPool2d(1), nn.Flatten()]
