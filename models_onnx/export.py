"""From torch to the bundled files' format, and back."""

import warnings
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import nn

from models_onnx import FOLDER
from models_onnx.networks import CIFAR10_NETWORKS, Normalized

_SMALLEST_PACKED = 10_000  # values in a weight; smaller ones stay float32
_CODES, _SCALE = ".int8", ".scale"


def export(network: nn.Module, path: Path, side: int) -> None:
    """Write a graph from `image` to `probabilities`, for any batch size."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # the tracing exporter, which made the bundled files
        torch.onnx.export(
            nn.Sequential(network, nn.Softmax(dim=1)).eval(),
            (torch.zeros(2, 3, side, side),),
            str(path),
            input_names=["image"],
            output_names=["probabilities"],
            dynamic_axes={"image": {0: "batch"}, "probabilities": {0: "batch"}},
            opset_version=17,
            dynamo=False,
        )


def store_weights_as_int8(path: Path) -> None:
    """Quarter the file. ONNX Runtime folds the Cast and Mul at load, so all arithmetic stays float32."""
    model = onnx.load(path)
    graph = model.graph
    for tensor in list(graph.initializer):
        name, weights = tensor.name, numpy_helper.to_array(tensor)
        if weights.ndim < 2 or weights.size < _SMALLEST_PACKED:
            continue
        peaks = np.abs(weights).max(axis=tuple(range(1, weights.ndim)), keepdims=True)
        scale = np.maximum(peaks, 1e-12) / 127
        tensor.CopyFrom(numpy_helper.from_array(np.rint(weights / scale).astype(np.int8), name + _CODES))
        graph.initializer.append(numpy_helper.from_array(scale, name + _SCALE))
        graph.node.insert(0, helper.make_node("Mul", [f"{name}.f32", name + _SCALE], [name]))
        graph.node.insert(0, helper.make_node("Cast", [name + _CODES], [f"{name}.f32"], to=onnx.TensorProto.FLOAT))
    onnx.save(model, path)


def load_in_torch(name: str) -> Normalized:
    """A bundled network with its shipped weights, in evaluation mode, for tools that need torch."""
    graph = onnx.load(FOLDER / f"{name}.onnx").graph
    stored = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}

    def unpacked(key: str) -> torch.Tensor:
        return torch.tensor(stored[key] if key in stored else stored[key + _CODES] * stored[key + _SCALE])

    network = Normalized(CIFAR10_NETWORKS[name](norm=False))
    keys = [key for node in graph.node if node.op_type in ("Conv", "Gemm") for key in node.input[1:]]
    network.body.load_state_dict(dict(zip(network.body.state_dict(), map(unpacked, keys), strict=True)))
    return network.eval()
