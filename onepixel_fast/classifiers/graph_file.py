"""What an ONNX file says about itself, read once so that its weights need not stay in memory."""

import gc
import hashlib
import shutil
import tempfile
import weakref
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import onnx
import onnx_ir as ir
from google.protobuf.message import DecodeError

from onepixel_fast.classifiers.encoding import Quantisation
from onepixel_fast.classifiers.graph_ends import OutputFacts, constant, first_reshape, input_quantisation, output_facts
from onepixel_fast.core.errors import InputError

_BATCH_WIDE_SCALES = {"DynamicQuantizeLinear", "DynamicQuantizeMatMul", "DynamicQuantizeLSTM"}
_WORTH_COLLECTING = 2**24  # bytes


@dataclass(frozen=True)
class GraphFile:
    path: Path
    side_files: tuple[Path, ...]
    sha256: str  # of the graph and then its side files, as they were when read
    opset: int
    outputs: dict[str, OutputFacts]
    first_reshape: dict[str, tuple[int, ...]]  # by input: the constant shape that it is given straight away
    quantised_inputs: dict[str, Quantisation | None]
    quantises_over_batch: bool
    draws_random_numbers: bool

    def copied_to(self, folder: Path) -> GraphFile:
        for file in (self.path, *self.side_files):
            copy = folder / file.relative_to(self.path.parent)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)
        return read_graph_file(folder / self.path.name)


class Folder:
    """A temporary folder, removed when the last classifier that reads it has gone, or at exit."""

    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="onepixel-"))
        weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)


def load_graph(path: Path) -> ir.Model:
    """onnx-ir has no type for dictionaries, so ZipMap's output is typed as the scores that it holds."""
    proto = onnx.load(path, format="protobuf", load_external_data=False)
    for value in (*proto.graph.output, *proto.graph.value_info):
        if value.type.sequence_type.elem_type.HasField("map_type"):
            value.type.tensor_type.elem_type = onnx.TensorProto.FLOAT
    model = ir.from_proto(proto)
    ir.external_data.set_base_dir(model.graph, path.parent)
    return model


def read_graph_file(path: Path) -> GraphFile:
    file = _read(path)
    if path.stat().st_size > _WORTH_COLLECTING:
        gc.collect()  # a graph is full of cycles, and this one held all the weights
    return file


def _read(path: Path) -> GraphFile:
    damaged = (
        f"{path} is damaged or is not an ONNX model. Export the model to ONNX again; if the file came from Git, "
        "fetch it with `git lfs pull`."
    )
    try:
        model = load_graph(path)
    except OSError as error:
        raise InputError(f"Cannot read the model {path}: {error.strerror}.") from error
    except (DecodeError, ir.serde.SerdeError) as error:
        raise InputError(damaged) from error
    graph = model.graph
    if not graph.outputs:
        raise InputError(damaged)
    nodes = [*graph.all_nodes(), *(node for function in model.functions.values() for node in function.all_nodes())]
    locations = {str(tensor.location) for tensor in _tensors(model, nodes) if isinstance(tensor, ir.ExternalTensor)}
    side_files = tuple(path.parent / location for location in sorted(locations))
    for side_file in side_files:
        if ".." in side_file.parts[len(path.parent.parts) :] or not side_file.is_relative_to(path.parent):
            raise InputError(f"{path.name} looks for its weights outside its own folder. Export it again.")
        if not side_file.is_file():
            raise InputError(f"{path.name} keeps its weights in {side_file}, which is missing. Copy that file too.")
    inputs = {str(value.name): value for value in graph.inputs if not value.is_initializer()}
    return GraphFile(
        path=path,
        side_files=side_files,
        sha256=_sha256(path, *side_files),
        opset=max(model.opset_imports.get(domain, 0) for domain in ("", "ai.onnx")),
        outputs={str(value.name): output_facts(value) for value in graph.outputs},
        first_reshape={name: first_reshape(value) for name, value in inputs.items()},
        quantised_inputs={name: input_quantisation(value) for name, value in inputs.items()},
        quantises_over_batch=any(node.op_type in _BATCH_WIDE_SCALES for node in nodes),
        draws_random_numbers=any(map(_is_random, nodes)),
    )


def _sha256(*paths: Path) -> str:
    digest = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    return digest.hexdigest()


def _tensors(model: ir.Model, nodes: list[ir.Node]) -> Iterator[ir.TensorProtocol | None]:
    yield from (value.const_value for graph in model.graphs() for value in graph.initializers.values())
    yield from (
        item.value for node in nodes for item in node.attributes.values() if item.type == ir.AttributeType.TENSOR
    )


def _is_random(node: ir.Node) -> bool:
    if node.op_type == "Dropout":
        if len(node.inputs) < 3 or node.inputs[2] is None:
            return False
        training = constant(node.inputs[2])
        return training is None or bool(training.any())
    is_contributed_dropout = node.domain == "com.microsoft" and "Dropout" in node.op_type
    return node.op_type.startswith(("Random", "Bernoulli", "Multinomial")) or is_contributed_dropout
