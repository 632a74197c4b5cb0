"""Small rewrites in place. None is trusted: the plan compares the outcome with the untouched model."""

import numpy as np
import onnx_ir as ir

from onepixel_fast.evaluate.graph.nodes import attribute

RESHAPES = {"Identity", "Flatten", "Reshape", "Squeeze", "Unsqueeze", "ZipMap"}


def strip_normalisation(graph: ir.Graph) -> bool:
    """End the graph before its softmax or sigmoid, whose outputs go flat where the logits do not."""
    node = graph.outputs[0].producer()
    while node is not None and node.op_type in RESHAPES and node.inputs[0] is not None:
        node = node.inputs[0].producer()
    if node is None or node.op_type not in ("Softmax", "Sigmoid") or node.inputs[0] is None:
        return False
    logits = ir.val(f"{node.inputs[0].name}/logits", ir.DataType.FLOAT)
    graph.append(ir.node("Cast", [node.inputs[0]], {"to": ir.DataType.FLOAT}, outputs=[logits]))
    graph.outputs[0] = logits
    return True


def widen_half_precision(graph: ir.Graph) -> None:
    """Compute in float32, as ONNX Runtime's CPU provider does for float16 graphs, but without casts in between."""
    half, single = ir.DataType.FLOAT16, ir.DataType.FLOAT
    for value in graph.initializers.values():
        if value.const_value is not None and value.const_value.dtype == half:
            value.const_value = ir.Tensor(value.const_value.numpy().astype(np.float32), name=value.name)
    for value in (*graph.initializers.values(), *graph.inputs, *graph.outputs):
        if value.dtype == half:
            value.dtype = single
    for node in graph:
        if node.op_type == "Cast" and attribute(node, "to") == half:
            node.attributes["to"] = ir.AttrInt64("to", single)


def free_batch(graph: ir.Graph, batch: int) -> None:
    """Make every constant Reshape follow the batch size. The recorded shapes keep describing the old one."""
    for number, node in enumerate(graph):
        target = node.inputs[1] if node.op_type == "Reshape" else None
        if target is None or target.const_value is None or target.const_value.size == 0:
            continue
        shape = target.const_value.numpy().copy()
        if -1 not in shape:
            shape[0] = -1
        elif shape[0] == batch:
            shape[0] = 0  # copies the input's first axis
        freed = ir.val(f"free_batch/{number}", ir.DataType.INT64, shape.shape, const_value=ir.Tensor(shape))
        graph.register_initializer(freed)
        node.replace_input_with(1, freed)
        node.attributes.pop("allowzero", None)
