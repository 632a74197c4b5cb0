"""One small network, and graphs written out by hand. None of it needs torch."""

import math

import numpy as np
import onnx
from numpy.lib.stride_tricks import sliding_window_view
from onnx import helper, numpy_helper
from scipy.special import softmax

from onepixel_fast.core.edits import apply_edits


class Network:
    """Two convolutions, an average and a linear layer: in NumPy, from NCHW floats to logits, and as a graph."""

    def __init__(self, channels=3, classes=4, seed=4):
        rng = np.random.default_rng(seed)
        self.channels, self.weights = channels, {}
        for layer, shape in enumerate([(6, channels, 3, 3), (8, 6, 3, 3), (classes, 8)]):
            most = math.prod(shape[1:]) ** -0.5
            self.weights[f"w{layer}"] = rng.uniform(-most, most, shape).astype(np.float32)
            self.weights[f"b{layer}"] = rng.uniform(-most, most, shape[0]).astype(np.float32)
        self.weights["w2"] *= 20  # so that images differ clearly in their probabilities
        self.weights["b2"] -= self(tensor(pictures(6, (9, 7, channels)))).mean(0)  # and in their classes

    def __call__(self, x):
        x = np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)])
        for layer, stride in enumerate([1, 2]):
            windows = sliding_window_view(x, (3, 3), (2, 3))[:, :, ::stride, ::stride]
            x = np.einsum("nchwij,ocij->nohw", windows, self.weights[f"w{layer}"])
            x = np.maximum(x + self.weights[f"b{layer}"][:, None, None], 0)
        return x.mean((2, 3)) @ self.weights["w2"].T + self.weights["b2"]

    def save(self, path, before="", after="", *, image=None, outputs="float[] scores", opset=18, **constants):
        """In ONNX's text syntax, `before` turns `image` into `x`, and `after` turns the logits `z` into `scores`."""
        text = f"""g ({image or f"float[n,{self.channels},9,7]"} image) => ({outputs}) {{
            {before}
            c0 = Conv<pads=[1,1,1,1]>({"x" if before else "image"}, w0, b0) r0 = Relu(c0)
            c1 = Conv<strides=[2,2]>(r0, w1, b1) r1 = Relu(c1)
            pooled = GlobalAveragePool(r1) flat = Flatten(pooled)
            {"z" if after else "scores"} = Gemm<transB=1>(flat, w2, b2)
            {after} }}"""
        return from_text(text, path, opset=opset, **self.weights | constants)


def pictures(count=5, shape=(9, 7, 3), seed=0):
    """Noise around a different colour in each, so that a mix-up of images or channels shows."""
    rng = np.random.default_rng(seed)
    return (rng.integers(0, 156, (count, 1, 1, shape[2])) + rng.integers(0, 100, (count, *shape))).astype(np.uint8)


def tensor(images):
    return images.transpose(0, 3, 1, 2) / np.float32(255)


def probabilities(network, images):
    return softmax(network(tensor(images)), 1)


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
