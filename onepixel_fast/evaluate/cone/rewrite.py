"""The walk that turns a simplified graph into a cone graph, exact or screened."""

import math
from dataclasses import dataclass

import numpy as np
import onnx_ir as ir

from onepixel_fast.classifiers.encoding import Encoding
from onepixel_fast.core.edits import ImageShape
from onepixel_fast.evaluate.base import Declined
from onepixel_fast.evaluate.cone.costs import FUSED_INTO_CONV, Costs
from onepixel_fast.evaluate.cone.derived import derive_indices
from onepixel_fast.evaluate.cone.indices import COLOURS, IndexProgram
from onepixel_fast.evaluate.cone.levels import Level
from onepixel_fast.evaluate.cone.patch import Patch, Rows
from onepixel_fast.evaluate.cone.pool import SCORES
from onepixel_fast.evaluate.cone.products import BYTE_PRODUCT
from onepixel_fast.evaluate.cone.rules import RULES, apply_rule, linear
from onepixel_fast.evaluate.cone.trace import Stored, Trace
from onepixel_fast.evaluate.graph.nodes import static_shape, values_per_batch
from onepixel_fast.evaluate.graph.simplify import OPSET


@dataclass(frozen=True)
class Rewrite:
    cone: ir.Model  # stored activations, and indices or edits, in; scores out
    program: IndexProgram
    indices: dict[str, tuple[str, tuple[int, ...]]]  # each input's array, and its shape past the first axis
    stored: list[Stored]
    screens: bool
    rounds: bool  # some of its products are in 8 bits
    one_image: bool  # all the candidates of a run must edit the same image
    cost: float  # estimated nanoseconds per candidate
    widest: float  # the most values that one operator writes per candidate
    pair_values: int | None  # the same for each pair of a candidate's edits, if the graph derives its indices
    reach: str
    stop: str


def rewrite(
    model: ir.Model,
    shape: ImageShape,
    encoding: Encoding,
    pixels: int,
    costs: Costs,
    *,
    end: int | None = None,
    level: Level | None = None,
) -> Rewrite:
    """Nodes from number `end` on stay dense. By default the cone ends where that is cheapest, and a screen goes on."""
    if model.opset_imports.get("", 0) < OPSET:
        raise Declined(f"the graph cannot be converted to opset {OPSET}")
    if len(list(model.graph.all_nodes())) > len(model.graph):
        raise Declined("the graph has branches or loops")
    nodes = _needed(model.graph, level.gates if level else frozenset())

    def walk(end: int) -> _Walk:
        return _Walk(model, nodes, Trace(model, shape, pixels, costs, level), encoding, end)

    done = walk(len(nodes))
    totals = done.cost_by_end()
    end = min(end, len(nodes)) if end is not None else len(nodes) if level else int(totals.argmin())
    if end < len(nodes):
        done = walk(end)
    trace = done.trace
    cone = trace.graph.finish()
    pair_values = None
    if costs.fixed_blocks:
        pair_values = derive_indices(trace, [value for value in cone.graph.inputs if value.name in trace.indices])
        trace.spend(0, pair_values * pixels**2)
        cone = trace.graph.finish(reorder=True)
    used = {value.name for value in cone.graph.inputs}
    return Rewrite(
        cone,
        trace.program,
        {name: index for name, index in trace.indices.items() if name in used},
        [stored for stored in trace.stored if stored.name in used],
        level is not None,
        any(node.op_type == BYTE_PRODUCT for node in cone.graph),
        trace.one_image,
        float(totals[end]),
        trace.widest,
        pair_values,
        *done.describe(),
    )


def _needed(graph: ir.Graph, gates: frozenset[ir.Value]) -> list[ir.Node]:
    """All but the nodes that serve only to compute a gate."""
    wanted, nodes = set(graph.outputs), []
    for node in reversed(graph):
        if not wanted.isdisjoint(node.outputs):
            nodes.append(node)
            wanted.update(value for value in node.inputs if value is not None and value not in gates)
    return nodes[::-1]


class _Walk:
    def __init__(self, model: ir.Model, nodes: list[ir.Node], trace: Trace, encoding: Encoding, end: int) -> None:
        self.trace, self.nodes = trace, nodes
        source = model.graph.inputs[0]
        self.batch = static_shape(source)[0]
        self.gates = trace.level.gates if trace.level else frozenset()
        self.patches: dict[ir.Value, Rows] = {source: _input_patch(trace, source, encoding)}
        self.dense: dict[ir.Value, ir.Value] = {}
        self.plain_costs = {node: trace.costs.dense(node) / self.batch for node in nodes}
        self.dense_costs = {node: min(self.plain_costs[node], linear.rounded_cost(trace, node)) for node in nodes}
        self.sparse_costs: dict[ir.Node, float] = {}
        self.stops: list[str] = []
        for number, node in enumerate(self.nodes):
            try:
                self._sparse(node, allowed=number < end)
            except Declined as reason:
                if any(value in self.patches for value in node.inputs):
                    self.stops.append(f"at {node.op_type} {node.name!r}: {reason}")
                self._dense(node)
        output = model.graph.outputs[0]
        trace.graph.output(SCORES, self._dense_value(output), output.dtype)

    def cost_by_end(self) -> np.ndarray:
        """The estimated cost if the cone ended before each node, or ran to the last."""
        numbers = {node: number for number, node in enumerate(self.nodes)}
        savings = [dense - self.sparse_costs.get(node, dense) for node, dense in self.dense_costs.items()]
        totals = sum(self.dense_costs.values()) - np.cumsum([0, *savings])
        for value, patch in self.patches.items():
            producer, readers = value.producer(), [reader for reader in value.consumers() if reader in numbers]
            first = numbers[producer] + 1 if producer else 0
            all_sparse = bool(readers) and all(reader in self.sparse_costs for reader in readers)
            last = max(numbers[reader] for reader in readers) if all_sparse else len(self.nodes)
            # An operator that would have been fused into a convolution needs passes of its own.
            unfused = any(reader.op_type in FUSED_INTO_CONV for reader in readers)
            totals[first : last + 1] += patch.dense_cost * (1 + unfused)
        return totals

    def describe(self) -> tuple[str, str]:
        share = sum(map(self.plain_costs.__getitem__, self.sparse_costs)) / max(sum(self.plain_costs.values()), 1)
        reach = f"{len(self.sparse_costs)} of {len(self.nodes)} operators, about {share:.0%} of the model's work"
        return reach, self.stops[0] if self.stops else "at the head, where every value changes"

    def _sparse(self, node: ir.Node, allowed: bool) -> None:
        inputs = [self.patches.get(value) if value is not None else None for value in node.inputs]
        whole = [value for value in node.inputs if value in self.dense and value not in self.patches]
        if not any(inputs) or not self.gates.issuperset(whole):
            raise Declined("another of its inputs depends on the whole image")
        if not allowed and not node.domain and node.op_type in RULES:
            patch = next(patch for patch in inputs if isinstance(patch, Patch))
            share = min(patch.count / patch.region.area, 1)
            raise Declined(f"{share:.0%} of the map changes, and whole maps are faster")
        before = self.trace.spent
        outputs = apply_rule(node, inputs)
        if any(value.uses() for value in node.outputs[len(outputs) :]):
            raise Declined("its second output is used")
        self.sparse_costs[node] = self.trace.spent - before
        for value, output in zip(node.outputs, outputs, strict=False):
            if isinstance(output, Rows):
                self.patches[value] = output
            else:
                self.dense[value] = output

    def _dense(self, node: ir.Node) -> None:
        operands = [value if value is None else self._dense_value(value) for value in node.inputs]
        if self.dense_costs[node] < self.plain_costs[node] and operands[0] is not None:
            self.dense[node.outputs[0]] = linear.rounded(self.trace, node, operands[0])
        else:
            self.dense.update(zip(node.outputs, self.trace.graph.copy(node, operands), strict=True))
        self.trace.spend(0, max(map(values_per_batch, node.outputs)) / self.batch)

    def _dense_value(self, value: ir.Value) -> ir.Value:
        if value in self.patches and value not in self.dense:
            try:
                self.dense[value] = self.patches[value].emit_dense()
            except Declined:
                raise Declined(f"it stops {self.stops[-1] if self.stops else 'short of the output'}") from None
        elif value in self.gates and value not in self.dense:
            clean = self.trace.clean_whole(value, self.trace.slots())
            self.dense[value] = self.trace.op("Reshape", clean, [-1, *static_shape(value)[1:]])
        return self.dense.get(value, value)


def _input_patch(trace: Trace, source: ir.Value, encoding: Encoding) -> Patch:
    region, channels = trace.program.image_region, len(encoding.order)
    axes = (2, 3) if encoding.channels_first and len(encoding.shape) == 3 else (1, 2)
    if len(encoding.shape) < 2 or math.prod(encoding.shape[axis - 1] for axis in axes) != region.area:
        raise Declined("the input is flat, so it has no positions to follow")
    by_image_channel = encoding.table[np.argsort(encoding.order)]
    new = trace.op("Gather", by_image_channel.ravel(), trace.index(COLOURS, channels))
    if encoding.order != tuple(range(channels)):
        new = trace.op("Gather", new, encoding.order, axis=1)
    return Patch(trace, source, axes, region, new=new)
