"""A model known only by its answers."""

import math
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from onepixel_fast.classifiers.base import Classifier, probe_images
from onepixel_fast.classifiers.revealed import Classes, Revealed
from onepixel_fast.classifiers.runtime import Device
from onepixel_fast.classifiers.scores import (
    ScoreKind,
    are_class_numbers,
    as_rows,
    could_be_probabilities,
    decode,
    finite_rows,
    not_probabilities,
    returned_labels,
)
from onepixel_fast.core.edits import Image, ImageShape, Scores
from onepixel_fast.core.errors import InputError

_BATCH_VALUES = 2**22  # 1,365 images at 32x32, 27 at 224x224
_EXACT_SUM = 1e-3  # logits come no closer than this to a sum of 1 by chance


class AnsweringClassifier(Classifier):
    """Has no graph to read, so its first answers say whether it gives logits."""

    device: Device = "cpu"
    may_be_random = True
    revealed: Revealed

    def __init__(
        self,
        *,
        threads: int = 1,
        image_shape: ImageShape | None = None,
        score_kind: ScoreKind | None = None,
        multilabel: bool | None = None,
        most_images: int | None = None,
        classes: Classes | None = None,
        thresholds: Sequence[float] | None = None,
    ) -> None:
        self.threads, self.image_shape, self.score_kind = threads, image_shape, score_kind
        self.channels = image_shape.channels if image_shape else None
        self.kind_stated, self.most_images = score_kind is not None, most_images
        self._stated_tags = multilabel
        self.multilabel = bool(multilabel)
        self.revealed = Revealed(classes, score_kind, self.multilabel, thresholds)
        self._width: int | None = None

    def _best_batch(self, shape: ImageShape) -> int:
        return max(1, _BATCH_VALUES // math.prod(shape))

    def _score_batch(self, images: Image) -> Scores:
        rows = self._rows(images)
        if self.revealed.only_labels:
            self.score_kind = "probabilities"
        if self.score_kind is None and len(finite_rows(rows)):
            self.score_kind = self._decide_kind(rows, ImageShape(*images.shape[1:]))
        self._settle_tags(rows.shape[1], bool(self._stated_tags))
        guessed = self.score_kind != "logits" and not self.kind_stated and not self.revealed.filled_in
        if guessed and not could_be_probabilities(rows, self.multilabel):
            raise returned_labels() if are_class_numbers(rows) else not_probabilities(rows)
        return decode(rows, len(images), self.score_kind or "logits")

    def _decide_kind(self, rows: NDArray[Any], shape: ImageShape) -> ScoreKind:
        if self.revealed.filled_in:
            return "probabilities"
        # Logits can look like probabilities or labels by chance. No other case is worth calls that may be paid for.
        exact = self.multilabel or bool((abs(finite_rows(rows).sum(axis=1) - 1) < _EXACT_SUM).all())
        if (could_be_probabilities(rows, self.multilabel) and (rows.shape[1] == 1 or not exact)) or are_class_numbers(
            rows
        ):
            probes, step = probe_images(shape), self.batch_size(shape)
            rows = np.concatenate([rows, *(self._rows(probes[at : at + step]) for at in range(0, len(probes), step))])
        if are_class_numbers(rows):
            raise returned_labels()
        return "probabilities" if could_be_probabilities(rows, self.multilabel) else "logits"

    def _rows(self, images: Image) -> NDArray[Any]:
        rows = self._read(self._answer(images), len(images))
        width = rows.shape[1]
        if self._width not in (None, width):
            raise InputError(
                f"The model gave {self._width} scores an image, then {width}. It must always give as many."
            )
        self._width, self.class_count, self.precision = width, max(2, width), rows.dtype
        return rows

    def _read(self, answer: Any, n: int) -> NDArray[Any]:
        if isinstance(answer, Mapping | str) and n == 1:
            answer = [answer]
        listed = isinstance(answer, list | tuple) or (getattr(answer, "ndim", 0) == 1 and answer.dtype == object)
        if listed and len(answer) == n and all(isinstance(each, Mapping) for each in answer):
            return self.revealed.from_dicts(answer)
        try:
            array = np.asarray(answer)
        except TypeError, ValueError:
            array = np.asarray(None)
        kind = array.dtype.kind
        if array.size == n and (kind in "biuUS" or (kind == "O" and listed)):
            # NumPy would turn the numbers in a mixed list into text.
            return self.revealed.from_labels(np.asarray(answer, object).ravel().tolist())
        if array.size == n and kind == "f" and self.revealed.can_be_labels() and (array == array.round()).all():
            return self.revealed.from_labels(array.ravel().tolist())
        return as_rows(answer, n).copy()  # the model may reuse its buffer

    @abstractmethod
    def _answer(self, images: Image) -> Any: ...


class FunctionClassifier(AnsweringClassifier):
    def __init__(self, function: Callable[[Image], Any], **options: Any) -> None:
        super().__init__(**options)
        self.function = function

    def _answer(self, images: Image) -> Any:
        answer = self.function(np.array(images, order="C"))  # a copy, which it may keep or change
        if not hasattr(answer, "detach"):
            return answer
        tensor = answer.detach().cpu()
        return (tensor.float() if "bfloat16" in str(tensor.dtype) else tensor).numpy()
