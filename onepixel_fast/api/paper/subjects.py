"""A network with its images: a seeded sample, and which of them it gets right."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np

from onepixel_fast.api.accuracy import refuse_near_chance
from onepixel_fast.api.paper.published import NETWORK_TITLES
from onepixel_fast.core.case import Case
from onepixel_fast.core.edits import ImageShape
from onepixel_fast.core.errors import InputError
from onepixel_fast.core.rates import Rate
from onepixel_fast.core.rules import TopClasses
from onepixel_fast.data.cases import Cases, open_cases
from onepixel_fast.data.images.resize import Resize
from onepixel_fast.model import Model
from onepixel_fast.model.zoo import CIFAR10_CLASSES

CIFAR_SHAPE, IMAGENET_SHAPE = ImageShape(32, 32, 3), ImageShape(224, 224, 3)
IMAGENET_CLASS_COUNT = 1000

_CIFAR_SAMPLE, _IMAGENET_SAMPLE = 10_000, 1_000  # accuracy is measured on at most this many
_BATCH = 32


@dataclass(frozen=True, eq=False)
class Subject:
    network: str  # the key for the paper's figures and for --size
    resize: str | None  # "stretch" or "crop" on ImageNet; None on CIFAR-10
    model: Model
    cases: Cases
    seed: int

    @property
    def sample_size(self) -> int:
        return min(len(self.cases), _IMAGENET_SAMPLE if self.resize else _CIFAR_SAMPLE)

    @property
    def sample(self) -> list[int]:
        """Positions of usable images, in random order."""
        return self._survey[0]

    @property
    def right(self) -> list[int]:
        """Those that are classified correctly, in the same order; all, if there are no labels."""
        return self._survey[1]

    @cached_property
    def _survey(self) -> tuple[list[int], list[int]]:
        model, cases = self.model, self.cases
        order = np.random.default_rng(self.seed).permutation(len(cases))[: self.sample_size].tolist()
        sample, right = [], []
        for start in range(0, len(order), _BATCH):
            batch = [cases[position] for position in order[start : start + _BATCH]]
            if not (images := [case.image for case in batch if case.image is not None]):
                continue
            readable = (case for case in batch if case.image is not None)
            for case, row in zip(readable, model.scores(np.stack(images)), strict=True):
                sample.append(case.index)
                if case.label is None or model.rule().answer_if_sound(row) == case.label:
                    right.append(case.index)
        if not sample:
            place = cases.source.location
            raise InputError(f"None of the images in {place} can be read. Check the path and the files.")
        return sample, right

    @property
    def folder_name(self) -> str:
        return f"{self.network}-{self.resize}" if self.resize else self.network

    @property
    def title(self) -> str:
        name = NETWORK_TITLES.get(self.network, self.network)
        return f"{name} ({self.resize})" if self.resize else name

    @property
    def accuracy(self) -> Rate:
        return Rate(len(self.right), len(self.sample))


@dataclass(frozen=True, eq=False)
class Picked:
    """Some of the cases, renumbered. They keep their ids, so a search draws the same numbers in every protocol."""

    cases: Cases
    positions: list[int]
    labelled: bool
    target: Literal["all"] | None

    def __len__(self) -> int:
        return len(self.positions)

    @property
    def indices(self) -> Sequence[int]:
        return range(len(self))

    def at(self, index: int) -> Case:
        case = self.cases[self.positions[index]]
        return replace(case, index=index, label=case.label if self.labelled else None, target=self.target)


def network_name(model: Model) -> str:
    """A user's file is never taken for one of the paper's networks, whatever it is called."""
    if model.name in NETWORK_TITLES:
        return model.name
    stem = Path(model.name).stem.lower()
    return f"{stem}-file" if stem in NETWORK_TITLES else stem.strip(".") or "model"


def make_subjects(
    models: Sequence[Model],
    cifar10: Path | None,
    imagenet: Path | None,
    *,
    resizes: Sequence[Resize],
    seed: int,
    check_accuracy: bool,
) -> list[Subject]:
    """A model's number of classes says which images it gets."""
    names = [network_name(model) for model in models]
    opened: list[tuple[Model, str | None, Cases]] = []
    for name, model in zip(names, models, strict=True):
        if names.count(name) > 1:
            raise InputError(f"Two models are called {name!r}. Give each once, and rename one of two such files.")
        option, images = ("--imagenet", imagenet) if is_imagenet_model(model) else ("--cifar10", cifar10)
        if images is None:
            raise InputError(f"{model.name} needs images; give {option} PATH, or leave it out of --models.")
        if is_imagenet_model(model):
            for resize in resizes:
                twin = copy.copy(model)  # shares the weights
                twin.resize = resize
                opened.append((twin, resize.mode, _open(twin, images, IMAGENET_SHAPE, model.classes)))
        else:
            cases = _open(model, images, CIFAR_SHAPE, model.classes or CIFAR10_CLASSES)
            if cases.labels is None:
                raise InputError(f"{images} has no labels. Give CIFAR-10's test_batch.bin, or a labelled .npz file.")
            opened.append((model, None, cases))
    for model, _, cases in opened if check_accuracy else ():
        refuse_near_chance(model, cases)
    return [Subject(network_name(model), resize_mode, model, cases, seed) for model, resize_mode, cases in opened]


def is_imagenet_model(model: Model) -> bool:
    count = model.class_count(np.zeros((1, *(model.image_shape or IMAGENET_SHAPE)), np.uint8))
    if count not in (len(CIFAR10_CLASSES), IMAGENET_CLASS_COUNT):
        raise InputError(f"{model.name} has {count:,} classes. Give models with 10 (CIFAR-10) or 1,000 (ImageNet).")
    if model.rule() != TopClasses():
        raise InputError(f"The paper's models pick one class, and {model.name} is read as tags. Add --no-multilabel.")
    return count == IMAGENET_CLASS_COUNT


def _open(model: Model, images: Path, shape: ImageShape, classes: Sequence[str] | None) -> Cases:
    table = images / "labels.csv"
    cases = open_cases(
        images,
        table if table.is_file() else None,
        shape=model.image_shape or shape,
        resize=model.resize,
        classes=classes,
        class_count=model.class_count,
    )
    cases.check_classes(model.class_count(cases.blank()))
    return cases
