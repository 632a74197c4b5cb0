"""Estimated nanoseconds for each kind of work. They choose each layer's form, and where the cone ends."""

import math
from dataclasses import dataclass

import onnx_ir as ir

from onepixel_fast.evaluate.graph.nodes import attribute, values_per_batch

VECTOR = 16  # channels that a kernel computes at once; fewer cost the same
FREE = {"Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Dropout"}
FUSED_INTO_CONV = {"Relu", "Clip", "LeakyRelu", "Add", "Sum"}
# How many plain passes over its values an operator is worth, where that is not one.
PASSES = {"LRN": 60, "Pow": 20, "Erf": 4, "Gelu": 5, "Transpose": 2, "Sigmoid": 2, "Tanh": 2, "Softmax": 5}

_STORE = 1 / 2  # a product only writes its output, which is half of a pass
_UNFOLD = 1 / 3  # a dense convolution reads each input once for each tap, but from the nearest cache
_DEPTHWISE = 3  # its multiply-adds reuse nothing, so each costs this many of a matrix product's
_TO_BYTES = 5  # passes that find each row's largest value, divide by it and round
_FROM_BYTES = 0.75  # passes that turn sums of integers into floats
_RESCALE = 2  # a factor for each row is applied more slowly than a plain pass


@dataclass(frozen=True)
class Costs:
    product: float  # one multiply-add
    element: float  # one pass over one value
    row: float  # building an index and following it
    operator: float  # a candidate's share of starting an operator
    scatters: bool  # whether adding into rows is fast and repeatable
    fixed_blocks: bool = False  # the graph derives its own indices, and gives every edit as many rows
    byte_product: float | None = None  # one multiply-add in 8 bits, where the runtime has it
    candidates: int = 12  # how many share a run of a large model

    def move(self, rows: float, width: float) -> float:
        """Gathering or scattering rows."""
        return self.operator + rows * (self.row + width * self.element)

    def sweep(self, rows: float, width: int, op_type: str = "") -> float:
        """An elementwise operator."""
        return self.operator + rows * width * self.element * PASSES.get(op_type, 1)

    def multiply(self, rows: float, depth: float, width: int, in_bytes: bool = False) -> float:
        products = rows * depth * VECTOR * math.ceil(width / VECTOR)
        if in_bytes and self.byte_product:
            return self.sweep(rows, width) * (_STORE + _FROM_BYTES) + products * self.byte_product
        return self.sweep(rows, width) * _STORE + products * self.product

    def to_bytes(self, rows: float, width: int) -> float:
        return self.sweep(rows, width) * _TO_BYTES

    def rescale(self, rows: float, width: int) -> float:
        return self.sweep(rows, width) * _RESCALE

    def depthwise(self, rows: float, taps: float, width: int) -> float:
        """The runtime's own depthwise convolution."""
        return self.multiply(rows, taps * _DEPTHWISE, width)

    def transform(self, columns: float, inputs: int, outputs: int) -> float:
        """A small constant matrix times a wide one, which is packed first."""
        return self.sweep(columns, inputs) + columns * inputs * outputs * self.product

    def stream(self, weights: int) -> float:
        """A candidate's share of packing weights that the runtime cannot pack in advance."""
        return weights * self.element / self.candidates

    def dense(self, node: ir.Node) -> float:
        """The node as it stands in the user's graph, for a batch of the size that its shapes record."""
        size, first = values_per_batch(node.outputs[0]), node.inputs[0] if node.inputs else None
        weights = node.inputs[1].shape if len(node.inputs) > 1 and node.inputs[1] is not None else None
        if node.op_type == "Conv" and weights is not None and weights.is_static():
            width, *taps = weights.numpy()
            depthwise = taps[0] == 1 and attribute(node, "group", 1) > 1
            depth = math.prod(taps) * (_DEPTHWISE if depthwise else 1)
            return self.multiply(size / width, depth, width) + self.sweep(size / width, depth) * _UNFOLD
        if node.op_type in ("Gemm", "MatMul") and size and (shape := node.outputs[0].shape):
            width = shape.numpy()[-1]
            return self.multiply(size / width, values_per_batch(first) * width / size, width)
        producer = first.producer() if first is not None else None
        fused = node.op_type in FUSED_INTO_CONV and producer is not None and producer.op_type in ("Conv", "Add", "Sum")
        return 0 if fused or node.op_type in FREE else self.sweep(max(size, values_per_batch(first)), 1, node.op_type)


COSTS = {
    # One AVX-512 core. Narrower processors multiply more slowly still, which favours the cone.
    "cpu": Costs(product=0.0072, element=0.085, row=3.5, operator=50, scatters=True, byte_product=0.0021),
    # An H100 at TF32, from its arithmetic rate and its memory bandwidth.
    "cuda": Costs(product=1.6e-5, element=0.003, row=0.04, operator=3, scatters=False, fixed_blocks=True),
}
