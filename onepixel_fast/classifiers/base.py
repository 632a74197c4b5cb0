"""The untouched model, whatever it is made of."""

import copy
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Self

import numpy as np

from onepixel_fast.classifiers.encoding import Preprocessing
from onepixel_fast.classifiers.runtime import Device
from onepixel_fast.classifiers.scores import ScoreKind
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

    def prepare(self, shape: ImageShape) -> "Classifier":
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
        step = ready.batch_size(shape)
        parts = [ready._score_batch(images[start : start + step]) for start in range(0, len(images), step)]
        return np.concatenate(parts) if parts else np.empty((0, ready.class_count or 0))

    def scores_alone(self, images: Image) -> Scores:
        """Each image in a call of its own, so that nothing else can have moved its answer."""
        return np.concatenate([self.scores(images[at : at + 1]) for at in range(len(images))])

    def _settle_tags(self, outputs: int, wanted: bool) -> None:
        """A lone output is two classes, even where it is called a tag."""
        self.multilabel = wanted and outputs > 1
        if self.multilabel and self.score_kind == "probabilities":
            self.score_kind = "sigmoids"

    def with_preprocessing(self, preprocessing: Preprocessing) -> Self:
        """The same loaded weights, fed differently."""
        twin = copy.copy(self)
        twin.preprocessing = preprocessing
        return twin

    def files(self) -> list[Path]:
        """The graph, then its side files. Empty if the model is not on disk."""
        return []

    def sha256(self) -> str | None:
        """Tells this model from others, where it can be looked into."""
        return None

    @abstractmethod
    def batch_size(self, shape: ImageShape) -> int:
        """The most images that one call of the model gets."""

    @abstractmethod
    def _score_batch(self, images: Image) -> Scores: ...


def probe_images(shape: ImageShape) -> Image:
    """Four unlike images, always the same, that show how a model behaves: noise, black, white and a ramp."""
    noise = np.random.default_rng(0).integers(0, 256, shape, dtype=np.uint8)
    ramp = np.linspace(0, 255, noise.size).astype(np.uint8).reshape(shape)
    return np.stack([noise, np.zeros_like(noise), np.full_like(noise, 255), ramp])
