"""The untouched model, whatever it is made of."""

import copy
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, Self

import numpy as np

from onepixel_fast.classifiers.encoding import Preprocessing
from onepixel_fast.classifiers.revealed import Revealed
from onepixel_fast.classifiers.runtime import Device, out_of_memory
from onepixel_fast.classifiers.scores import ScoreKind, same_answers
from onepixel_fast.core.edits import Image, ImageShape, Scores
from onepixel_fast.core.errors import InputError
from onepixel_fast.core.limits import check_shape


class Classifier(ABC):
    """Scores whole 8-bit images, in the model's own precision. It has the last word on every success."""

    device: Device
    threads: int
    image_shape: ImageShape | None = None  # None if the images decide
    channels: int | None = None  # a model may state these and leave its height and width open
    preprocessing: Preprocessing | None = None  # None for a function, which takes the pixels themselves
    score_kind: ScoreKind | None = None  # None until the model has first run
    class_count: int | None = None  # likewise
    multilabel: bool = False  # its scores are the log-odds of independent tags, so their level matters too
    class_names: tuple[str, ...] | None = None  # where the model itself gives them
    lone_output: bool = False  # which becomes two classes
    ends_in_logits: bool = False  # its graph shows that
    kind_stated: bool = False  # the user has said that its output is class scores
    precision: np.dtype[Any] = np.dtype(np.float32)  # of its answers
    may_be_random: bool = False
    batch_dependent: bool = False  # an image's scores depend on its neighbours, so it is given none
    most_images: int | None = None  # in one call, as the user has capped it
    revealed: Revealed | None = None  # for a model that may not give every score
    _most_that_fit: int | None = None  # in one call, once memory has run out

    def prepare(self, shape: ImageShape) -> Classifier:
        """The classifier that serves images of this shape, with all that can be known of it settled."""
        if self.image_shape not in (None, shape):
            raise InputError(
                f"The model takes images of height, width and channels {tuple(self.image_shape or ())}, but these "
                f"are {tuple(shape)}. Resize them, or correct image_shape (--image-shape)."
            )
        check_shape(shape)
        return self

    def scores(self, images: Image) -> Scores:
        """Log-scores for any number of images `(n, H, W, C)`. A broken answer is a row of NaN."""
        shape = ImageShape(*images.shape[1:])
        ready = self.prepare(shape)
        if not len(images):
            return np.empty((0, ready.class_count or 0))
        return ready._in_steps(images, ready.batch_size(shape))

    def scores_alone(self, images: Image) -> Scores:
        """Each image in a call of its own, so that nothing else can have moved its answer."""
        scores = np.concatenate([self.scores(image[None]) for image in images])
        if self.may_be_random:
            again = np.concatenate([self.scores(image[None]) for image in images])
            self._refuse_unless_same(scores, again, self.score_kind)
        return scores

    def scores_together(self, images: Image) -> Scores:
        """A few images in as few calls as the model takes, even where that is slower."""
        return self._in_steps(images, self.most_images or len(images))

    def batch_size(self, shape: ImageShape) -> int:
        """The most images that one call of the model gets."""
        best = 1 if self.batch_dependent else self._best_batch(shape)
        return min(best, self.most_images or best, self._most_that_fit or best)

    def _in_steps(self, images: Image, step: int) -> Scores:
        """Running out of memory halves the step, for later calls too."""
        parts, done = [], 0
        while len(batch := images[done : done + step]):
            try:
                parts.append(self._score_batch(batch))
                done += len(batch)
            except Exception as error:  # runtimes share no narrower base
                if len(batch) == 1 or not out_of_memory(error):
                    raise
                self._most_that_fit = step = len(batch) // 2
        return np.concatenate(parts)

    def _refuse_unless_same(self, first: Scores, second: Scores, kind: ScoreKind | None) -> None:
        if not same_answers(first, second, kind, coarse=self.precision == np.float16):
            raise InputError(
                "The model gives different scores each time for the same image, so no finding could be confirmed. "
                "Put it in evaluation mode (net.eval(), before any export), give F.dropout training=self.training, "
                "and turn off any noise or random augmentation."
            )

    def _settle_tags(self, outputs: int, wanted: bool) -> None:
        """A lone output is two classes, even where it is called a tag."""
        self.multilabel, self.lone_output = wanted and outputs > 1, outputs == 1
        if self.multilabel and self.score_kind == "probabilities":
            self.score_kind = "sigmoids"

    def with_preprocessing(self, preprocessing: Preprocessing) -> Self:
        """The same loaded weights, fed differently."""
        twin = copy.copy(self)
        twin.preprocessing = preprocessing
        return twin

    def on_cpu(self) -> Self:
        """The same model without its GPU, where it can do without, so that a fault is blamed on the right one."""
        return self

    def files(self) -> list[Path]:
        """The graph, then its side files. Empty if the model is not on disk."""
        return []

    def sha256(self) -> str | None:
        """Tells this model from others, where it can be looked into."""
        return None

    @abstractmethod
    def _best_batch(self, shape: ImageShape) -> int: ...

    @abstractmethod
    def _score_batch(self, images: Image) -> Scores: ...


def probe_images(shape: ImageShape) -> Image:
    """Four unlike images, always the same, that show how a model behaves: noise, black, white and a dull ramp."""
    noise = np.random.default_rng(0).integers(0, 256, shape, dtype=np.uint8)
    ramp = np.linspace(64, 191, noise.size).astype(np.uint8).reshape(shape)
    return np.stack([noise, np.zeros_like(noise), np.full_like(noise, 255), ramp])
