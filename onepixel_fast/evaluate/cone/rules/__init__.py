"""One rule per family of operators.

A rule takes a node and its inputs, each a `Patch` or else None for a constant. It returns a `Patch`, or a
dense value, for each output; or it raises `Declined` with the reason.
"""

from collections.abc import Callable, Sequence

import onnx_ir as ir

from onepixel_fast.evaluate.base import Declined
from onepixel_fast.evaluate.cone.patch import Patch
from onepixel_fast.evaluate.cone.rules import convolution, elementwise, layout, linear, pooling

Rule = Callable[[ir.Node, Sequence[Patch | None]], Sequence[Patch | ir.Value]]


def _on_first(rule: Callable[[ir.Node, Patch], Patch | ir.Value | list[Patch]]) -> Rule:
    def apply(node: ir.Node, inputs: Sequence[Patch | None]) -> Sequence[Patch | ir.Value]:
        if inputs[0] is None or any(inputs[1:]):
            raise Declined("one of its parameters depends on the image")
        outputs = rule(node, inputs[0])
        return outputs if isinstance(outputs, list) else [outputs]

    return apply


def _matmul(node: ir.Node, x: Patch) -> Patch | ir.Value:
    return linear.fully_connected(node, x) if isinstance(x, linear.Flattened) else convolution.channel_matmul(node, x)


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
    **dict.fromkeys(("Identity", "Reshape", "Squeeze", "Unsqueeze"), _on_first(layout.reshape)),
    "Transpose": _on_first(layout.transpose),
    "Concat": layout.concat,
    "Split": _on_first(layout.split),
    "Gather": _on_first(layout.gather),
    "Slice": _on_first(layout.slice_),
    "Pad": _on_first(layout.pad),
}
TOKEN_RULES: dict[str, Rule] = {}
