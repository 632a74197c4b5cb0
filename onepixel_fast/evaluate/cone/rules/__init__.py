"""One rule per family of operators: `RULES` for maps, and `TOKEN_RULES` for a screen's tokens.

A rule takes a node and its inputs, each its `Rows` or else None for a constant. It returns `Rows`, or a
dense value, for each output; or it raises `Declined` with the reason.
"""

from collections.abc import Callable, Sequence
from typing import Any

import onnx_ir as ir

from onepixel_fast.evaluate.base import Declined
from onepixel_fast.evaluate.cone.patch import Patch, Rows
from onepixel_fast.evaluate.cone.rules import attention, convolution, elementwise, layout, linear, pooling, sequence
from onepixel_fast.evaluate.cone.tokens import Tokens

Outputs = Sequence[Rows | ir.Value]
Rule = Callable[[ir.Node, Sequence[Any]], Outputs]

_RESHAPES = ("Identity", "Reshape", "Squeeze", "Unsqueeze")


def apply_rule(node: ir.Node, inputs: Sequence[Rows | None]) -> Outputs:
    if node.op_type != "MatMul" and any(isinstance(each, attention.Weights) for each in inputs):
        return [attention.step(node, inputs)]
    rules = RULES if all(isinstance(each, Patch | None) for each in inputs) else TOKEN_RULES
    if node.domain or node.op_type not in rules:
        raise Declined("the cone has no rule for this operator")
    return rules[node.op_type](node, inputs)


def _on_first(rule: Callable[[ir.Node, Any], Rows | ir.Value | Outputs]) -> Rule:
    def apply(node: ir.Node, inputs: Sequence[Rows | None]) -> Outputs:
        if inputs[0] is None or any(inputs[1:]):
            raise Declined("one of its parameters depends on the image")
        outputs = rule(node, inputs[0])
        return [outputs] if isinstance(outputs, Rows | ir.Value) else outputs

    return apply


def _matmul(node: ir.Node, x: Patch) -> Patch | ir.Value:
    return linear.fully_connected(node, x) if isinstance(x, linear.Flattened) else convolution.channel_matmul(node, x)


def _token_matmul(node: ir.Node, inputs: Sequence[Rows | None]) -> Outputs:
    left, right = inputs
    if left and isinstance(right, Tokens):
        return [attention.product(node, left, right)]
    if isinstance(left, Tokens) and right is None:
        return [convolution.channel_matmul(node, left)]
    raise Declined("it mixes tokens")


RULES: dict[str, Rule] = {
    **dict.fromkeys(elementwise.UNARY, _on_first(elementwise.unary)),
    **dict.fromkeys(elementwise.BROADCASTING, elementwise.broadcasting),
    "BatchNormalization": _on_first(elementwise.batch_norm),
    "LayerNormalization": _on_first(elementwise.layer_norm),
    "LRN": _on_first(elementwise.local_response_norm),
    "Conv": _on_first(convolution.conv),
    "MatMul": _on_first(_matmul),
    "Gemm": _on_first(linear.fully_connected),
    "Flatten": _on_first(linear.flatten),
    "MaxPool": _on_first(pooling.max_pool),
    "AveragePool": _on_first(pooling.average_pool),
    "GlobalAveragePool": _on_first(pooling.mean),
    "ReduceMean": _on_first(pooling.mean),
    **dict.fromkeys(_RESHAPES, _on_first(layout.reshape)),
    "Transpose": _on_first(layout.transpose),
    "Concat": layout.concat,
    "Split": _on_first(layout.split),
    "Gather": _on_first(layout.gather),
    "Slice": _on_first(layout.slice_),
    "Pad": _on_first(layout.pad),
}

TOKEN_RULES: dict[str, Rule] = {
    **dict.fromkeys(elementwise.UNARY, _on_first(elementwise.unary)),
    **dict.fromkeys(elementwise.BROADCASTING, sequence.broadcasting),
    "LayerNormalization": _on_first(elementwise.layer_norm),
    "MatMul": _token_matmul,
    "Gemm": _on_first(sequence.gemm),
    "Attention": attention.fused,
    **dict.fromkeys(("GlobalAveragePool", "ReduceMean"), _on_first(sequence.mean)),
    **dict.fromkeys((*_RESHAPES, "Flatten"), _on_first(sequence.reshape)),
    "Transpose": _on_first(sequence.transpose),
    "Concat": sequence.concat,
    "Split": _on_first(sequence.split),
    "Gather": _on_first(sequence.gather),
    "Slice": _on_first(sequence.slice_),
}
