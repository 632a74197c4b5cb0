"""An ONNX file, run as it is."""

import contextlib
import copy
import dataclasses
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
import onnxruntime as ort
from numpy.typing import NDArray

from onepixel_fast.classifiers import cuda
from onepixel_fast.classifiers.base import Classifier, probe_images
from onepixel_fast.classifiers.encoding import Encoding, Preprocessing
from onepixel_fast.classifiers.graph_file import Folder, GraphFile, read_graph_file
from onepixel_fast.classifiers.graph_outputs import GraphOutputs, Reorder, with_on_top
from onepixel_fast.classifiers.layout import ASK_LAYOUT, Layout, understand_input
from onepixel_fast.classifiers.runtime import brief, open_session, out_of_memory, padded_size
from onepixel_fast.classifiers.scores import (
    ScoreKind,
    are_class_numbers,
    as_computed,
    could_be_probabilities,
    decode,
    finite_rows,
    returned_labels,
    same_answers,
)
from onepixel_fast.classifiers.signature import read_signature
from onepixel_fast.core.edits import Image, ImageShape, Scores
from onepixel_fast.core.errors import InputError

_OLDEST_OPSET = 7
_BATCH_VALUES = {"cpu": 2**18, "cuda": 2**22}  # input values in one run: a CPU does best within its cache


class OnnxClassifier(Classifier):
    """`preprocessing` is the user's. `usual_preprocessing` and `usual_shape` give way to what the graph states."""

    preprocessing: Preprocessing
    score_kind: ScoreKind  # these two are final once `prepare` or `encoding` has been called,
    batch_dependent: bool  # which happens here if the image shape is known

    def __init__(
        self,
        path: Path,
        *,
        device: str = "cpu",
        threads: int = 1,
        preprocessing: Mapping[str, Any] | None = None,
        usual_preprocessing: Mapping[str, Any] | None = None,
        image_shape: ImageShape | None = None,
        usual_shape: ImageShape | None = None,
        layout: Layout | None = None,
        score_kind: ScoreKind | None = None,
        output: str | None = None,
        multilabel: bool | None = None,
        most_images: int | None = None,
        reorder: Reorder = lambda names: None,
        has_threshold: bool = False,
        folder: Folder | None = None,
    ) -> None:
        """`folder` holds the file, if that is our own."""
        self.threads, self.most_images, self._has_threshold = threads, most_images, has_threshold
        self._file = given = read_graph_file(path)
        self._files, self._folder = [path, *given.side_files], folder
        if given.side_files and folder is None:
            # ONNX Runtime maps side files, so it would follow their changes; and it refuses a cache's links.
            self._folder = Folder()
            self._file = given.copied_to(self._folder.path)
        self.path = self._file.path
        self.device, self._wanted_device = cuda.choose_device(device), device
        # The CPU finds out what the model is. A GPU takes over once it has given the same answers.
        self._session = _open(self._file, threads, path)
        self._card: cuda.CardSession | None = None
        facts = self._file.outputs
        signature = read_signature(self._session, output, [name for name in facts if facts[name].quantisation])
        self._outputs = GraphOutputs(facts, signature.output_name, signature.label_names, reorder)
        self.input_name, self.output_name = signature.input_name, signature.output_name
        self.dtype, self.fixed_batch = signature.dtype, signature.fixed_batch
        self.has_batch_axis = signature.has_batch_axis
        reshaped = tuple(size if size > 0 else None for size in self._file.first_reshape.get(self.input_name, ())[1:])
        self.input = understand_input(signature.dims, reshaped, image_shape, layout)
        if self.input.shape is None and usual_shape:
            usual_shape = usual_shape._replace(channels=self.input.channels or usual_shape.channels)
            self.input = understand_input(signature.dims, reshaped, usual_shape, layout)
        self.image_shape, self.channels = self.input.shape, self.input.channels
        self._quantisation = self._file.quantised_inputs.get(self.input_name) if self.dtype.kind != "f" else None
        self.preprocessing = self._preprocessing(preprocessing or {}, usual_preprocessing or {})
        if most_images and (self.fixed_batch or 1) > most_images:
            raise InputError(f"The graph's batch is fixed at {self.fixed_batch}; give a batch_size of at least that.")

        self._ending = facts[self.output_name].ending
        self._stated_kind, self._stated_tags, self.kind_stated = score_kind, multilabel, score_kind is not None
        self.ends_in_logits = self._ending == "logits"
        self.may_be_random = self._file.draws_random_numbers
        self.score_kind = score_kind or ("probabilities" if self._ending in ("softmax", "sigmoid") else "logits")
        self.batch_dependent = self._file.quantises_over_batch or not self.has_batch_axis
        self._encodings: dict[ImageShape, Encoding] = {}
        if self.image_shape:
            self.prepare(self.image_shape)

    @property
    def untouched_only(self) -> str | None:
        """Why nothing but this classifier itself can score candidates. Known once it is prepared."""
        if not self.has_batch_axis:
            return "the input has no batch axis"
        return "the graph draws random numbers" if self.may_be_random else self._outputs.needs_reading

    @property
    def label_name(self) -> str | None:
        """The output that has the last word. A threshold sets it aside."""
        return self._outputs.label_name

    def prepare(self, shape: ImageShape) -> Self:
        if shape not in self._encodings:
            super().prepare(shape)
            encoding = self._find_encoding(shape)
            if self.class_count is None:
                self._probe(encoding, probe_images(shape))
            if self.device == "cuda":
                self._move_to_card(shape, encoding)
            self._encodings[shape] = encoding
        return self

    def encoding(self, shape: ImageShape) -> Encoding:
        return self.prepare(shape)._encodings[shape]

    def with_preprocessing(self, preprocessing: Preprocessing) -> Self:
        twin = super().with_preprocessing(preprocessing)
        twin._encodings = {
            shape: Encoding.of(
                preprocessing, old.shape, shape.channels, old.channels_first, self.dtype, self._quantisation
            )
            for shape, old in self._encodings.items()
        }
        return twin

    def on_cpu(self) -> Self:
        twin = copy.copy(self)
        twin.device, twin._card = "cpu", None
        return twin

    def rows(self, raw: Any, n: int) -> NDArray[Any]:
        """The score output of any session of this graph, as `(n, outputs)`."""
        return self._outputs.rows(raw, n)

    def files(self) -> list[Path]:
        return list(self._files)

    def sha256(self) -> str:
        return self._file.sha256

    def scores_together(self, images: Image) -> Scores:
        return self.scores(images) if self.fixed_batch else super().scores_together(images)

    def _preprocessing(self, stated: Mapping[str, Any], usual: Mapping[str, Any]) -> Preprocessing:
        """Integers are the pixels, unless the input is quantised and the options describe the values behind them."""
        as_values = Preprocessing.of(**{**usual, **stated})
        if self.dtype.kind == "f":
            return as_values
        as_pixels = Preprocessing.of(**{"scale": 1, **stated})
        if self._quantisation is None:
            return as_pixels
        if not {*stated, *usual} - {"bgr"}:
            return dataclasses.replace(as_pixels, mean=(128.0 if self.dtype == np.int8 else 0.0,), bgr=as_values.bgr)
        if stated.keys() - {"bgr"}:
            with contextlib.suppress(InputError):
                as_pixels.table(3, self.dtype)
                return as_pixels
        return as_values

    def _move_to_card(self, shape: ImageShape, encoding: Encoding) -> None:
        twin, images = self.on_cpu(), probe_images(shape)
        twin._encodings = {shape: encoding}
        on_cpu = twin.scores(images)

        def on_card(card: cuda.CardSession) -> bool:
            twin.device, twin._card = "cuda", card
            sides = [as_computed(side, self.score_kind) for side in (twin.scores(images), on_cpu)]
            return cuda.matches_cpu(sides[0], sides[1], np.dtype(np.float16) if card.in_half else self.precision)

        self._card = cuda.proven_session(self._card, self.path, self._session, self._wanted_device, on_card)
        self.device = "cuda" if self._card else "cpu"
        if self._card and self._card.in_half:
            self.precision = np.dtype(np.float16)

    def _best_batch(self, shape: ImageShape) -> int:
        return self.fixed_batch or 1 << (max(1, _BATCH_VALUES[self.device] // math.prod(shape)).bit_length() - 1)

    def _score_batch(self, images: Image) -> Scores:
        rows, labels = self._answers(self._encodings[ImageShape(*images.shape[1:])](images))
        scores = self._decode(rows)
        return scores if labels is None else with_on_top(scores, self._outputs.chosen(labels, scores.shape[1]))

    def _decode(self, rows: NDArray[Any]) -> Scores:
        return self._outputs.ordered(decode(rows, len(rows), self.score_kind), rows.shape[1])

    def _run(self, batch: NDArray[Any]) -> tuple[list[Any], int]:
        """The raw scores and any labels, and the size that the batch was padded to with copies of its own images."""
        size = self.fixed_batch or len(batch)
        if self._card and not self.fixed_batch:
            size = padded_size(size, self.batch_size(ImageShape(1, 1, batch[0].size)))
        if size != len(batch):
            batch = np.resize(batch, (size, *batch.shape[1:]))
        try:
            feed = {self.input_name: batch if self.has_batch_axis else batch[0]}
            names = [self.output_name, *filter(None, [self.label_name])]
            if self._card:
                return self._card.run(names, feed, least=size == (self.fixed_batch or 1)), size
            return self._session.run(names, feed), size
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            if self._card or out_of_memory(error):  # the CPU has run this shape
                raise
            raise InputError(
                f"{self.path.name} fails on an input of shape {batch.shape}: {brief(error)}. If it was trained on "
                "images of another shape, give that with image_shape (--image-shape H,W,C)."
            ) from error

    def _answers(self, batch: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any] | None]:
        (raw, *labels), size = self._run(batch)
        if labels and np.size(labels[0]) != size:  # its shape was not stated, and it is no label after all
            self._outputs.label_name, labels = None, []
        return self.rows(raw, size)[: len(batch)], np.ravel(labels[0])[: len(batch)] if labels else None

    def _find_encoding(self, shape: ImageShape) -> Encoding:
        """Where the stated sizes allow two layouts, a graph that runs on only one of them has answered."""
        working, failures = {}, []
        for layout, sizes in self.input.fits(shape).items():
            encoding = Encoding.of(
                self.preprocessing, sizes, shape.channels, layout == "nchw", self.dtype, self._quantisation
            )
            try:
                self._run(encoding(probe_images(shape)[:1]))
                working[layout] = encoding
            except InputError as error:
                failures.append(error)
        if not working:
            raise failures[0]
        if len(working) > 1:
            raise InputError(
                f"The model's input, {self.input}, fits two layouts: channels first and channels last. {ASK_LAYOUT}."
                + (" For images flattened by reshape(n, -1), image_shape will do." if len(self.input.dims) == 1 else "")
            )
        if failures:
            self.input = dataclasses.replace(self.input, layouts=tuple(working))
        return next(iter(working.values()))

    def _probe(self, encoding: Encoding, images: Image) -> None:
        """Decide, once, what the scores are and whether an image's scores depend on its neighbours."""
        batch = encoding(images)
        try:
            together = self.fixed_batch or min(len(batch), self.most_images or len(batch))
            rows = self._rows_in_steps(batch, 1 if self.batch_dependent else together)
        except InputError:  # the batch axis is open in name only
            self.batch_dependent = True
            rows = self._rows_in_steps(batch, 1)
        if not self.kind_stated and self._ending == "unclear" and are_class_numbers(rows):
            raise returned_labels()
        self.score_kind = self._stated_kind or self._decide_kind(finite_rows(rows))
        self._settle_tags(rows.shape[1], self._ending == "sigmoid" if self._stated_tags is None else self._stated_tags)
        self.precision = np.dtype(np.float16) if self.dtype == np.float16 else rows.dtype
        scores, alone = self._decode(rows), self._decode(self._rows_in_steps(batch[-1:], 1))
        if self.may_be_random:
            first, second = (self._decode(self._rows_in_steps(batch, 1)) for _ in range(2))
            self._refuse_unless_same(first, second, self.score_kind)
        if not same_answers(alone, scores[-1:], self.score_kind, self.precision == np.float16, batched=True):
            self.batch_dependent = True
        if self.label_name and (self._has_threshold or self.multilabel):
            self._set_label_aside(batch, scores)
        self.class_count, self.class_names = scores.shape[1], self._outputs.class_names

    def _set_label_aside(self, batch: NDArray[Any], scores: Scores) -> None:
        labels = [self._answers(image[None])[1] for image in batch]
        if self._has_threshold and (self._outputs.chosen(labels, scores.shape[1]) != scores.argmax(axis=1)).all():
            raise InputError(
                f"The graph's label output, {self.label_name!r}, contradicts its scores on every probe, so a "
                "threshold on them could be the wrong way round. Leave out threshold, or export it with probabilities."
            )
        self._outputs.label_name = None

    def _rows_in_steps(self, batch: NDArray[Any], step: int) -> NDArray[Any]:
        return np.concatenate([self._answers(batch[start : start + step])[0] for start in range(0, len(batch), step)])

    def _decide_kind(self, rows: NDArray[np.float64]) -> ScoreKind:
        if self._ending in ("softmax", "sigmoid"):
            return "probabilities"
        # Rows that differ, and yet all sum to 1, are no accident. Lone or constant outputs prove nothing.
        proven = rows.shape[1] > 1 and bool((rows != rows[:1]).any()) and np.allclose(rows.sum(axis=1), 1, atol=1e-5)
        possible = could_be_probabilities(rows, bool(self._stated_tags))
        return "probabilities" if possible and (proven or self._ending == "unclear") else "logits"


def _open(file: GraphFile, threads: int, shown: Path) -> ort.InferenceSession:
    try:
        return open_session(file.path, "cpu", threads=threads)
    except Exception as error:  # ONNX Runtime's errors share no narrower base
        if file.opset < _OLDEST_OPSET:
            cause = f"its opset, {file.opset}, is too old (ONNX Runtime needs {_OLDEST_OPSET} or later)"
        else:
            cause = brief(error)
        raise InputError(
            f"ONNX Runtime {ort.__version__} cannot load {shown}: {cause}. Export it again, at opset 17 to 21."
        ) from error
