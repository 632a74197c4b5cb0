"""What the first and last nodes of a graph show about its input and its outputs."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any, Literal

import onnx_ir as ir
from numpy.typing import NDArray

from onepixel_fast.classifiers.encoding import Quantisation

# "logits": nothing after its last layer could normalise. "pairs": an SVM's decision for each pair of classes.
Ending = Literal["softmax", "sigmoid", "logits", "labels", "pairs", "unclear"]
ClassKey = int | str

_ENDINGS: dict[str, Ending] = {
    "Softmax": "softmax",
    "QLinearSoftmax": "softmax",
    "Sigmoid": "sigmoid",
    "QLinearSigmoid": "sigmoid",
    "ArgMax": "labels",
}
_RESHAPES = {"Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze"}
_MOVES = _RESHAPES | {"Transpose", "Gather", "Slice", "Dropout", "Cast", "QuantizeLinear", "DequantizeLinear", "ZipMap"}
_KEEPS_ORDER = _RESHAPES | {"Softmax", "LogSoftmax", "Sigmoid", "ZipMap"}
_LAYERS = {"Gemm", "MatMul", "Conv", "QGemm", "QLinearMatMul", "QLinearConv", "MatMulInteger", "ConvInteger"}
_NEVER_NORMALISE = {
    *("Constant", "Shape", "Concat", "Add", "QLinearAdd", "Sum", "Sub", "Neg", "Mul", "Relu", "BatchNormalization"),
    *("GlobalAveragePool", "AveragePool", "GlobalMaxPool", "MaxPool", "ReduceMean", "ReduceSum", "ReduceMax"),
}
# The position of the output's scale among the operator's inputs. Its zero point comes next.
_OUTPUT_SCALES = {"QuantizeLinear": 1, "QGemm": 7}
_OUTPUT_SCALES |= dict.fromkeys(("QLinearSoftmax", "QLinearSigmoid", "QLinearGlobalAveragePool"), 3)
_OUTPUT_SCALES |= dict.fromkeys(("QLinearConv", "QLinearMatMul", "QLinearAdd", "QLinearMul"), 6)


@dataclass(frozen=True)
class OutputFacts:
    ending: Ending
    quantisation: Quantisation | None
    classes: tuple[ClassKey, ...] | None  # as the graph lists them, in its order
    ranks_as: str | None  # the earliest value whose entries are in the same order as this output's
    first_maximum_of: str | None  # for a label: the `ranks_as` of the scores whose plain argmax it is
    first_number: int  # for a label: what is added to that argmax


def output_facts(value: ir.Value) -> OutputFacts:
    chooser, first_number, table = _producer(value, _RESHAPES | {"Cast"}), 0, None
    if chooser and chooser.op_type in ("Gather", "ArrayFeatureExtractor"):
        table = constant(chooser.inputs[0])
        chooser = None if table is None else _producer(chooser.inputs[1], _RESHAPES | {"Cast"})
    elif chooser and chooser.op_type == "Add":
        for index, added in (chooser.inputs, chooser.inputs[::-1]):
            if (number := constant(added)) is not None and number.size == 1 and number.dtype.kind == "i":
                chooser, first_number = _producer(index, _RESHAPES | {"Cast"}), number.item()
    is_argmax = chooser is not None and chooser.op_type == "ArgMax"
    source = (
        chooser.inputs[0] if chooser and is_argmax and not chooser.attributes.get_int("select_last_index") else None
    )
    last = _producer(value, _RESHAPES | {"Transpose"})
    return OutputFacts(
        ending="labels" if is_argmax and table is None else _ending(value),
        quantisation=_quantisation(last, _OUTPUT_SCALES[last.op_type])
        if last and last.op_type in _OUTPUT_SCALES
        else None,
        classes=tuple(map(class_key, table.ravel().tolist())) if table is not None and is_argmax else _listed(value),
        ranks_as=_origin(value, _KEEPS_ORDER).name,
        first_maximum_of=None if source is None else _origin(source, _KEEPS_ORDER).name,
        first_number=first_number,
    )


def input_quantisation(value: ir.Value) -> Quantisation | None:
    for node, position in value.uses():
        if position == 0 and node.op_type in _RESHAPES | {"Transpose"}:
            return input_quantisation(node.outputs[0])
        if position == 0 and node.op_type.startswith(("DequantizeLinear", "QLinear", "QGemm")):
            return _quantisation(node, 1)
    return None


def first_reshape(value: ir.Value) -> tuple[int, ...]:
    reshapes = (node for node in value.consumers() if node.op_type == "Reshape" and len(node.inputs) == 2)
    shapes = (constant(node.inputs[1]) for node in reshapes)
    return next((tuple(shape.ravel().tolist()) for shape in shapes if shape is not None), ())


def constant(value: ir.Value | None) -> NDArray[Any] | None:
    """Side files are not read."""
    tensor = None if value is None else ir.convenience.get_const_tensor(value)
    return None if tensor is None or isinstance(tensor, ir.ExternalTensor) else tensor.numpy()


def class_key(value: Any) -> ClassKey:
    return (
        value.decode(errors="replace") if isinstance(value, bytes) else value if isinstance(value, str) else int(value)
    )


def _origin(value: ir.Value, through: Collection[str]) -> ir.Value:
    while (node := value.producer()) and node.op_type in through and node.inputs and node.inputs[0] is not None:
        value = node.inputs[0]
    return value


def _producer(value: ir.Value | None, through: Collection[str]) -> ir.Node | None:
    return None if value is None else _origin(value, through).producer()


def _quantisation(node: ir.Node, position: int) -> Quantisation | None:
    scale, zero = (*node.inputs[position : position + 2], None, None)[:2]
    step, level = constant(scale), constant(zero)
    if step is None or step.size != 1 or (zero is not None and (level is None or level.size != 1)):
        return None
    return Quantisation(float(step.item()), 0 if level is None else int(level.item()))


def _ancestors(value: ir.Value) -> Iterator[ir.Node]:
    """Nearest first."""
    nodes = [node] if (node := value.producer()) else []
    seen = set(nodes)
    for node in nodes:
        yield node
        nodes += (fresh := [earlier for earlier in node.predecessors() if earlier not in seen])
        seen.update(fresh)


def _listed(value: ir.Value) -> tuple[ClassKey, ...] | None:
    """The nearest list is the whole model's; earlier ones belong to the parts of an ensemble."""
    attributes = (item for node in _ancestors(value) for item in node.attributes.values())
    lists = (item.value for item in attributes if item.name.startswith("classlabels_") and item.value)
    return tuple(map(class_key, next(lists, ()))) or None


def _ending(output: ir.Value) -> Ending:
    pending, seen, only_moved = [output], {output}, True
    while pending:
        node = pending.pop().producer()
        if node is None or node.op_type in _LAYERS or node.op_type == "LogSoftmax":
            continue
        if node.op_type in _ENDINGS and only_moved:
            return _ENDINGS[node.op_type]
        if node.op_type == "SVMClassifier" and only_moved and not node.attributes.get_floats("prob_a"):
            return "pairs" if len(node.attributes.get_ints("vectors_per_class", ())) > 2 else "unclear"
        if node.op_type in _MOVES or (node.op_type == "Div" and _is_fixed(node.inputs[1])):
            sources = node.inputs[:1]
        elif node.op_type in _NEVER_NORMALISE:
            sources = node.inputs
        else:
            return "unclear"
        only_moved &= node.op_type in _MOVES
        pending += (fresh := [source for source in sources if source is not None and source not in seen])
        seen.update(fresh)
    return "logits"


def _is_fixed(value: ir.Value | None) -> bool:
    node = _producer(value, ())
    return node is None or node.op_type == "Constant"
