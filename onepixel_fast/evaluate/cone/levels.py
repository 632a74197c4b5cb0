"""The levels of the screen: how wide a change may grow on each map, and which values stay clean."""

import math
from dataclasses import dataclass

import onnx_ir as ir

from onepixel_fast.evaluate.cone.geometry import Region
from onepixel_fast.evaluate.graph.nodes import known_shape

# For each level: the window's side on the smallest map, then on maps of twice, four times and eight times its size.
# Narrower windows rank so poorly that a search needs more pixels in the same time.
SIDES = ((2, 2, 3, 5), (3, 3, 5, 7))


@dataclass(frozen=True)
class Level:
    sides: tuple[int, ...]
    smallest_area: int
    gates: frozenset[ir.Value]  # summaries of a whole map that scale or shift it, as in squeeze-and-excite

    def side(self, region: Region) -> int:
        doublings = max(0, round(math.log2(region.area / self.smallest_area) / 2))
        last = len(self.sides) - 1
        return self.sides[min(doublings, last)] << max(0, doublings - last)


def levels(graph: ir.Graph) -> list[Level]:
    """Narrowest first."""
    slid = [known_shape(node.outputs[0]) for node in graph if node.op_type in ("Conv", "MaxPool", "AveragePool")]
    smallest = min((area for shape in slid if (area := math.prod(shape[2:])) > 1), default=1)
    gates = frozenset(value for node in graph for value in node.inputs if value is not None and _is_gate(value, node))
    return [Level(sides, smallest, gates) for sides in SIDES]


def _is_gate(value: ir.Value, reader: ir.Node) -> bool:
    """It depends on the image, and is broadcast over two axes of another value that does."""
    constant = any(each is not None and each.const_value is not None for each in reader.inputs)
    if constant or reader.op_type not in ("Mul", "Div", "Add", "Sub"):
        return False
    shape, whole = known_shape(value), known_shape(reader.outputs[0])
    return len(shape) == len(whole) and sum(size == 1 < other for size, other in zip(shape, whole, strict=True)) >= 2
