"""Reading a node's attributes, constants and shapes."""

import math
from typing import Any

import onnx_ir as ir
from numpy.typing import NDArray

from onepixel_fast.evaluate.base import Declined


def attribute(node: ir.Node, name: str, default: Any = None) -> Any:
    return node.attributes[name].value if name in node.attributes else default


def operand(node: ir.Node, position: int) -> ir.Value | None:
    return node.inputs[position] if position < len(node.inputs) else None


def constant(node: ir.Node, position: int, default: Any = None) -> NDArray[Any]:
    """An operand's value; `default` if the operand is optional and absent."""
    value = operand(node, position)
    if value is None:
        return default
    if value.const_value is None:
        raise Declined("one of its parameters depends on the image")
    return value.const_value.numpy()


def static_shape(value: ir.Value | None) -> tuple[int, ...]:
    if value is None or value.shape is None or not value.shape.is_static():
        raise Declined("a shape is not known in advance")
    return value.shape.numpy()


def known_shape(value: ir.Value | None) -> tuple[int, ...]:
    """`(0,)` where the shape is not known."""
    shape = value.shape if value is not None else None
    return shape.numpy() if shape is not None and shape.is_static() else (0,)


def values_per_batch(value: ir.Value | None) -> int:
    return math.prod(known_shape(value))
