"""Small rewrites in place. None is trusted: the plan compares the outcome with the untouched model."""

from collections.abc import Collection

import numpy as np
import onnx_ir as ir

from onepixel_fast.evaluate.graph.nodes import attribute, known_shape

RESHAPES = {"Identity", "Flatten", "Reshape", "Squeeze", "Unsqueeze", "ZipMap"}


def strip_normalisation(graph: ir.Graph, op_types: Collection[str]) -> bool:
    """End the graph before its softmax or sigmoid, whose outputs go flat where the logits do not."""
    node = graph.outputs[0].producer()
    while node is not None and node.op_type in RESHAPES and node.inputs[0] is not None:
        node = node.inputs[0].producer()
    if node is None or node.op_type not in op_types or node.inputs[0] is None:
        return False
    graph.outputs[0] = node.inputs[0]
    return True


def widen_half_precision(graph: ir.Graph) -> None:
    """Compute in float32. A cone subtracts nearly equal values, and in float16 little would be left."""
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


def flatten_whole_map_convolutions(graph: ir.Graph) -> None:
    """Write them as the fully connected layers that they are. Conv reads its weights once per image, Gemm per batch."""
    for node in list(graph):
        source, weights = (node.inputs[0], node.inputs[1]) if node.op_type == "Conv" else (None, None)
        if source is None or source.shape is None or weights is None or weights.const_value is None:
            continue
        kernel, output = weights.const_value.shape.numpy(), node.outputs[0]
        padded = any(attribute(node, "pads", ())) or attribute(node, "auto_pad", "").startswith("SAME")
        if padded or tuple(source.shape[1:]) != kernel[1:] or output.shape is None:
            continue
        matrix = _constant(graph, f"{output.name}/matrix", weights.const_value.numpy().reshape(kernel[0], -1))
        shape = _constant(graph, f"{output.name}/shape", np.array([-1, *output.shape.numpy()[1:]]))
        flat = ir.val(f"{output.name}/flat", source.dtype, [source.shape.numpy()[0], np.prod(kernel[1:]).item()])
        product = ir.val(f"{output.name}/product", output.dtype, output.shape.numpy()[:2])
        nodes = [
            ir.node("Flatten", [source], outputs=[flat], name=node.name),
            ir.node("Gemm", [flat, matrix, *node.inputs[2:]], {"transB": 1}, outputs=[product]),
            ir.node("Reshape", [product, shape]),
        ]
        ir.convenience.replace_nodes_and_values(graph, node, [node], nodes, [output], nodes[-1].outputs)


def reshape_in_place_of_gathers(graph: ir.Graph) -> None:
    """torch writes `as_strided` as a Gather from the flattened batch, even where it picks every value in order."""
    for node in list(graph):
        flat, indices = node.inputs if node.op_type == "Gather" else (None, None)
        flatten = flat.producer() if flat is not None else None
        if flatten is None or flatten.op_type != "Reshape" or indices is None or indices.const_value is None:
            continue
        picks, shape = indices.const_value.numpy(), known_shape(node.outputs[0])
        if known_shape(flat) == (picks.size,) and np.array_equal(picks.ravel(), np.arange(picks.size)):
            target = _constant(graph, f"{node.outputs[0].name}/shape", np.array(shape, np.int64))
            reshape = ir.node("Reshape", [flatten.inputs[0], target])
            ir.convenience.replace_nodes_and_values(graph, node, [node], [reshape], node.outputs, reshape.outputs)


def free_batch(graph: ir.Graph, batch: int) -> None:
    """Make every constant Reshape follow the batch size. The recorded shapes keep describing the old one."""
    for number, node in enumerate(graph):
        target = node.inputs[1] if node.op_type == "Reshape" else None
        if target is None or target.const_value is None or target.const_value.size == 0:
            continue
        shape = target.const_value.numpy().copy()
        if -1 not in shape:
            shape[0] = -1
        elif shape[0] == batch and known_shape(node.inputs[0])[0] in (0, batch):
            shape[0] = 0  # copies the input's first axis
        node.replace_input_with(1, _constant(graph, f"free_batch/{number}", shape))
        node.attributes.pop("allowzero", None)


def _constant(graph: ir.Graph, name: str, array: np.ndarray) -> ir.Value:
    tensor = ir.Tensor(array)
    value = ir.val(name, tensor.dtype, array.shape, const_value=tensor)
    graph.register_initializer(value)
    return value
