"""An ONNX file, run as it is."""

import dataclasses
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
import onnxruntime as ort
from numpy.typing import NDArray

from onepixel_fast.classifiers.base import Classifier, probe_images
from onepixel_fast.classifiers.encoding import Encoding, Preprocessing
from onepixel_fast.classifiers.graph_file import GraphFile, read_graph_file
from onepixel_fast.classifiers.layout import ASK_LAYOUT, Layout, understand_input
from onepixel_fast.classifiers.runtime import Device, brief, choose_device, open_session, operators_on_cpu
from onepixel_fast.classifiers.scores import (
    ScoreKind,
    agree,
    as_rows,
    could_be_probabilities,
    decode,
    finite_rows,
)
from onepixel_fast.classifiers.signature import read_signature
from onepixel_fast.core.edits import Image, ImageShape, Scores
from onepixel_fast.core.errors import InputError

_OLDEST_OPSET = 7
_BATCH_VALUES = {"cpu": 2**18, "cuda": 2**22}  # input values in one run: a CPU does best within its cache
_HEAVY = ("Conv", "Gemm", "MatMul", "Classifier")  # parts of the names of operators that do a model's real work


class OnnxClassifier(Classifier):
    """`preprocessing` is the user's. `usual_preprocessing` and `usual_shape` give way to what the graph states."""

    preprocessing: Preprocessing
    score_kind: ScoreKind  # these two are final once `prepare` or `encoding` has been called,
    batch_dependent: bool  # which happens here if the image shape is known
    keep_alive: object = None  # whatever owns a temporary file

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
    ) -> None:
        self.path, self.threads = path, threads
        self._file = read_graph_file(path)
        self.device, self._session = _open(self._file, device, threads)
        signature = read_signature(self._session, output)
        self.input_name, self.output_name = signature.input_name, signature.output_name
        self.dtype, self.fixed_batch = signature.dtype, signature.fixed_batch
        self.has_batch_axis = signature.has_batch_axis
        reshaped = tuple(size if size > 0 else None for size in self._file.first_reshape.get(self.input_name, ())[1:])
        self.input = understand_input(signature.dims, reshaped, image_shape, layout)
        if self.input.shape is None and usual_shape:
            usual_shape = usual_shape._replace(channels=self.input.channels or usual_shape.channels)
            self.input = understand_input(signature.dims, reshaped, usual_shape, layout)
        self.image_shape, self.channels = self.input.shape, self.input.channels
        usual = (usual_preprocessing or {}) if self.dtype.kind == "f" else {"scale": 1}  # integers are the pixels
        self.preprocessing = Preprocessing.of(**{**usual, **(preprocessing or {})})

        self._ending = self._file.endings[self.output_name]
        self._stated_kind, self._stated_tags = score_kind, multilabel
        self.score_kind = score_kind or ("probabilities" if self._ending in ("softmax", "sigmoid") else "logits")
        self.batch_dependent = self._file.quantises_over_batch or not self.has_batch_axis
        self._encodings: dict[ImageShape, Encoding] = {}
        if self.image_shape:
            self.prepare(self.image_shape)

    def prepare(self, shape: ImageShape) -> Self:
        if shape not in self._encodings:
            super().prepare(shape)
            encoding, first_answer = self._find_encoding(shape)
            if self.class_count is None:
                self._probe(encoding, probe_images(shape), first_answer)
            self._encodings[shape] = encoding
        return self

    def encoding(self, shape: ImageShape) -> Encoding:
        return self.prepare(shape)._encodings[shape]

    def with_preprocessing(self, preprocessing: Preprocessing) -> Self:
        twin = super().with_preprocessing(preprocessing)
        twin._encodings = {
            shape: Encoding.of(preprocessing, old.shape, shape.channels, old.channels_first, self.dtype)
            for shape, old in self._encodings.items()
        }
        return twin

    def files(self) -> list[Path]:
        return [self.path, *self._file.side_files]

    def sha256(self) -> str:
        return self._file.sha256

    def batch_size(self, shape: ImageShape) -> int:
        if self.batch_dependent:
            return 1
        return self.fixed_batch or 1 << (max(1, _BATCH_VALUES[self.device] // math.prod(shape)).bit_length() - 1)

    def _score_batch(self, images: Image) -> Scores:
        rows = self._rows(self._encodings[ImageShape(*images.shape[1:])](images))
        return decode(rows, len(images), self.score_kind)

    def _run(self, batch: NDArray[Any]) -> tuple[Any, int]:
        """The raw output, and the size that the batch was padded to with copies of its own images."""
        # Each new size makes cuDNN plan again, so a GPU sees only powers of two.
        size = self.fixed_batch or (1 << (len(batch) - 1).bit_length() if self.device == "cuda" else len(batch))
        if size != len(batch):
            batch = np.resize(batch, (size, *batch.shape[1:]))
        try:
            feed = {self.input_name: batch if self.has_batch_axis else batch[0]}
            return self._session.run([self.output_name], feed)[0], size
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            raise InputError(
                f"{self.path.name} fails on an input of shape {batch.shape}: {brief(error)}. If it was trained on "
                "images of another shape, give that with image_shape (--image-shape H,W,C)."
            ) from error

    def _rows(self, batch: NDArray[Any]) -> NDArray[Any]:
        return as_rows(*self._run(batch))[: len(batch)]

    def _find_encoding(self, shape: ImageShape) -> tuple[Encoding, tuple[Any, int]]:
        """Where the stated sizes allow two layouts, a graph that runs on only one of them has answered."""
        working, failures = {}, []
        for layout, sizes in self.input.fits(shape).items():
            encoding = Encoding.of(self.preprocessing, sizes, shape.channels, layout == "nchw", self.dtype)
            try:
                working[layout] = encoding, self._run(encoding(probe_images(shape)[:1]))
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

    def _probe(self, encoding: Encoding, images: Image, first_answer: tuple[Any, int]) -> None:
        """Decide, once, what the scores are and whether an image's scores depend on its neighbours."""
        batch, alone = encoding(images), as_rows(*first_answer)[:1]
        try:
            rows = self._rows_in_steps(batch, 1 if self.batch_dependent else self.fixed_batch or len(batch))
        except InputError:  # the batch axis is open in name only
            self.batch_dependent = True
            rows = self._rows_in_steps(batch, 1)
        self.score_kind = self._stated_kind or self._decide_kind(finite_rows(rows))
        self._settle_tags(rows.shape[1], self._ending == "sigmoid" if self._stated_tags is None else self._stated_tags)

        def repeats(again: NDArray[Any]) -> bool:
            return agree(decode(alone, 1, self.score_kind), decode(again[:1], 1, self.score_kind), alone.dtype)

        if not repeats(rows):
            self.batch_dependent = True
            if not repeats(self._rows(batch[:1])):
                raise InputError(
                    f"{self.path.name} gives different scores each time for the same image, so no finding could be "
                    "confirmed. Export it in evaluation mode, without dropout or noise."
                )
        self.class_count = max(2, alone.shape[1])
        if len(self._file.class_names or ()) == self.class_count:
            self.class_names = self._file.class_names

    def _rows_in_steps(self, batch: NDArray[Any], step: int) -> NDArray[Any]:
        return np.concatenate([self._rows(batch[start : start + step]) for start in range(0, len(batch), step)])

    def _decide_kind(self, rows: NDArray[np.float64]) -> ScoreKind:
        if self._ending in ("softmax", "sigmoid"):
            return "probabilities"
        # Rows that differ, and yet all sum to 1, are no accident. Lone or constant outputs prove nothing.
        proven = rows.shape[1] > 1 and bool((rows != rows[:1]).any()) and np.allclose(rows.sum(axis=1), 1, atol=1e-5)
        possible = could_be_probabilities(rows, bool(self._stated_tags))
        return "probabilities" if possible and (proven or self._ending == "unclear") else "logits"


def _open(file: GraphFile, wanted: str, threads: int) -> tuple[Device, ort.InferenceSession]:
    device = choose_device(wanted)
    try:
        session = open_session(file.path, device, threads=threads)
    except Exception as error:  # ONNX Runtime's errors share no narrower base
        if file.opset < _OLDEST_OPSET:
            cause = f"its opset, {file.opset}, is too old (ONNX Runtime needs {_OLDEST_OPSET} or later)"
        else:
            cause = brief(error)
        raise InputError(
            f"ONNX Runtime {ort.__version__} cannot load {file.path}: {cause}. Export it again, at opset 17 to 21."
        ) from error
    stranded = sorted(name for name in operators_on_cpu(session) if any(part in name for part in _HEAVY))
    if device == "cpu" or not stranded:
        return device, session
    if wanted == "auto":
        return _open(file, "cpu", threads)
    raise InputError(
        f"CUDA cannot run {', '.join(stranded)} in {file.path.name}, so the work would fall to the CPU. "
        "Use device='cpu' (--device cpu)."
    )
