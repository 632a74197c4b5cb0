"""Clean accuracy on a sample, which shows wrong preprocessing before any time is spent on an attack."""

import logging
import math
from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from onepixel_fast.classifiers.base import Classifier
from onepixel_fast.classifiers.encoding import Preprocessing
from onepixel_fast.core.case import Label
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
    labels: list[Label]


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
        self._rule = model.rule()
        self.chance = self._rule.chance(model.class_count(cases.blank()))
        self._unscored = _batches(cases, most)
        self._kept: list[Image] = []
        self._labels: list[Label] = []
        self._answers: list[Label | None] = []
        self.accuracy = Rate(0, 0)

    @property
    def images(self) -> int:
        return len(self._labels)

    def grow(self, enough: Callable[[Rate], bool]) -> Rate:
        room = min(MOST_IMAGES, _KEPT_BYTES // math.prod(self._shape))
        while not enough(self.accuracy) and (batch := next(self._unscored, None)):
            if self.images < room:
                self._kept.append(batch.images)
            self._labels += batch.labels
            self._answers += map(self._rule.answer_if_sound, self._classifier.scores(batch.images))
            self.accuracy = self._accuracy(self._answers)
        return self.accuracy

    def better_presets(self) -> list[Preset]:
        """Those that beat chance and the present preprocessing by more than luck, best first."""
        if not self._kept or self._classifier.preprocessing is None:
            return []
        kept = np.concatenate(self._kept)
        few = max(_STEP, _SCREENING_BYTES // math.prod(self._shape))

        def answers(classifier: Classifier, images: Image) -> list[Label | None]:
            return list(map(self._rule.answer_if_sound, classifier.scores(images)))

        tried = []
        for name, preprocessing in presets(self._shape.channels).items():
            try:
                twin = self._classifier.with_preprocessing(preprocessing)
                first = answers(twin, kept[:few])
            except InputError:  # an integer input cannot take every preset
                continue
            tried.append((self._accuracy(first).value or 0, first, name, preprocessing, twin))
        to_beat = self._accuracy(self._answers[: min(few, len(kept))]).value or 0
        finalists = sorted((entry for entry in tried if entry[0] > to_beat), key=lambda entry: -entry[0])
        found = [
            Preset(name, preprocessing, self._accuracy(first + answers(twin, kept[few:])))
            for _, first, name, preprocessing, twin in finalists[:_FINALISTS]
        ]
        ceiling = max(self._accuracy(self._answers[: len(kept)]).interval[1], near_chance_ceiling(self.chance))
        better = [preset for preset in found if (preset.accuracy.value or 0) > ceiling]
        return sorted(better, key=lambda preset: -(preset.accuracy.value or 0))

    def is_near_chance(self) -> bool:
        return is_near_chance(self.accuracy, self.images, self.chance)

    def _accuracy(self, answers: list[Label | None]) -> Rate:
        return self._rule.accuracy(self._labels[: len(answers)], answers, self._classifier.class_count or 0)


def _batches(cases: Cases, most: int) -> Iterator[Batch]:
    labels = cases.labels.indices if cases.labels else []
    labelled = [index for index, label in enumerate(labels) if label is not None]
    chosen = (cases.at(labelled[position]) for position in spread(len(labelled), most))
    readable = ((case.image, case.label) for case in chosen if case.image is not None and case.label is not None)
    while step := list(islice(readable, _STEP)):
        yield Batch(np.stack([image for image, _ in step]), [label for _, label in step])


def near_chance_ceiling(chance: float) -> float:
    """57.5% for two classes, 23.5% for ten and 10% for a thousand."""
    return min(chance + 0.15 * (1 - chance), max(3 * chance, 0.1))


def is_near_chance(accuracy: Rate, images: int, chance: float) -> bool:
    """Near chance in the sample, which is also large enough to rule out a model that works."""
    return (
        images >= FEWEST_IMAGES
        and (accuracy.value or 0) <= near_chance_ceiling(chance)
        and accuracy.interval[1] < chance + 0.4 * (1 - chance)
    )


def check_sample(model: Model, cases: Cases) -> None:
    if (sample := refuse_near_chance(model, cases)) and (better := better_if_poor(sample)):
        logging.getLogger(__name__).warning(
            "Clean accuracy is %s on a sample. %s", sample.accuracy.percent, advice(better)
        )


def refuse_near_chance(model: Model, cases: Cases) -> Sample | None:
    """The sample that passed. A plain function is let be: it does its own preprocessing, and calls may be paid for."""
    if cases.labels is None or cases.available < FEWEST_IMAGES or model.is_function:
        return None
    sample = Sample(model, cases)
    ceiling = near_chance_ceiling(sample.chance)
    accuracy = sample.grow(
        lambda rate: rate.interval[0] > ceiling or (rate.interval[1] < ceiling and sample.is_near_chance())
    )
    if not sample.is_near_chance():
        return sample
    if better := sample.better_presets():
        cure = advice(better)
    else:
        cure = (
            "No usual preprocessing does better. Check --scale, --mean and --std against the training code, and that "
            f"the labels (from {cases.labels.origin}) follow the model's class order (--classes)."
        )
    raise InputError(
        f"Clean accuracy is {accuracy.percent} on a sample of {sample.images} images, near chance "
        f"({sample.chance:.1%}), so nothing was attacked. {cure}\n"
        "To attack all the same, add --no-check-accuracy (check_accuracy=False in Python)."
    )


def advice(better: list[Preset]) -> str:
    return "\n  ".join(["The preprocessing is probably wrong. On the same images:", *map(str, better)])


def better_if_poor(sample: Sample) -> list[Preset]:
    """Wrong preprocessing often halves accuracy and leaves it well above chance. A good model is spared the search."""
    accuracy = sample.grow(lambda rate: rate.interval[0] > 0.5 or sample.images >= _ENOUGH_TO_COMPARE)
    return [] if (accuracy.value or 0) > _POOR else sample.better_presets()
