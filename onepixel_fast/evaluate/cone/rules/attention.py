"""Attention from the live tokens, to their own new keys and values and to the clean ones of all the others."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import permutations

import numpy as np
import onnx_ir as ir

from onepixel_fast.evaluate.base import Declined
from onepixel_fast.evaluate.cone.patch import Rows
from onepixel_fast.evaluate.cone.tokens import Tokens
from onepixel_fast.evaluate.graph.nodes import attribute, constant, operand

_HIDDEN = np.float32(-1e30)  # a score that softmax gives no weight


@dataclass(eq=False)
class Weights(Rows):
    """Queries times keys, on the way through softmax. Nothing is emitted until they meet the values."""

    queries: Tokens
    keys: Tokens
    scale: float = 1
    normalised: bool = False

    def _pool_index(self) -> ir.Value:
        raise Declined("attention weights have no rows")


def product(node: ir.Node, left: Rows, right: Tokens) -> Rows:
    last = len(right.shape) - 1
    if isinstance(left, Tokens) and left.axis == len(left.shape) - 2 and right.axis == last:
        return Weights(left, right)
    if isinstance(left, Weights) and left.normalised and right.axis == last - 1:
        heads = math.prod(right.shape[:-2])
        return right.like(node.outputs[0], new=_attend(left, right, heads))
    raise Declined("it mixes tokens in another way than attention does")


def step(node: ir.Node, inputs: Sequence[Rows | None]) -> Weights:
    """An operator between the two products."""
    weights = next(each for each in reversed(inputs) if each)
    if isinstance(weights, Weights):
        others = [constant(node, position) for position, each in enumerate(inputs) if each is None]
        scaling = node.op_type == "Mul" or (node.op_type == "Div" and inputs[0] is weights)
        if scaling and [other.size for other in others] == [1] and not weights.normalised:
            return replace(weights, scale=weights.scale * others[0].item() ** (1 if node.op_type == "Mul" else -1))
        if node.op_type == "Softmax" and attribute(node, "axis", -1) in (-1, len(weights.queries.shape) - 1):
            return replace(weights, normalised=True)
        # A mask that hides nothing, and the guard that exporters add for a row that it hides wholly.
        empty_mask = node.op_type == "Add" and len(others) == 1 and not others[0].any()
        if empty_mask or node.op_type in ("Identity", "Cast", "IsNaN") or _is_nan_guard(node):
            return weights
    raise Declined("it changes the attention weights in a way that the screen does not follow")


def fused(node: ir.Node, inputs: Sequence[Rows | None]) -> list[Tokens]:
    """The Attention operator, whose heads have an axis or else share the last."""
    queries, keys, values = inputs[:3]
    if not (isinstance(queries, Tokens) and isinstance(keys, Tokens) and isinstance(values, Tokens)):
        raise Declined("not all of its inputs are tokens")
    masked = attribute(node, "is_causal") or attribute(node, "softcap") or operand(node, 4) is not None
    if operand(node, 3) is not None:
        mask = constant(node, 3)
        masked = masked or (not mask.all() if mask.dtype == bool else mask.any())
    if masked or any(each.axis != len(each.shape) - 2 for each in (queries, keys, values)):
        raise Declined("it is masked")
    heads = attribute(node, "q_num_heads") or queries.shape[1]
    weights = Weights(queries, keys, attribute(node, "scale", (queries.width / heads) ** -0.5))
    return [values.like(node.outputs[0], new=_attend(weights, values, heads))]


def _is_nan_guard(node: ir.Node) -> bool:
    test = node.inputs[0].producer() if node.op_type == "Where" and node.inputs[0] is not None else None
    return test is not None and test.op_type == "IsNaN" and test.inputs[0] is node.inputs[2]


def _attend(weights: Weights, values: Tokens, heads: int) -> ir.Value:
    queries, keys, live, length = weights.queries, weights.keys, values.live, values.length
    if queries.live is not live or keys.live is not live or queries.width != keys.width:
        raise Declined("its queries, keys and values are not of the same tokens and heads")
    trace, op, costs = values.trace, values.trace.op, values.trace.costs
    trace.one_image = True  # so that all the queries meet the clean keys in one product

    def by_head(x: Tokens, *order: int) -> ir.Value:
        return op("Transpose", x.emit_by_candidate(x.emit_new(), heads, x.width // heads), perm=order)

    def clean(x: Tokens, *order: int) -> ir.Value:
        whole = trace.clean_whole(x.source, op("Slice", trace.slots(), [0], [1]), x.order)
        return op("Transpose", op("Reshape", whole, [length, heads, -1]), perm=order)

    def times_clean(left: ir.Value, depth: int, right: ir.Value) -> ir.Value:
        products = op("MatMul", op("Reshape", left, [heads, -1, depth]), right)
        return op("Reshape", products, op("Concat", op("Shape", left, end=3), [-1], axis=0))

    asked = by_head(queries, 2, 0, 1, 3)  # (heads, candidates, rows, depth)
    if weights.scale != 1:
        asked = op("Mul", asked, np.float32(weights.scale))
    to_clean = times_clean(asked, queries.width // heads, clean(keys, 1, 2, 0))
    to_live = op("MatMul", asked, by_head(keys, 2, 0, 3, 1))
    shares = op("Softmax", op("Add", op("Concat", to_clean, to_live, axis=3), _mask(values)), axis=-1)
    of_clean = times_clean(op("Slice", shares, [0], [length], [3]), length, clean(values, 1, 0, 2))
    of_live = op("MatMul", op("Slice", shares, [length], [np.iinfo(np.int64).max], [3]), by_head(values, 2, 0, 1, 3))

    products = costs.multiply(live.count, length + live.count, queries.width + values.width)
    passes = costs.sweep(live.count * heads, length, "Softmax") + 3 * costs.sweep(live.count * heads, length)
    trace.spend(products + passes + 2 * heads * costs.operator, live.count * heads * length)
    return op("Reshape", op("Transpose", op("Add", of_clean, of_live), perm=[1, 2, 0, 3]), [-1, values.width])


def _mask(x: Tokens) -> ir.Value:
    """`(candidates, 1, clean tokens + rows)`: hides each live token's clean key, and the filling."""
    op, live = x.trace.op, x.live
    zeros = op("ConstantOfShape", op("Concat", op("Shape", live.places, end=1), [x.length], axis=0))
    hidden, shown = (op("Where", live.real, *pair) for pair in permutations([_HIDDEN, np.float32(0)]))
    replaced = op("ScatterElements", zeros, live.places, hidden, axis=1, reduction="add")
    return op("Unsqueeze", op("Concat", replaced, shown, axis=1), [1])
