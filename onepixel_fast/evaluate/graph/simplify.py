"""Turning a user's graph into a plain one: constants folded, a recent opset, static shapes."""

import contextlib
import gc
from pathlib import Path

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
from onepixel_fast.classifiers.onnx_classifier import OnnxClassifier
from onepixel_fast.classifiers.runtime import open_session
from onepixel_fast.evaluate.graph.nodes import values_per_batch
from onepixel_fast.evaluate.graph.passes import (
    flatten_whole_map_convolutions,
    strip_normalisation,
    widen_half_precision,
)

OPSET = 18  # the oldest that the cone writes
IR_VERSION = 8  # the oldest that goes with that opset
INLINE_BYTES = 1024  # larger tensors stay in a side file, so that no step copies the weights in memory


def simplify(classifier: OnnxClassifier, encoding: Encoding, folder: Path) -> tuple[ir.Model, bool]:
    """The simplified graph, whose weights lie in `folder`, and whether a final softmax or sigmoid was removed."""
    static, folded = folder / "static.onnx", folder / "folded.onnx"
    _save_static(classifier, encoding, static)
    gc.collect()  # a graph is full of cycles, and this one held all the weights
    _upgrade(static)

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
    _infer_shapes(model)
    lone_output = values_per_batch(model.graph.outputs[0]) == (classifier.fixed_batch or 1)
    stripped = strip_normalisation(model.graph, _normalisers(classifier, lone_output))
    flatten_whole_map_convolutions(model.graph)
    RemoveUnusedNodesPass()(model)
    return model, stripped


def save(model: ir.Model, path: Path) -> None:
    ir.save(model, path, external_data=f"{path.stem}.data", size_threshold_bytes=INLINE_BYTES)


def forget_shapes(model: ir.Model) -> None:
    """Leave shapes for the runtime to infer, from inputs and constants."""
    for node in model.graph.all_nodes():
        for value in node.outputs:
            value.shape = None
            if not value.is_graph_output():
                value.type = None


def _load(path: Path) -> ir.Model:
    """A Hugging Face cache links a graph and its side files into another folder, where they must stay together."""
    model, folder = ir.load(path, format="protobuf"), path.resolve().parent
    for value in model.graph.initializers.values():
        if path.is_symlink() and isinstance(old := value.const_value, ir.ExternalTensor):
            location = Path(old.path).resolve().relative_to(folder)
            value.const_value = ir.ExternalTensor(
                location, old.offset, old.length, old.dtype, shape=old.shape, name=old.name or "", base_dir=folder
            )
    return model


def _save_static(classifier: OnnxClassifier, encoding: Encoding, path: Path) -> None:
    model = _load(classifier.path)
    model.ir_version = max(model.ir_version, IR_VERSION)
    InlinePass()(model)
    RemoveInitializersFromInputsPass()(model)
    LiftConstantsToInitializersPass(size_limit=0)(model)
    graph = model.graph
    graph.outputs[:] = [value for value in graph.outputs if value.name == classifier.output_name]
    RemoveUnusedNodesPass()(model)
    forget_shapes(model)
    graph.inputs[0].shape = ir.Shape([classifier.fixed_batch or 1, *encoding.shape])
    if classifier.device == "cpu":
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
