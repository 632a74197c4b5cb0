"""Other words for operators that have no CUDA kernel. Their maps would cross to the CPU and back."""

from collections.abc import Callable

import numpy as np
import onnx
import onnx_ir as ir
from onnx_ir.tape import Tape

from onepixel_fast.evaluate.graph.nodes import attribute

_BEST_OPSET = 21  # in later ones, MaxPool and others have no kernel

Write = Callable[..., ir.Value]


def _celu(op: Write, node: ir.Node) -> ir.Value:
    alpha = attribute(node, "alpha", 1.0)
    return op("Mul", op("Elu", op("Div", node.inputs[0], alpha)), alpha)


_WORDS: dict[str, Callable[[Write, ir.Node], ir.Value]] = {
    "Celu": _celu,
    "Mean": lambda op, node: op("Div", op("Sum", *node.inputs), len(node.inputs)),
    "Mish": lambda op, node: op("Mul", node.inputs[0], op("Tanh", op("Softplus", node.inputs[0]))),
    "Swish": lambda op, node: op(
        "Mul", node.inputs[0], op("Sigmoid", op("Mul", node.inputs[0], attribute(node, "alpha", 1.0)))
    ),
}


def reword_for_cuda(model: ir.Model) -> None:
    """Shapes must have been inferred."""
    graph = model.graph
    for node in list(graph):
        if not node.domain and node.op_type in _WORDS and node.outputs[0].dtype == ir.DataType.FLOAT:
            _reword(graph, node)
    if model.opset_imports.get("", 0) > _BEST_OPSET and all(map(_reads_the_same, graph.all_nodes())):
        model.opset_imports[""] = _BEST_OPSET


def _reword(graph: ir.Graph, node: ir.Node) -> None:
    tape, old = Tape(), node.outputs[0]

    def op(op_type: str, *operands: ir.Value | float) -> ir.Value:
        name = f"{old.name}/{len(tape.nodes)}"
        inputs = [
            each if isinstance(each, ir.Value) else tape.initializer(ir.tensor(np.float32(each)), f"{name}/number")
            for each in operands
        ]
        value = tape.op(op_type, inputs)
        value.name, value.type, value.shape = name, old.type, old.shape
        return value

    new = _WORDS[node.op_type](op, node)
    for value in tape.initializers:
        graph.register_initializer(value)
    ir.convenience.replace_nodes_and_values(graph, node, [node], tape.nodes, [old], [new])


def _reads_the_same(node: ir.Node) -> bool:
    """Later opsets have added types, attributes and operators, and changed no meaning that the runtime keeps to."""
    if node.domain:
        return True
    if not onnx.defs.has(node.op_type, _BEST_OPSET):
        return False
    if node.op_type in ("Cast", "CastLike"):
        node.attributes.pop("round_mode", None)  # it concerns only a type that no kernel here has
    return node.attributes.keys() <= onnx.defs.get_schema(node.op_type, _BEST_OPSET).attributes.keys()
