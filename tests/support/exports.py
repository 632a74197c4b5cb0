"""One small network, written out as people's exporters write it."""

import warnings

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import nn

from onepixel_fast.core.edits import apply_edits


def network(channels=3, classes=4, seed=0):
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        layers = nn.Sequential(
            *(nn.Conv2d(channels, 6, 3, padding=1), nn.ReLU(), nn.Conv2d(6, 8, 3, stride=2), nn.ReLU()),
            *(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(8, classes)),
        )
    layers[-1].weight.data *= 20  # so that images differ clearly in their probabilities
    return layers.eval().requires_grad_(False)


class Apply(nn.Module):
    """`function(inner, x)` as a module."""

    def __init__(self, inner, function):
        super().__init__()
        self.inner, self.function = inner, function

    def forward(self, x):
        return self.function(self.inner, x)


def pictures(count=5, shape=(9, 7, 3), seed=0):
    """Noise around a different colour in each, so that a mix-up of images or channels shows."""
    rng = np.random.default_rng(seed)
    return (rng.integers(0, 156, (count, 1, 1, shape[2])) + rng.integers(0, 100, (count, *shape))).astype(np.uint8)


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


def from_text(text, path, *, opset=17, **weights):
    """A graph in ONNX's text syntax."""
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": {opset}]> {text}')
    model.graph.initializer.extend(numpy_helper.from_array(np.asarray(value), name) for name, value in weights.items())
    onnx.save(model, path)
    return path


def list_weights_as_inputs(path):
    model = onnx.load(path)
    weights = [helper.make_tensor_value_info(t.name, t.data_type, t.dims) for t in model.graph.initializer]
    inputs = [*weights, *model.graph.input]
    del model.graph.input[:]
    model.graph.input.extend(inputs)
    model.ir_version = 3
    onnx.save(model, path)
    return path


def assert_edits_agree(model, image, tolerance=1e-3):
    """`predict_edits` against the untouched model on painted images, with a pixel named twice."""
    edits = np.random.default_rng(0).integers(
        0, [*image.shape[:2], *[256] * image.shape[2]], (6, 3, 2 + image.shape[2])
    )
    edits[0, 2, :2] = edits[0, 0, :2]
    painted = np.stack([apply_edits(image, candidate) for candidate in edits])
    np.testing.assert_allclose(model.predict_edits(image, edits), model.predict(painted), atol=tolerance)
