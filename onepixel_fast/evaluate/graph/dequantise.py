"""A float copy of a quantised graph, for the screen. Rounding would hide most of what one pixel does."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnx_ir as ir

from onepixel_fast.evaluate.graph.builder import GraphBuilder, Operand
from onepixel_fast.evaluate.graph.nodes import attribute, constant, operand, static_shape

# Operators after which a clip would do nothing.
_MOVES = {
    "DequantizeLinear",
    "Reshape",
    "Transpose",
    "Flatten",
    "Concat",
    "Split",
    "MaxPool",
    "Relu",
    "Softmax",
    "Sigmoid",
}


def is_quantised(graph: ir.Graph) -> bool:
    return any(node.op_type in _RULES for node in graph)


def dequantised(model: ir.Model) -> ir.Model:
    """Each 8-bit activation becomes the real value that it stands for. The runtime then folds the weights."""
    twin, source = _Twin(model), model.graph.inputs[0]
    twin.copies[source] = twin.graph.input(source.name or "", source.dtype or ir.DataType.FLOAT, static_shape(source))
    for node in model.graph:
        if node.op_type in _RULES:
            outputs = _RULES[node.op_type](twin, node)
            twin.copies.update(zip(node.outputs, outputs if isinstance(outputs, list) else [outputs], strict=True))
        else:
            twin.copies.update(zip(node.outputs, twin.graph.copy(node, twin.operands(node)), strict=True))
        if node.op_type in _RULES or not twin.real.isdisjoint(node.inputs):
            twin.real.update(node.outputs)
    scores = twin.graph.op("Cast", twin.copies[model.graph.outputs[0]], to=ir.DataType.FLOAT)
    twin.graph.output("float scores", scores, ir.DataType.FLOAT)
    return twin.graph.finish()


class _Twin:
    def __init__(self, model: ir.Model) -> None:
        self.graph = GraphBuilder(model)
        self.op = self.graph.op
        self.copies: dict[ir.Value | None, Operand] = {}
        self.real: set[ir.Value] = set()  # values whose copies are no longer integers

    def operands(self, node: ir.Node) -> list[Operand]:
        return [self.copies.get(value, value) for value in node.inputs]

    def read(self, node: ir.Node, at: int, scale_at: int | None, zero_at: int | None, axis: int = 1) -> Operand:
        """The real value of an operand, given where its scale and zero point are. Either may vary along the axis."""
        value = node.inputs[at]
        copy = self.copies.get(value, value)
        if value is None or value in self.real:
            return copy
        rank = len(value.const_value.shape) if value.const_value is not None else abs(axis) + 1
        real = self.op("Cast", copy, to=ir.DataType.FLOAT)
        for op_type, position in (("Sub", zero_at), ("Mul", scale_at)):
            if position is not None and operand(node, position) is not None:
                term = constant(node, position).astype(np.float32)
                shape = (-1, *[1] * (rank - 1 - axis % rank)) if term.size > 1 else ()
                real = self.op(op_type, real, term.reshape(shape))
        return real

    def triple(self, node: ir.Node, at: int, axis: int = 1) -> Operand:
        return self.read(node, at, at + 1, at + 2, axis)

    def bias(self, node: ir.Node, at: int) -> Operand:
        """It is counted in steps of the input's scale times the weights'."""
        if operand(node, at) is None:
            return None
        return (constant(node, at) * constant(node, 1) * constant(node, 4).ravel()).astype(np.float32)

    def clipped(self, real: Operand, node: ir.Node, scale_at: int) -> Operand:
        """Quantisers drop a ReLU whose work a range that starts at zero already does."""
        if operand(node, scale_at) is None:
            return real
        scale, zero = constant(node, scale_at), constant(node, scale_at + 1, np.uint8(0))
        if scale.size > 1 or zero.dtype.kind not in "iu" or zero.item() != np.iinfo(zero.dtype).min:
            return real
        return self.op("Clip", real, np.float32(0), np.float32(scale.item() * (np.iinfo(zero.dtype).max - zero.item())))


Rule = Callable[[_Twin, ir.Node], Operand | list[Operand]]


def _kept(node: ir.Node, *names: str) -> dict[str, Any]:
    return {name: node.attributes[name] for name in names if name in node.attributes}


def _quantise(twin: _Twin, node: ir.Node) -> Operand:
    producer = node.inputs[0].producer() if node.inputs[0] is not None else None
    real = twin.operands(node)[0]
    return real if producer is None or producer.op_type in _MOVES else twin.clipped(real, node, 1)


def _conv(twin: _Twin, node: ir.Node) -> Operand:
    real = twin.op("Conv", twin.triple(node, 0), twin.triple(node, 3, axis=0), twin.bias(node, 8), **node.attributes)
    return twin.clipped(real, node, 6)


def _gemm(twin: _Twin, node: ir.Node) -> Operand:
    weights, alpha = twin.triple(node, 3, axis=1 - attribute(node, "transB", 0)), attribute(node, "alpha", 1.0)
    real = twin.op("Gemm", twin.triple(node, 0), weights, twin.bias(node, 6), beta=alpha, **node.attributes)
    return twin.clipped(real, node, 7)


def _concat(twin: _Twin, node: ir.Node) -> Operand:
    return twin.op("Concat", *(twin.triple(node, at) for at in range(2, len(node.inputs), 3)), **node.attributes)


def _plain(op_type: str, inputs: int, attributes: Sequence[str] = ()) -> Rule:
    """Each input is followed by its scale and zero point, and then come the output's."""

    def rule(twin: _Twin, node: ir.Node) -> Operand:
        operands = [twin.triple(node, 3 * number, axis=-1) for number in range(inputs)]
        real = twin.op(op_type, *operands, **_kept(node, *attributes))
        return real if op_type in ("Softmax", "Sigmoid") else twin.clipped(real, node, 3 * inputs)

    return rule


def _on_integers(op_type: str, weights_axis: int) -> Rule:
    """The graph itself applies the scales afterwards."""

    def rule(twin: _Twin, node: ir.Node) -> Operand:
        weights = twin.read(node, 1, None, 3, weights_axis)
        return twin.op(op_type, twin.read(node, 0, None, 2), weights, **node.attributes)

    return rule


def _fused_product(scale_at: int, zero_at: int, bias_at: int) -> Rule:
    def rule(twin: _Twin, node: ir.Node) -> Operand:
        product = twin.op("MatMul", twin.operands(node)[0], twin.read(node, 1, scale_at, zero_at, axis=-1))
        return product if operand(node, bias_at) is None else twin.op("Add", product, twin.operands(node)[bias_at])

    return rule


_POOL = ("auto_pad", "ceil_mode", "count_include_pad", "kernel_shape", "pads", "strides")
_RULES: dict[str, Rule] = {
    "QuantizeLinear": _quantise,
    "DequantizeLinear": lambda twin, node: twin.triple(node, 0, attribute(node, "axis", 1)),
    "DynamicQuantizeLinear": lambda twin, node: [twin.operands(node)[0], np.float32(1), np.float32(0)],
    "QLinearConv": _conv,
    "QGemm": _gemm,
    "QLinearConcat": _concat,
    "QLinearMatMul": _plain("MatMul", 2),
    "QLinearAdd": _plain("Add", 2),
    "QLinearMul": _plain("Mul", 2),
    "QLinearSigmoid": _plain("Sigmoid", 1),
    "QLinearLeakyRelu": _plain("LeakyRelu", 1, ["alpha"]),
    "QLinearSoftmax": _plain("Softmax", 1, ["axis"]),
    "QLinearGlobalAveragePool": _plain("GlobalAveragePool", 1),
    "QLinearAveragePool": _plain("AveragePool", 1, _POOL),
    "ConvInteger": _on_integers("Conv", 0),
    "MatMulInteger": _on_integers("MatMul", -1),
    "DynamicQuantizeMatMul": _fused_product(2, 3, 4),
    "MatMulIntegerToFloat": _fused_product(3, 5, 6),
}
