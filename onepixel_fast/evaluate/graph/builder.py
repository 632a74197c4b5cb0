"""Writing a new graph, from fresh operators and from copies of another graph's nodes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx_ir as ir
from numpy.typing import ArrayLike, NDArray
from onnx_ir.passes.common import RemoveUnusedNodesPass
from onnx_ir.tape import Tape

# A constant, or a constant of another graph, is taken in as it is used.
Operand = ir.Value | ir.LazyTensor | ArrayLike | None

_RUNTIME_DOMAIN = "com.microsoft"


def reshaped(weights: NDArray[Any], *shape: int) -> ir.LazyTensor:
    """Reshaping a transposed view copies it. This waits until the graph is saved, and many never are."""
    dtype = ir.DataType.from_numpy(weights.dtype)
    return ir.LazyTensor(lambda: ir.Tensor(np.ascontiguousarray(weights).reshape(shape)), dtype, ir.Shape(shape))


class GraphBuilder:
    """A tape that also takes arrays as operands."""

    def __init__(self, like: ir.Model) -> None:
        self._like = like
        self._graph = ir.Graph([], [], nodes=[], opset_imports=dict(like.opset_imports), name="rewritten")
        self._tape = Tape(self._graph)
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
        return self._tape.op(op_type, list(map(self._value, operands)), attributes)

    def runtime_op(self, op_type: str, *operands: Operand) -> ir.Value:
        """One of ONNX Runtime's own operators."""
        self._graph.opset_imports[_RUNTIME_DOMAIN] = 1
        return self._tape.op(op_type, list(map(self._value, operands)), domain=_RUNTIME_DOMAIN)

    def copy(self, node: ir.Node, operands: Sequence[Operand], **changed: Any) -> Sequence[ir.Value]:
        """The same operator on other operands."""
        inputs, attributes = list(map(self._value, operands)), {**node.attributes, **changed}
        return self._tape.op_multi_out(
            node.op_type, inputs, attributes, num_outputs=len(node.outputs), domain=node.domain
        )

    def finish(self, reorder: bool = False) -> ir.Model:
        """`reorder` if an operator was written after one that reads it."""
        if reorder:
            self._graph.sort()
        model = ir.Model(self._graph, ir_version=self._like.ir_version)
        RemoveUnusedNodesPass()(model)
        self._graph.inputs[:] = [value for value in self._graph.inputs if value.uses()]
        return model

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
        return self._tape.initializer(tensor, f"constant{len(self._graph.initializers)}")
