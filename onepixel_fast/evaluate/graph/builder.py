"""Writing a new graph, from fresh operators and from copies of another graph's nodes."""

from collections.abc import Sequence
from itertools import count
from typing import Any

import numpy as np
import onnx_ir as ir
from numpy.typing import ArrayLike
from onnx_ir.passes.common import RemoveUnusedNodesPass

Operand = (
    ir.Value | ir.LazyTensor | ArrayLike | None
)  # a constant, or a constant of another graph, is taken in as it is used


class GraphBuilder:
    def __init__(self, like: ir.Model) -> None:
        self._like = like
        self._graph = ir.Graph([], [], nodes=[], opset_imports=dict(like.opset_imports), name="rewritten")
        self._names = (f"v{number}" for number in count())
        self._borrowed: dict[ir.Value, ir.Value] = {}

    def input(self, name: str, dtype: ir.DataType, shape: Sequence[int | None]) -> ir.Value:
        value = ir.val(name, dtype, shape)
        self._graph.inputs.append(value)
        return value

    def output(self, name: str, value: ir.Value, dtype: ir.DataType | None) -> None:
        value.name = name
        value.type = ir.TensorType(dtype) if dtype else None
        self._graph.outputs.append(value)

    def op(self, op_type: str, *operands: Operand, **attributes: Any) -> ir.Value:
        return self._append(ir.node(op_type, [self._value(operand) for operand in operands], attributes))[0]

    def copy(self, node: ir.Node, operands: Sequence[Operand], **changed: Any) -> Sequence[ir.Value]:
        """The same operator on other operands."""
        inputs = [self._value(operand) for operand in operands]
        attributes = {**node.attributes, **changed}
        return self._append(
            ir.node(node.op_type, inputs, attributes, domain=node.domain, num_outputs=len(node.outputs))
        )

    def finish(self) -> ir.Model:
        model = ir.Model(self._graph, ir_version=self._like.ir_version)
        RemoveUnusedNodesPass()(model)
        self._graph.inputs[:] = [value for value in self._graph.inputs if value.uses()]
        return model

    def _append(self, node: ir.Node) -> Sequence[ir.Value]:
        for value in node.outputs:
            value.name = next(self._names)
        self._graph.append(node)
        return node.outputs

    def _value(self, operand: Operand) -> ir.Value | None:
        if operand is None:
            return None
        if isinstance(operand, ir.LazyTensor):
            return self._constant(operand)
        if not isinstance(operand, ir.Value):
            return self._constant(ir.Tensor(np.asarray(operand)))
        if operand.graph is self._graph or operand.const_value is None:
            return operand
        if operand not in self._borrowed:
            self._borrowed[operand] = self._constant(operand.const_value)
        return self._borrowed[operand]

    def _constant(self, tensor: ir.TensorProtocol) -> ir.Value:
        value = ir.val(next(self._names), tensor.dtype, tensor.shape.numpy(), const_value=tensor)
        self._graph.register_initializer(value)
        return value
