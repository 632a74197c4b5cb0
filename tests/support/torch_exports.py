"""The small network as a torch module, and torch's exporters. A test that imports this skips without torch."""

import warnings

import pytest

from tests.support.exports import Network

torch = pytest.importorskip("torch")
nn = torch.nn


def network(channels=3, classes=4, seed=4):
    layers = nn.Sequential(
        *(nn.Conv2d(channels, 6, 3, padding=1), nn.ReLU(), nn.Conv2d(6, 8, 3, stride=2), nn.ReLU()),
        *(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(8, classes)),
    )
    for parameter, values in zip(layers.parameters(), Network(channels, classes, seed).weights.values(), strict=True):
        parameter.data = torch.from_numpy(values)
    return layers.eval().requires_grad_(False)


class Apply(nn.Module):
    """`function(inner, x)` as a module."""

    def __init__(self, inner, function):
        super().__init__()
        self.inner, self.function = inner, function

    def forward(self, x):
        return self.function(self.inner, x)


def tensor(images):
    return torch.from_numpy(images).permute(0, 3, 1, 2) / 255


def probabilities(module, images):
    return module(tensor(images)).softmax(1).double().numpy()


def export(module, path, shape=(1, 3, 9, 7), *, dtype=torch.float32, open_axes=(0,), outputs=("scores",), **options):
    options = {"dynamo": False, "opset_version": 18} | options
    if open_axes:
        options["dynamic_axes"] = {"image": {axis: f"axis{axis}" for axis in open_axes}}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        example = (torch.zeros(shape, dtype=dtype),)
        torch.onnx.export(
            module.eval(), example, str(path), input_names=["image"], output_names=[*outputs], verbose=False, **options
        )
    return path
