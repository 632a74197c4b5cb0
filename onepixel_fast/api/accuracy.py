"""Clean accuracy on a sample, which shows wrong preprocessing before any time is spent on an attack."""

import math
from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from onepixel_fast.classifiers.base import Classifier
from onepixel_fast.classifiers.encoding import Preprocessing
from onepixel_fast.core.edits import Image
from onepixel_fast.core.errors import InputError
from onepixel_fast.core.rates import Rate
from onepixel_fast.data.cases import Cases
from onepixel_fast.data.images.sources import spread
from onepixel_fast.model import Model
from onepixel_fast.model.presets import as_options, presets

FEWEST_IMAGES = 20  # fewer may have been picked for being hard
MOST_IMAGES = 200
_STEP = 16
_KEPT_BYTES = 2**27
_SCREENING_BYTES = 2**21  # every preset sees this much of the sample, and the best few see all of it
_FINALISTS = 3
_POOR = 0.6
_ENOUGH_TO_COMPARE = 96


class Batch(NamedTuple):
    images: Image
    labels: NDArray[np.int64]

    def part(self, which: slice) -> "Batch":
        return Batch(self.images[which], self.labels[which])

    def right(self, classifier: Classifier) -> NDArray[np.bool_]:
        scores = classifier.scores(self.images)
        return (scores.argmax(axis=1) == self.labels) & np.isfinite(scores).all(axis=1)


class Preset(NamedTuple):
    name: str
    preprocessing: Preprocessing
    accuracy: Rate

    def __str__(self) -> str:
        return f"{as_options(self.preprocessing)} ({self.name}) gets {self.accuracy.percent}"


class Sample:
    """Labelled images from all over the input, whatever its order or limit, scored a few at a time."""

    def __init__(self, model: Model, cases: Cases, most: int = MOST_IMAGES) -> None:
        self._classifier, self._shape = model.prepare(cases.shape), cases.shape
        self.classes = model.class_count(cases.blank())
        self._unscored = _batches(cases.first(None), most)
        self._kept: list[Batch] = []
        self._right: list[bool] = []

    @property
    def accuracy(self) -> Rate:
        return Rate.of(self._right)

    def grow(self, enough: Callable[[Rate], bool]) -> Rate:
        room = min(MOST_IMAGES, _KEPT_BYTES // math.prod(self._shape))
        while not enough(self.accuracy) and (batch := next(self._unscored, None)):
            if len(self._right) < room:
                self._kept.append(batch)
            self._right += batch.right(self._classifier).tolist()
        return self.accuracy

    def better_presets(self) -> list[Preset]:
        """Those that beat chance and the present preprocessing by more than luck, best first."""
        if not self._kept or self._classifier.preprocessing is None:
            return []
        kept = Batch(*map(np.concatenate, zip(*self._kept, strict=True)))
        few = max(_STEP, _SCREENING_BYTES // math.prod(self._shape))
        screening, rest = kept.part(slice(few)), kept.part(slice(few, None))
        tried = []
        for name, preprocessing in presets(self._shape.channels).items():
            try:
                twin = self._classifier.with_preprocessing(preprocessing)
                tried.append((screening.right(twin).tolist(), name, preprocessing, twin))
            except InputError:  # an integer input cannot take every preset
                continue
        to_beat = sum(self._right[: len(screening.labels)])
        finalists = sorted((entry for entry in tried if sum(entry[0]) > to_beat), key=lambda entry: -sum(entry[0]))
        found = [
            Preset(name, preprocessing, Rate.of(right + (rest.right(twin).tolist() if len(rest.labels) else [])))
            for right, name, preprocessing, twin in finalists[:_FINALISTS]
        ]
        luck = Rate.of(self._right[: len(kept.labels)]).interval[1]
        ceiling = max(luck, near_chance_ceiling(self.classes))
        better = [preset for preset in found if (preset.accuracy.value or 0) > ceiling]
        return sorted(better, key=lambda preset: -preset.accuracy.count)


def _batches(cases: Cases, most: int) -> Iterator[Batch]:
    labels = cases.labels.indices if cases.labels else []
    labelled = [index for index, label in enumerate(labels) if label is not None]
    chosen = (cases[labelled[position]] for position in spread(len(labelled), most))
    readable = ((case.image, case.label) for case in chosen if case.image is not None)
    while step := list(islice(readable, _STEP)):
        yield Batch(np.stack([image for image, _ in step]), np.array([label for _, label in step]))


def near_chance_ceiling(classes: int) -> float:
    """57.5% for two classes, 23.5% for ten and 10% for a thousand."""
    chance = 1 / classes
    return min(chance + 0.15 * (1 - chance), max(3 * chance, 0.1))


def is_near_chance(accuracy: Rate, classes: int) -> bool:
    """Near chance in the sample, which is also large enough to rule out a model that works."""
    working = 1 / classes + 0.4 * (1 - 1 / classes)
    return (
        accuracy.total >= FEWEST_IMAGES
        and accuracy.count <= near_chance_ceiling(classes) * accuracy.total
        and accuracy.interval[1] < working
    )


def refuse_near_chance(model: Model, cases: Cases) -> Sample | None:
    """The sample that passed. A plain function is let be: it does its own preprocessing, and calls may be paid for."""
    if cases.labels is None or cases.available < FEWEST_IMAGES or model.preprocessing is None:
        return None
    sample = Sample(model, cases)
    classes, ceiling = sample.classes, near_chance_ceiling(sample.classes)
    accuracy = sample.grow(
        lambda rate: rate.interval[0] > ceiling or (rate.interval[1] < ceiling and is_near_chance(rate, classes))
    )
    if not is_near_chance(accuracy, classes):
        return sample
    if better := sample.better_presets():
        cure = advice(better)
    else:
        cure = (
            "No usual preprocessing does better. Check --scale, --mean and --std against the training code, and that "
            f"the labels (from {cases.labels.origin}) follow the model's class order (--classes)."
        )
    raise InputError(
        f"Clean accuracy is {accuracy.percent} on a sample of {accuracy.total} images, near chance "
        f"({1 / classes:.1%}), so nothing was attacked. {cure}\n"
        "To attack all the same, add --no-check-accuracy (check_accuracy=False in Python)."
    )


def advice(better: list[Preset]) -> str:
    return "\n  ".join(["The preprocessing is probably wrong. On the same images:", *map(str, better)])


def better_if_poor(sample: Sample) -> list[Preset]:
    """Wrong preprocessing often halves accuracy and leaves it well above chance. A good model is spared the search."""
    accuracy = sample.grow(lambda rate: rate.interval[0] > 0.5 or rate.total >= _ENOUGH_TO_COMPARE)
    return [] if accuracy.count > _POOR * accuracy.total else sample.better_presets()
