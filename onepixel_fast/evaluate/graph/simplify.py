"""Turning a user's graph into a plain one: constants folded, a recent opset, static shapes."""

import atexit
import contextlib
import gc
import shutil
import tempfile
from collections.abc import Iterator
from functools import cache
from itertools import chain
from pathlib import Path

import numpy as np
import onnx
import onnx_ir as ir
import onnxruntime as ort
from onnx_ir.passes.common import (
    InlinePass,
    LiftConstantsToInitializersPass,
    RemoveInitializersFromInputsPass,
    RemoveUnusedNodesPass,
    ShapeInferencePass,
)

from onepixel_fast.classifiers.encoding import Encoding
from onepixel_fast.classifiers.graph_file import load_graph, read_graph_file
from onepixel_fast.classifiers.onnx_classifier import OnnxClassifier
from onepixel_fast.classifiers.runtime import open_session
from onepixel_fast.core.errors import InputError
from onepixel_fast.evaluate.base import Declined
from onepixel_fast.evaluate.graph.dequantise import dequantised
from onepixel_fast.evaluate.graph.nodes import values_per_batch
from onepixel_fast.evaluate.graph.passes import (
    flatten_whole_map_convolutions,
    reshape_in_place_of_gathers,
    strip_normalisation,
    widen_half_precision,
)

OPSET = 18  # the oldest that the cone writes
IR_VERSION = 8  # the oldest that goes with that opset
INLINE_BYTES = 1024  # larger tensors stay in a side file, so that no step copies the weights in memory


def simplify(classifier: OnnxClassifier, encoding: Encoding, in_float: bool) -> tuple[ir.Model, bool]:
    """The simplified graph, and whether a final softmax or sigmoid was removed.

    `in_float` asks for a graph that computes in float32, even if its scores then differ.
    """
    with scratch_folder() as folder:
        model = _folded(classifier, encoding, folder, in_float)
    _infer_shapes(model)
    lone_output = values_per_batch(model.graph.outputs[0]) == (classifier.fixed_batch or 1)
    stripped = strip_normalisation(model.graph, _normalisers(classifier, lone_output))
    flatten_whole_map_convolutions(model.graph)
    reshape_in_place_of_gathers(model.graph)
    RemoveUnusedNodesPass()(model)
    return model, stripped


@contextlib.contextmanager
def scratch_folder() -> Iterator[Path]:
    """Its files may stay mapped after it has gone. Windows refuses that, so there it goes when the program ends."""
    folder = Path(tempfile.mkdtemp(prefix="onepixel-"))
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        if folder.exists():
            atexit.register(shutil.rmtree, folder, ignore_errors=True)


def _folded(classifier: OnnxClassifier, encoding: Encoding, folder: Path, in_float: bool) -> ir.Model:
    static, folded = folder / "static.onnx", folder / "folded.onnx"
    with unchanged_files(classifier):
        _save_static(classifier, encoding, static)
    gc.collect()  # a graph is full of cycles, and this one held all the weights
    _upgrade(static)
    if in_float:
        save(dequantised(ir.load(static)), static := folder / "float.onnx")

    def save_folded(options: ort.SessionOptions) -> None:
        # The basic level uses standard operators only; it also folds batch norms and pads into convolutions.
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath = str(folded)
        options.add_session_config_entry("session.optimized_model_external_initializers_file_name", "folded.data")
        options.add_session_config_entry(
            "session.optimized_model_external_initializers_min_size_in_bytes", str(INLINE_BYTES)
        )
        options.add_session_config_entry("session.disable_prepacking", "1")
        # This fusion flattens a channels-last map, and the cone would lose its positions.
        options.add_session_config_entry("optimization.disable_specified_optimizers", "MatMulAddFusion")

    open_session(static, "cpu", threads=1, configure=save_folded)
    model = ir.load(folded)
    # One mapping for all the weights outlives the folder, and holds one file open where onnx-ir would hold hundreds.
    mapped = cache(lambda: np.asarray(np.memmap(folder / "folded.data", mode="r")))
    for value in chain.from_iterable(graph.initializers.values() for graph in model.graphs()):
        if isinstance(old := value.const_value, ir.ExternalTensor):
            raw = mapped()[old.offset or 0 :][: old.nbytes]
            value.const_value = (
                ir.Tensor(raw.view(old.dtype.numpy()).reshape(old.shape.numpy()), old.dtype, name=old.name)
                if old.dtype.bitwidth >= 8
                else ir.PackedTensor(raw, old.dtype, shape=old.shape, name=old.name)
            )
    return model


def save(model: ir.Model, path: Path) -> None:
    ir.save(model, path, external_data=f"{path.stem}.data", size_threshold_bytes=INLINE_BYTES)


def forget_shapes(model: ir.Model) -> None:
    """Leave shapes for the runtime to infer, from inputs and constants."""
    for node in model.graph.all_nodes():
        for value in node.outputs:
            value.shape = None
            if not value.is_graph_output():
                value.type = None


@contextlib.contextmanager
def unchanged_files(classifier: OnnxClassifier) -> Iterator[None]:
    """Declines what was read inside, or failed to be, if the files are no longer those that were loaded."""
    try:
        yield
    finally:
        try:
            same = read_graph_file(classifier.path).sha256 == classifier.sha256()
        except InputError:
            same = False
        if not same:
            raise Declined("the model's file has changed, or gone, since it was loaded")


def _save_static(classifier: OnnxClassifier, encoding: Encoding, path: Path) -> None:
    model = load_graph(classifier.path)
    model.ir_version = max(model.ir_version, IR_VERSION)
    InlinePass()(model)
    RemoveInitializersFromInputsPass()(model)
    LiftConstantsToInitializersPass(size_limit=0)(model)
    graph = model.graph
    for node in graph:
        if node.op_type == "ZipMap":  # its input is the same scores, in the same order
            node.op_type, node.domain = "Identity", ""
            node.attributes.clear()
    graph.outputs[:] = [value for value in graph.outputs if value.name == classifier.output_name]
    RemoveUnusedNodesPass()(model)
    forget_shapes(model)
    graph.inputs[0].shape = ir.Shape([classifier.fixed_batch or 1, *encoding.shape])
    widen_half_precision(graph)
    save(model, path)


def _normalisers(classifier: OnnxClassifier, lone_output: bool) -> tuple[str, ...]:
    """The last operators whose input, read as logits, gives the classifier's own scores."""
    if classifier.score_kind == "logits":
        return ()
    if classifier.score_kind != "probabilities":
        return ("Sigmoid",)
    return ("Sigmoid",) if lone_output else ("Softmax",)


def _infer_shapes(model: ir.Model) -> None:
    """Before opset 22, onnx counts a pool's last window even if it starts in the padding. The runtime never does."""
    opset = model.opset_imports.get("", 0)
    if opset >= OPSET:
        forget_shapes(model)
        model.opset_imports[""] = max(opset, 22)
        ShapeInferencePass(check_type=False, strict_mode=False)(model)
        model.opset_imports[""] = opset


def _upgrade(path: Path) -> None:
    proto = onnx.load(path, load_external_data=False)
    if any(opset.domain in ("", "ai.onnx") and opset.version < OPSET for opset in proto.opset_import):
        # A graph that the converter refuses keeps its opset: it gets no cone, but may still get a free batch.
        with contextlib.suppress(
            RuntimeError, onnx.version_converter.ConvertError, onnx.shape_inference.InferenceError
        ):
            path.write_bytes(onnx.version_converter.convert_version(proto, OPSET).SerializeToString())
