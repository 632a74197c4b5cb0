"""Small convolutional graphs, written operator by operator, that know their own shapes."""

import math
from typing import NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper


class Map(NamedTuple):
    name: str
    channels: int
    height: int
    width: int


class Net:
    def __init__(self, seed, shape=(12, 14, 3), *, nhwc=False, batch="n", opset=19):
        self.rng = np.random.default_rng(seed)
        self.nodes, self.weights, self.opset, self.batch = [], [], opset, batch
        height, width, channels = shape
        self.dims = list(shape) if nhwc else [channels, height, width]
        self.image = Map(self.op("Transpose", "x", perm=[0, 3, 1, 2]) if nhwc else "x", channels, height, width)

    def op(self, op_type, *operands, outputs=1, **attributes):
        inputs = [operand if isinstance(operand, str) else self._constant(operand) for operand in operands]
        names = [f"t{len(self.nodes)}_{number}" for number in range(outputs)]
        self.nodes.append(helper.make_node(op_type, inputs, names, f"{op_type}{len(self.nodes)}", **attributes))
        return names[0] if outputs == 1 else names

    def same(self, op_type, x, *operands, **attributes):
        """An operator that keeps the shape."""
        return x._replace(name=self.op(op_type, x.name, *operands, **attributes))

    def normal(self, *shape, spread=1.0):
        return self.rng.normal(0, spread, shape)

    def conv(self, x, channels, kernel=(3, 3), group=1, **window):
        weights = self.normal(channels, x.channels // group, *kernel)
        weights *= math.sqrt(2 / weights[0].size)
        if "auto_pad" not in window:
            window.setdefault("pads", [size // 2 for size in kernel] * 2)
        name = self.op("Conv", x.name, weights, self.normal(channels, spread=0.2), group=group, **window)
        return Map(name, channels, *self._size(x, kernel, window))

    def pool(self, op_type, x, kernel, **window):
        return Map(self.op(op_type, x.name, kernel_shape=kernel, **window), x.channels, *self._size(x, kernel, window))

    def batch_norm(self, x):
        gain, variance = self.rng.uniform(0.6, 1.2, (2, x.channels))
        bias, mean = self.normal(2, x.channels, spread=0.1)
        return self.same("BatchNormalization", x, gain, bias, mean, variance)

    def linear(self, flat, inputs, outputs):
        return self.op("Gemm", flat, self.normal(inputs, outputs, spread=inputs**-0.5), self.normal(outputs))

    def flat_head(self, x, classes=5):
        size = x.channels * x.height * x.width
        return self.linear(self.op("Reshape", x.name, [-1 if self.batch == "n" else self.batch, size]), size, classes)

    def average_head(self, x, classes=5):
        return self.linear(self.op("Flatten", self.op("GlobalAveragePool", x.name)), x.channels, classes)

    def save(self, output, path, rank=2):
        image = helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, [self.batch, *self.dims])
        scores = helper.make_tensor_value_info(output, onnx.TensorProto.FLOAT, [self.batch, *[None] * (rank - 1)])
        graph = helper.make_graph(self.nodes, "net", [image], [scores], self.weights)
        onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", self.opset)], ir_version=9), path)
        return path

    def _constant(self, values):
        array = np.asarray(values)
        array = array.astype(np.float32 if array.dtype.kind == "f" else np.int64)
        self.weights.append(numpy_helper.from_array(array, f"w{len(self.weights)}"))
        return self.weights[-1].name

    @staticmethod
    def _size(x, kernel, window):
        for axis, size in enumerate((x.height, x.width)):
            stride, dilation = (window.get(name, (1, 1))[axis] for name in ("strides", "dilations"))
            before, after = window.get("pads", (0,) * 4)[axis::2]
            room = size + before + after - (kernel[axis] - 1) * dilation - 1
            if window.get("auto_pad", "").startswith("SAME"):
                yield math.ceil(size / stride)
            elif window.get("ceil_mode"):
                yield min(math.ceil(room / stride) + 1, math.ceil((size + before) / stride))
            else:
                yield room // stride + 1


def narrow_resnet(path, blocks=5):
    """The CIFAR ResNet-32 as Keras exports it: NHWC, SAME padding and unfused batch norms. Seeded weights."""
    net = Net(0, (32, 32, 3), nhwc=True, opset=15)

    def unit(x, channels, stride=1):
        return net.batch_norm(net.conv(x, channels, auto_pad="SAME_UPPER", strides=[stride] * 2))

    x = net.same("Relu", unit(net.image, 16))
    for channels in np.repeat([16, 32, 64], blocks).tolist():
        stride = channels // x.channels
        y = net.same("Mul", unit(net.same("Relu", unit(x, channels, stride)), channels), 0.3)
        shortcut = x if stride == 1 else net.conv(x, channels, (1, 1), auto_pad="SAME_UPPER", strides=[2, 2])
        x = net.same("Relu", net.same("Add", shortcut, y.name))
    return net.save(net.op("Softmax", net.average_head(x, 10)), path)
