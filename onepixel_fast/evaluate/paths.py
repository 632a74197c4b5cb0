"""Opening the ways to score a model's candidates: as it is, simplified, or through the cone."""

import contextlib
import copy
import dataclasses
from collections.abc import Iterable
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import onnx_ir as ir
import onnxruntime as ort
from numpy.typing import NDArray

from onepixel_fast.classifiers.onnx_classifier import OnnxClassifier
from onepixel_fast.classifiers.runtime import open_session, stranded_operators
from onepixel_fast.classifiers.scores import ScoreKind, decode
from onepixel_fast.core.edits import ImageShape, Scores
from onepixel_fast.evaluate.base import Declined, attempt
from onepixel_fast.evaluate.cone.costs import COSTS
from onepixel_fast.evaluate.cone.evaluator import ConePath
from onepixel_fast.evaluate.cone.levels import levels
from onepixel_fast.evaluate.cone.pool import CleanRun, clean_graph
from onepixel_fast.evaluate.cone.products import multiplies_bytes_well
from onepixel_fast.evaluate.cone.rewrite import Rewrite, rewrite
from onepixel_fast.evaluate.dense import DensePath
from onepixel_fast.evaluate.graph.dequantise import is_quantised
from onepixel_fast.evaluate.graph.for_cuda import reword_for_cuda
from onepixel_fast.evaluate.graph.nodes import static_shape, values_per_batch
from onepixel_fast.evaluate.graph.passes import free_batch
from onepixel_fast.evaluate.graph.simplify import forget_shapes, save, scratch_folder, simplify, unchanged_files
from onepixel_fast.evaluate.lanes import Pace
from onepixel_fast.evaluate.pace import choose_pace

_FEW = 3


def through_original(classifier: OnnxClassifier, shape: ImageShape, exact: bool, pace: Pace | None) -> DensePath:
    """The user's own file, in a session that several threads run at once."""
    with unchanged_files(classifier):
        session = _open(classifier, classifier.path, exact)
    fixed = classifier.fixed_batch

    def run(batch: NDArray[Any]) -> Scores:
        padded = _padded(batch, fixed)
        raw = session.run([classifier.output_name], {classifier.input_name: padded})[0]
        return decode(classifier.rows(raw, len(padded))[: len(batch)], len(batch), classifier.score_kind)

    if pace is None or fixed:
        pace = Pace(classifier.threads, classifier.batch_size(shape))
    return DensePath(run, shape, classifier.encoding(shape), pace)


def _padded(batch: NDArray[Any], size: int | None) -> NDArray[Any]:
    return np.resize(batch, (size, *batch.shape[1:])) if size and size != len(batch) else batch


class Simplified:
    """The model simplified and freed of its batch size."""

    def __init__(self, classifier: OnnxClassifier, shape: ImageShape, exact: bool, in_float: bool = False) -> None:
        self._classifier, self._shape, self._exact = classifier, shape, exact
        self.device, encoding = classifier.device, classifier.encoding(shape)
        self._model, stripped = simplify(classifier, encoding, in_float)
        self._costs = dataclasses.replace(COSTS[classifier.device], byte_product=None)
        self.may_round = not exact and bool(COSTS[self.device].byte_product) and multiplies_bytes_well()
        if self._costs.fixed_blocks:
            reword_for_cuda(self._model)
        self.stranded: set[str] = set()  # operators that a GPU's sessions have left to the CPU
        graph = self._model.graph
        self._kind: ScoreKind = "logits" if stripped else classifier.score_kind
        dtype = (graph.inputs[0].dtype or ir.DataType.FLOAT).numpy()
        self._encoding = dataclasses.replace(encoding, table=encoding.table.astype(dtype))
        self.quantised = is_quantised(graph)
        self._batch = static_shape(graph.inputs[0])[0]
        self.cost = max(sum(map(self._costs.dense, graph)) / self._batch, 1)  # estimated nanoseconds of a plain pass
        free_batch(graph, self._batch)

    def in_full_precision(self) -> Simplified:
        """The same graph, for sessions that never multiply in TF32."""
        if self._exact or self.device == "cpu":
            return self
        twin = copy.copy(self)
        twin._exact = True
        return twin

    @cached_property
    def painting(self) -> Rewrite | None:
        """For a GPU, a cone that ends at once. It paints on the device, so no image crosses."""
        with contextlib.suppress(Declined):
            return attempt(lambda: self.rewrite(1, end=0)) if self._costs.fixed_blocks else None
        return None

    def rewrite(self, pixels: int, end: int | None = None, few: bool = False, rounded: bool = False) -> Rewrite:
        """`few` plans for runs of only a few candidates, such as the best of a screened round."""
        costs = COSTS[self.device] if rounded else self._costs
        costs = dataclasses.replace(costs, candidates=_FEW) if few else costs
        return rewrite(self._model, self._shape, self._encoding, pixels, costs, end=end)

    def screens(self) -> list[Rewrite]:
        """One for each level, narrowest first."""
        model, costs = self._model, COSTS[self.device] if self.may_round else self._costs
        return [rewrite(model, self._shape, self._encoding, 1, costs, level=each) for each in levels(model.graph)]

    def clean(self, rewrites: Iterable[Rewrite]) -> CleanRun:
        """One that serves all of these."""
        graph, shelves = clean_graph(self._model, self._encoding, chain(*(each.stored for each in rewrites)))
        return CleanRun(self._session(graph), shelves, self._shape, self._encoding, self._kind, self.device)

    def cone(self, rewritten: Rewrite, pixels: int, clean: CleanRun | None = None) -> ConePath:
        pace = choose_pace(self._classifier, rewritten.widest, rewritten.cone.graph, rewritten.cost, rewritten.screens)
        return ConePath(
            clean or self.clean([rewritten]),
            self._session(rewritten.cone, pace.cached),
            rewritten.program,
            rewritten.indices,
            rewritten.one_image,
            pixels,
            pace,
            rewritten.rounds,
            pair_weight=None if rewritten.pair_values is None else rewritten.pair_values / rewritten.widest,
            most_pixels=int(pixels * self.cost / rewritten.cost),
        )

    def painter(self, clean: CleanRun | None = None) -> ConePath:
        if self.painting is None:
            raise Declined("the image cannot be painted in the graph")
        return dataclasses.replace(self.cone(self.painting, 1, clean), sparse=False)

    def exact_cone(self, rewritten: Rewrite, pixels: int, clean: CleanRun | None = None) -> ConePath:
        """With a painter, where there is one, for candidates whose blocks would cost more than whole maps."""
        if self.painting is None:
            return self.cone(rewritten, pixels, clean)
        cone = self.cone(rewritten, pixels, clean or self.clean([rewritten, self.painting]))
        return dataclasses.replace(cone, painter=self.painter(cone.clean))

    def dense_pace(self) -> Pace:
        graph = self._model.graph
        widest = max(values_per_batch(value) for node in graph for value in (*node.outputs, *graph.inputs))
        return choose_pace(self._classifier, widest / self._batch, graph, self.cost)

    def dense(self) -> DensePath:
        model = self._model.clone()
        forget_shapes(model)
        source = model.graph.inputs[0]
        source.shape = ir.Shape(["batch", *self._encoding.shape])
        pace = self.dense_pace()
        session, name, kind = self._session(model, pace.cached), source.name, self._kind
        return DensePath(
            lambda batch: decode(session.run(None, {name: batch})[0], len(batch), kind),
            self._shape,
            self._encoding,
            pace,
        )

    def at_own_batch(self, dense: DensePath) -> DensePath:
        """For a graph whose batch cannot be freed."""
        size = self._batch
        return dataclasses.replace(
            dense, run=lambda batch: dense.run(_padded(batch, size))[: len(batch)], pace=Pace(dense.pace.threads, size)
        )

    def _session(self, model: ir.Model, cached: bool = False) -> ort.InferenceSession:
        with scratch_folder() as folder:
            save(model, path := folder / "graph.onnx")
            reads_shapes = any(node.op_type in ("Shape", "Size") for node in model.graph)
            session = _open(self._classifier, path, self._exact, cached, channels_last=not reads_shapes)
        if self.device == "cuda":
            self.stranded.update(stranded_operators(session, model.graph))
        return session


def _open(
    classifier: OnnxClassifier, path: Path, exact: bool, cached: bool = False, channels_last: bool = False
) -> ort.InferenceSession:
    def configure(options: ort.SessionOptions) -> None:
        options.enable_mem_pattern = False  # it would keep a pattern for every combination of input sizes
        # The arena hands one core's buffers to another, and so out of its cache. malloc keeps them apart.
        options.enable_cpu_mem_arena = not cached

    return open_session(
        path, classifier.device, threads=1, tf32=not exact, channels_last=channels_last, configure=configure
    )
