"""The sliding window of a convolution or a pool."""

from collections.abc import Sequence

import numpy as np
import onnx_ir as ir

from onepixel_fast.evaluate.base import Declined
from onepixel_fast.evaluate.cone.geometry import Table, Window
from onepixel_fast.evaluate.cone.patch import Patch
from onepixel_fast.evaluate.graph.nodes import attribute, static_shape


def sliding_window(node: ir.Node, x: Patch, kernel: Sequence[int], *, with_padding: bool = False) -> Window:
    """What each output reads. Taps on the padding are -1, unless `with_padding` counts it as part of the map."""
    if len(x.shape) != 4 or x.axes != (2, 3):
        raise Declined("it does not slide over the image's rows and columns")
    return Window(*(_axis_table(node, x.shape[2 + axis], kernel[axis], axis, with_padding) for axis in (0, 1)))


def _axis_table(node: ir.Node, size: int, kernel: int, axis: int, with_padding: bool) -> Table:
    outputs = static_shape(node.outputs[0])[2 + axis]  # this has settled ceil_mode
    stride, dilation = (attribute(node, name, (1, 1))[axis] for name in ("strides", "dilations"))
    taps = np.arange(outputs)[:, None] * stride + np.arange(kernel) * dilation
    auto_pad = attribute(node, "auto_pad", "NOTSET")
    if auto_pad.startswith("SAME"):
        total = int(taps[-1, -1]) + 1 - size
        # A stride above the kernel makes that negative. The runtime then crops: a convolution by one less than a pool.
        total += total < 0 and node.op_type == "Conv"
        before = int((total + (auto_pad == "SAME_LOWER")) / 2)
        after = total - before
    else:
        before, after = attribute(node, "pads", (0,) * 4)[axis::2]
    if with_padding:
        return np.where(taps < before + size + after, taps, -1)
    return np.where((taps >= before) & (taps < before + size), taps - before, -1)
