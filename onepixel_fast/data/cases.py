"""A run's input as a lazy sequence of cases, each at the model's size or as given."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, overload

import numpy as np

from onepixel_fast.core.case import Case
from onepixel_fast.core.edits import Image, ImageShape
from onepixel_fast.core.errors import InputError
from onepixel_fast.core.limits import MAX_PHOTO_PIXELS, MAX_PHOTO_SIDE, check_count, check_shape
from onepixel_fast.data.images.formats import open_source
from onepixel_fast.data.images.pictures import UnreadableImageError
from onepixel_fast.data.images.resize import Resize, resized
from onepixel_fast.data.images.sources import Source
from onepixel_fast.data.labels.labels import Labels, resolve_labels, resolve_target
from onepixel_fast.data.masks import Masks, resolve_masks


@dataclass(frozen=True, eq=False)
class Cases(Sequence[Case]):
    """An image is read each time that its case is asked for, and is not kept."""

    source: Source
    shape: ImageShape
    resize: Resize
    classes: Sequence[str] | None
    labels: Labels | None
    target: int | Literal["all"] | list[int] | None
    masks: Masks | None
    space: str = "input"
    limit: int | None = None
    mixed: bool = False  # the classes take turns; otherwise images come in the order of the input

    def __len__(self) -> int:
        return self.available if self.limit is None else min(self.limit, self.available)

    @property
    def available(self) -> int:
        """How many images the input has, whatever the limit."""
        return len(self.source.pixels.ids)

    @overload
    def __getitem__(self, position: int) -> Case: ...
    @overload
    def __getitem__(self, position: slice) -> list[Case]: ...
    def __getitem__(self, position: int | slice) -> Case | list[Case]:
        chosen = self.indices[position]
        return self.at(chosen) if isinstance(chosen, int) else [self.at(index) for index in chosen]

    @cached_property
    def indices(self) -> Sequence[int]:
        """Where in the input each case is, in the order of their turns. A higher limit extends a lower."""
        if not self.mixed:
            return range(len(self))
        ids = self.source.pixels.ids
        folders = [name.rpartition("/")[0] for name in ids]
        groups = self.labels.indices if self.labels else folders
        turns: Counter[object] = Counter()

        def turn(group: object) -> int:
            turns[group] += 1
            return turns[group]

        return np.argsort([turn(group) for group in groups], kind="stable")[: len(self)].tolist()

    def first(self, limit: int | None) -> Cases:
        return replace(self, limit=None if limit is None else check_count("limit", limit, 1))

    def blank(self) -> Image:
        """A batch of one black image, to ask a model how many classes it has."""
        return _blank(self.shape)

    def check_classes(self, count: int) -> None:
        """Refuse a label or a target that the model does not have, before any image is attacked."""
        ids, allowed = self.source.pixels.ids, f"the model's {count:,} classes are 0 to {count - 1:,}"
        if self.labels is not None:
            for name, label in zip(ids, self.labels.indices, strict=True):
                indices = () if label is None else label if isinstance(label, tuple) else (label,)
                if outside := [index for index in indices if not 0 <= index < count]:
                    raise InputError(
                        f"The label {outside[0]} of image {name} (from {self.labels.origin}) is out of range: "
                        f"{allowed}. Number the labels as the model's outputs, or name the classes with --classes FILE."
                    )
        for target in self.target if isinstance(self.target, list) else [self.target]:
            if isinstance(target, int) and not 0 <= target < count:
                raise InputError(f"The target {target} is out of range: {allowed}. Choose one of those.")

    def check_masks(self) -> None:
        """Refuse a mask of the wrong size before any image is attacked, as far as the files' headers tell."""
        if self.masks is not None:
            for index in self.indices:
                size = self.masks.input_size or self.source.pixels.size(index)
                if size and not self.masks.may_fit(index, size):
                    self.at(index)  # it refuses, with both sizes as they are upright

    def describe(self) -> dict[str, Any]:
        location = self.source.location
        return {
            "source": str(location.absolute()) if location else self.source.kind,
            "count": self.available,
            "limit": self.limit,
            "sha256": self.source.pixels.fingerprint(),
            "image_shape": list(self.shape),
            "resize": self.resize.describe(),
            "labelled": self.labels is not None,
        }

    def at(self, index: int) -> Case:
        """The case of the image at this place in the input, whatever the order and the limit."""
        case = Case(
            index,
            self.source.pixels.ids[index],
            image=None,
            label=self.labels.indices[index] if self.labels else None,
            target=self.target[index] if isinstance(self.target, list) else self.target,
        )
        if self.labels and case.label is None:
            return replace(case, problem=f"it has no label in {self.labels.origin}")
        try:
            image = self.source.pixels.read(index, self.shape.channels)
        except UnreadableImageError as error:
            return replace(case, problem=f"it cannot be read: {error}")
        height, width, _ = image.shape
        if self.space == "input":
            image = resized(image, self.shape, self.resize)
        elif height * width > MAX_PHOTO_PIXELS or max(height, width) > MAX_PHOTO_SIDE:
            limit = f"{MAX_PHOTO_PIXELS:,} pixels, and {MAX_PHOTO_SIDE:,} a side"
            return replace(case, problem=f"it is {height:,}x{width:,}, and a photo edited as given may have {limit}")
        else:
            case = replace(case, input_shape=self.shape)
        return replace(case, image=image, mask=self.masks.at(index, image.shape[:2]) if self.masks else None)


def open_cases(
    images: Any,
    labels: Any = None,
    *,
    shape: ImageShape | None,
    resize: Resize,
    classes: Sequence[str] | None,
    class_count: Callable[[Image], int],
    channels: int | None = None,
    target: Any = None,
    mask: Any = None,
    space: str = "input",
    multilabel: bool | Callable[[Image], bool | None] | None = False,
) -> Cases:
    """With no shape, it comes from the images. `class_count` is called only where the labels' form needs it.

    `multilabel` makes each label a tuple of tags. None does so for a model that only looks multi-label, and asks if
    the labels give one class an image.
    """
    source = open_source(images, shape, may_enlarge=resize.stated)
    size = check_shape(shape or source.pixels.own_shape(channels))
    count = len(source.pixels.ids)
    multilabel = multilabel(_blank(size)) if callable(multilabel) else multilabel
    resolved = resolve_labels(labels, source, classes, lambda: class_count(_blank(size)), multilabel)
    names = classes or (resolved.classes if resolved else None)
    masks = None if mask is None else resolve_masks(mask, source.pixels.ids, size[:2] if space == "input" else None)
    return Cases(source, size, resize, names, resolved, resolve_target(target, count, names), masks, space)


def _blank(shape: ImageShape) -> Image:
    return np.zeros((1, *shape), np.uint8)
