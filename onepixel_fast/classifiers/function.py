"""A model known only by its answers."""

import math
from abc import abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from onepixel_fast.classifiers.base import Classifier, probe_images
from onepixel_fast.classifiers.runtime import Device
from onepixel_fast.classifiers.scores import (
    ScoreKind,
    as_rows,
    could_be_probabilities,
    decode,
    finite_rows,
    not_probabilities,
)
from onepixel_fast.core.edits import Image, ImageShape, Scores
from onepixel_fast.core.errors import InputError

_BATCH_VALUES = 2**22  # 1,365 images at 32x32, 27 at 224x224


class AnsweringClassifier(Classifier):
    """Has no graph to read, so its first answers say whether it gives logits."""

    device: Device = "cpu"

    def __init__(
        self, *, threads: int, image_shape: ImageShape | None, score_kind: ScoreKind | None, multilabel: bool | None
    ) -> None:
        self.threads, self.image_shape, self.score_kind = threads, image_shape, score_kind
        self.channels = image_shape.channels if image_shape else None
        self._kind_stated = score_kind is not None
        self._stated_tags = multilabel
        self.multilabel = bool(multilabel)
        self._width: int | None = None

    def batch_size(self, shape: ImageShape) -> int:
        return max(1, _BATCH_VALUES // math.prod(shape))

    def _score_batch(self, images: Image) -> Scores:
        rows = self._rows(images)
        if self.score_kind is None and len(finite_rows(rows)):
            self.score_kind = self._decide_kind(rows, ImageShape(*images.shape[1:]))
        self._settle_tags(rows.shape[1], bool(self._stated_tags))
        guessed = self.score_kind != "logits" and not self._kind_stated
        if guessed and not could_be_probabilities(rows, self.multilabel):
            raise not_probabilities(rows)
        return decode(rows, len(images), self.score_kind or "logits")

    def _decide_kind(self, rows: NDArray[Any], shape: ImageShape) -> ScoreKind:
        if rows.shape[1] == 1 and could_be_probabilities(rows):
            # A lone logit can lie in [0, 1] by chance. No other case is worth calls that the user may pay for.
            rows = self._rows(probe_images(shape))
        return "probabilities" if could_be_probabilities(rows, self.multilabel) else "logits"

    def _rows(self, images: Image) -> NDArray[Any]:
        rows = as_rows(self._answer(images), len(images)).copy()  # the model may reuse its buffer
        width = rows.shape[1]
        if self._width not in (None, width):
            raise InputError(
                f"The model gave {self._width} scores an image, then {width}. It must always give as many."
            )
        self._width, self.class_count = width, max(2, width)
        return rows

    @abstractmethod
    def _answer(self, images: Image) -> Any: ...


class FunctionClassifier(AnsweringClassifier):
    def __init__(
        self,
        function: Callable[[Image], Any],
        *,
        threads: int = 1,
        image_shape: ImageShape | None = None,
        score_kind: ScoreKind | None = None,
        multilabel: bool | None = None,
    ) -> None:
        super().__init__(threads=threads, image_shape=image_shape, score_kind=score_kind, multilabel=multilabel)
        self.function = function

    def _answer(self, images: Image) -> Any:
        answer = self.function(np.array(images, order="C"))  # a copy, which it may keep or change
        return answer.detach().cpu() if hasattr(answer, "detach") else answer
