"""Convolutions. They are linear, so only the change in their input is multiplied, in its cheapest form."""

from typing import Any

import numpy as np
import onnx_ir as ir
from numpy.typing import NDArray

from onepixel_fast.evaluate.base import Declined
from onepixel_fast.evaluate.cone.geometry import Window
from onepixel_fast.evaluate.cone.patch import Patch, Rows
from onepixel_fast.evaluate.cone.products import emit_rounded_product, precisions, rounded_product_cost
from onepixel_fast.evaluate.cone.rules.convolution import blockwise, crosswise, gathering, scattering, winograd
from onepixel_fast.evaluate.cone.rules.convolution.form import Convolution
from onepixel_fast.evaluate.cone.rules.elementwise import along_last_axis
from onepixel_fast.evaluate.cone.rules.windows import sliding_window
from onepixel_fast.evaluate.graph.nodes import attribute, constant

FORMS = (gathering.forms, scattering.forms, crosswise.forms, winograd.forms, blockwise.forms)


def conv(node: ir.Node, x: Patch) -> Patch:
    weights, groups = constant(node, 1), attribute(node, "group", 1)
    window = sliding_window(node, x, weights.shape[2:])
    weights = weights.transpose(2, 3, 1, 0)
    if groups == 1 and all(map(np.array_equal, window, Window.identity(x.region.height, x.region.width), strict=True)):
        return per_position(node, x, weights[0, 0], constant(node, 2))
    y = Patch(x.trace, node.outputs[0], x.axes, x.trace.spread(x.region, window))
    convolution = Convolution(
        x, y, window, weights, groups, attribute(node, "strides", (1, 1)), attribute(node, "dilations", (1, 1))
    )
    form = min((form for forms in FORMS for form in forms(convolution)), key=lambda form: form.cost)
    x.trace.spend(form.cost, form.widest)
    form.write()
    return y


def channel_matmul[AnyRows: Rows](node: ir.Node, x: AnyRows) -> AnyRows:
    weights = constant(node, 1)
    if not along_last_axis(x) or weights.ndim != 2:
        raise Declined("it mixes positions")
    return per_position(node, x, weights, None)


def per_position[AnyRows: Rows](node: ir.Node, x: AnyRows, weights: NDArray[Any], bias: NDArray[Any] | None) -> AnyRows:
    trace, (depth, width) = x.trace, weights.shape
    in_float = trace.costs.multiply(x.count, depth, width)
    in_bytes, around = rounded_product_cost(trace, x.count, depth, width)
    if precisions(trace)[-1] and in_bytes + around < in_float:
        trace.spend(in_bytes, x.count * width)
        return x.like(node.outputs[0], delta=emit_rounded_product(trace, x.emit_delta(), weights))
    trace.spend(in_float, x.count * width)
    return x.like(node.outputs[0], new=trace.op("Gemm", x.emit_new(), weights, bias))
