"""Clean accuracy on a sample, which shows wrong preprocessing before any time is spent on an attack."""

import logging
import math
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

import numpy as np

from onepixel_fast.classifiers.base import Classifier
from onepixel_fast.classifiers.encoding import Preprocessing
from onepixel_fast.core.case import Label
from onepixel_fast.core.edits import Image
from onepixel_fast.core.errors import InputError
from onepixel_fast.core.rates import Rate, sign_test
from onepixel_fast.data.cases import Cases
from onepixel_fast.data.images.sources import spread
from onepixel_fast.model import Model
from onepixel_fast.model.presets import as_options, presets

FEWEST_IMAGES = 20  # fewer may have been picked for being hard
MOST_IMAGES = 200
_STEP = 16
_KEPT_BYTES = 2**27
_SCREENING_BYTES = 2**20  # of misclassified images, which every preset sees
_FINALISTS = 3
_FEWEST_MENDED = 0.2  # of those, for a preset to see the rest
_LUCK = 0.01  # the chance that a preset which is no better looks as good
_FEWEST_MISTAKES = 7  # mending all of fewer could be luck
_ENOUGH_MISTAKES = 32
_NOTHING_TO_GAIN = 0.93  # an accuracy that is surely above this
_POOR = 0.6
_SECONDS_IF_GOOD = 4.0  # it bounds only advice, so no result depends on it


class Batch(NamedTuple):
    images: Image
    labels: list[Label]


class Preset(NamedTuple):
    name: str
    preprocessing: Preprocessing
    accuracy: Rate

    def __str__(self) -> str:
        return f"{as_options(self.preprocessing)} ({self.name}) gets {self.accuracy.percent}"


@dataclass
class _Trial:
    """A preset's answers so far, and the images on which they are better or worse than the present ones."""

    name: str
    classifier: Classifier
    answers: dict[int, Label | None] = field(default_factory=dict)
    gains: int = 0
    losses: int = 0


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

    @property
    def mistakes(self) -> int:
        return sum(label != answer for label, answer in zip(self._labels, self._answers, strict=True))

    def better_presets(self, deadline: float = math.inf) -> list[Preset]:
        """Those that beat chance, and the present preprocessing on the same images, by more than luck. Best first.

        A preset can gain only where the model is wrong now, so those images come first and most presets see no other.
        """
        if not self._kept or self._classifier.preprocessing is None:
            return []
        kept = np.concatenate(self._kept)
        order = sorted(range(len(kept)), key=lambda at: self._labels[at] == self._answers[at])
        wrong = sum(self._labels[at] != self._answers[at] for at in order)
        if wrong < _FEWEST_MISTAKES:
            return []
        few, trials = min(wrong, max(_STEP // 2, _SCREENING_BYTES // math.prod(self._shape))), []
        for name, preprocessing in presets(self._shape.channels).items():
            if preprocessing != self._classifier.preprocessing and time.monotonic() < deadline:
                with suppress(InputError):  # an integer input cannot take every preset
                    trial = _Trial(name, self._classifier.with_preprocessing(preprocessing))
                    self._extend(trial, kept, order[:few])
                    trials.append(trial)
        trials = [trial for trial in trials if trial.gains >= _FEWEST_MENDED * few]
        found = []
        for trial in sorted(trials, key=lambda trial: trial.losses - trial.gains)[:_FINALISTS]:
            for start in range(few, len(order), _STEP // 2):
                # One that already looks better is followed to the end, whatever the time.
                hopeless = not _beyond_luck(trial.gains + max(wrong - start, 0), trial.losses)
                if hopeless or (time.monotonic() > deadline and 2 * trial.gains < min(start, wrong)):
                    break
                self._extend(trial, kept, order[start : start + _STEP // 2])
            if len(trial.answers) == len(kept) and _beyond_luck(trial.gains, trial.losses):
                assert trial.classifier.preprocessing
                accuracy = self._accuracy([trial.answers[at] for at in range(len(kept))])
                found.append(Preset(trial.name, trial.classifier.preprocessing, accuracy))
        floor = max(self._accuracy(self._answers[: len(kept)]).value or 0, near_chance_ceiling(self.chance))
        better = [preset for preset in found if (preset.accuracy.value or 0) > floor]
        return sorted(better, key=lambda preset: -(preset.accuracy.value or 0))

    def _extend(self, trial: _Trial, kept: Image, positions: list[int]) -> None:
        classes = self._classifier.class_count or 0
        for at, scores in zip(positions, trial.classifier.scores(kept[positions]), strict=True):
            trial.answers[at] = self._rule.answer_if_sound(scores)
            new, old = (
                self._rule.accuracy([self._labels[at]], [answer], classes).value or 0
                for answer in (trial.answers[at], self._answers[at])
            )
            trial.gains, trial.losses = trial.gains + (new > old), trial.losses + (new < old)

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


def _beyond_luck(gains: int, losses: int) -> bool:
    return sign_test(gains, losses) < _LUCK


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
    deadline = time.monotonic() + _SECONDS_IF_GOOD
    if (sample := refuse_near_chance(model, cases)) and (better := _clearly_better(sample, deadline)):
        logging.getLogger(__name__).warning(
            "Clean accuracy is %s on a sample. %s", sample.accuracy.percent, advice(better)
        )


def refuse_near_chance(model: Model, cases: Cases) -> Sample | None:
    """The sample that passed. A plain function is let be: it does its own preprocessing, and calls may be paid for."""
    if cases.labels is None or cases.available < _FEWEST_MISTAKES or model.is_function:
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


def _clearly_better(sample: Sample, deadline: float) -> list[Preset]:
    """Wrong preprocessing may cost only a tenth of the accuracy. A slow model that does well gets a short look."""

    def limit() -> float:
        return deadline if (sample.accuracy.value or 0) > _POOR else math.inf

    sample.grow(
        lambda rate: (
            sample.mistakes >= _ENOUGH_MISTAKES
            or rate.interval[0] > _NOTHING_TO_GAIN
            or time.monotonic() > limit() - _SECONDS_IF_GOOD / 2
        )
    )
    return sample.better_presets(limit())
