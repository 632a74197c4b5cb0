"""What an ONNX file says about itself, read once so that its weights need not stay in memory."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import onnx
from google.protobuf.message import DecodeError

from onepixel_fast.core.errors import InputError

# "logits": nothing after its last layer could normalise.
Ending = Literal["softmax", "sigmoid", "logits", "unclear"]

_PROBABILITIES: dict[str, Ending] = {
    "Softmax": "softmax",
    "QLinearSoftmax": "softmax",
    "Sigmoid": "sigmoid",
    "QLinearSigmoid": "sigmoid",
}
_MOVES = {
    *("Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose", "Gather", "Slice", "Dropout"),
    *("Cast", "QuantizeLinear", "DequantizeLinear", "ZipMap"),
}
_LAYERS = {"Gemm", "MatMul", "Conv", "QGemm", "QLinearMatMul", "QLinearConv", "MatMulInteger", "ConvInteger"}
_NEVER_NORMALISE = {
    *("Constant", "Shape", "Concat", "Add", "QLinearAdd", "Sum", "Sub", "Neg", "Mul", "Relu", "BatchNormalization"),
    *("GlobalAveragePool", "AveragePool", "GlobalMaxPool", "MaxPool", "ReduceMean", "ReduceSum", "ReduceMax"),
}
_BATCH_WIDE_SCALES = {"DynamicQuantizeLinear", "DynamicQuantizeMatMul", "DynamicQuantizeLSTM"}


@dataclass(frozen=True)
class GraphFile:
    path: Path
    side_files: tuple[Path, ...]
    sha256: str  # of the graph and then its side files, as they were when loaded
    opset: int
    endings: dict[str, Ending]  # by output
    first_reshape: dict[str, tuple[int, ...]]  # by input: the constant shape that it is given straight away
    quantises_over_batch: bool
    class_names: tuple[str, ...] | None  # scikit-learn's, unless they are just 0, 1, 2 and so on


def read_graph_file(path: Path) -> GraphFile:
    try:
        model = onnx.load(path, format="protobuf", load_external_data=False)
    except OSError as error:
        raise InputError(f"Cannot read the model {path}: {error.strerror}.") from error
    except DecodeError:
        model = onnx.ModelProto()
    graph = model.graph
    if not graph.output:
        raise InputError(
            f"{path} is damaged or is not an ONNX model. Export the model to ONNX again; if the file came from Git, "
            "fetch it with `git lfs pull`."
        )
    locations = {entry.value for tensor in _tensors(graph) for entry in tensor.external_data if entry.key == "location"}
    side_files = tuple(path.parent / location for location in sorted(locations))
    for side_file in side_files:
        if ".." in side_file.parts[len(path.parent.parts) :] or not side_file.is_relative_to(path.parent):
            raise InputError(f"{path.name} looks for its weights outside its own folder. Export it again.")
        if not side_file.is_file():
            raise InputError(f"{path.name} keeps its weights in {side_file}, which is missing. Copy that file too.")
    producers = {name: node for node in graph.node for name in node.output}
    return GraphFile(
        path=path,
        side_files=side_files,
        sha256=_sha256(path, *side_files),
        opset=max((entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx")), default=0),
        endings={output.name: _ending(output.name, producers) for output in graph.output},
        first_reshape=_first_reshapes(graph),
        quantises_over_batch=any(node.op_type in _BATCH_WIDE_SCALES for node in graph.node),
        class_names=_class_names(graph),
    )


def _sha256(*paths: Path) -> str:
    digest = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    return digest.hexdigest()


def _tensors(graph: onnx.GraphProto) -> Iterator[onnx.TensorProto]:
    yield from graph.initializer
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("t"):
                yield attribute.t
            if attribute.HasField("g"):
                yield from _tensors(attribute.g)


def _ending(output: str, producers: dict[str, onnx.NodeProto]) -> Ending:
    pending, seen, only_moved = [output], {output}, True
    while pending:
        node = producers.get(pending.pop())
        if node is None or node.op_type in _LAYERS or node.op_type == "LogSoftmax":
            continue
        if node.op_type in _PROBABILITIES and only_moved:
            return _PROBABILITIES[node.op_type]
        if node.op_type in _MOVES or (node.op_type == "Div" and _is_constant(node.input[1], producers)):
            sources = set(node.input[:1])
        elif node.op_type in _NEVER_NORMALISE:
            sources = set(node.input)
        else:
            return "unclear"
        only_moved &= node.op_type in _MOVES
        pending += sources - seen
        seen |= sources
    return "logits"


def _class_names(graph: onnx.GraphProto) -> tuple[str, ...] | None:
    """The last list in the graph is the whole model's; earlier ones belong to the parts of an ensemble."""
    lists = [item for node in graph.node for item in node.attribute if item.name.startswith("classlabels_")]
    labels = [*lists[-1].ints, *(text.decode(errors="replace") for text in lists[-1].strings)] if lists else []
    if any(node.op_type == "ZipMap" for node in graph.node):
        labels.sort()  # as its dictionaries are read
    return None if labels == list(range(len(labels))) else tuple(map(str, labels))


def _is_constant(name: str, producers: dict[str, onnx.NodeProto]) -> bool:
    return name not in producers or producers[name].op_type == "Constant"


def _first_reshapes(graph: onnx.GraphProto) -> dict[str, tuple[int, ...]]:
    constants = {tensor.name: tensor for tensor in graph.initializer}
    constants |= {
        node.output[0]: attribute.t
        for node in graph.node
        for attribute in node.attribute
        if node.op_type == "Constant" and attribute.name == "value"
    }
    inputs = {value.name for value in graph.input} - constants.keys()
    reshapes = (node.input for node in graph.node if node.op_type == "Reshape" and len(node.input) == 2)
    return {
        data: tuple(onnx.numpy_helper.to_array(constants[shape]).ravel().tolist())
        for data, shape in reshapes
        if data in inputs and shape in constants and not constants[shape].external_data
    }
