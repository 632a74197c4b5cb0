"""Labels and targets, in any of their forms, turned into class indices."""

import os
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import compress
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from onepixel_fast.core.case import Label
from onepixel_fast.core.errors import InputError
from onepixel_fast.data.images.array_files import load_one_array
from onepixel_fast.data.images.arrays import to_numpy
from onepixel_fast.data.images.sources import Source
from onepixel_fast.data.labels.columns import SEVERAL_TAGS, Marks, class_cells, marks, tag_cells
from onepixel_fast.data.labels.image_names import ImageFinder, split_named
from onepixel_fast.data.labels.label_files import LabelTable, frame_table, read_table
from onepixel_fast.data.labels.numbering import NO_LABELS, Name, as_name, look_up, number_labels, telling_names
from onepixel_fast.data.labels.tags import as_marks, is_collection, tag_lists


class Labels(NamedTuple):
    indices: list[Label | None]  # None where an image has no label
    origin: str
    classes: Sequence[str] | None  # the model's, or the labels' own where their order numbered them


def resolve_labels(
    labels: Any, source: Source, classes: Sequence[str] | None, class_count: Callable[[], int], multilabel: bool | None
) -> Labels | None:
    """None where the model's own predictions stand in. `multilabel` is None for a model that only looks so."""
    if (isinstance(labels, str) and labels == NO_LABELS) or (labels is None and source.labels is None):
        return None
    origin = "the caller"
    if labels is None:
        labels, origin = source.labels() if callable(source.labels) else source.labels, str(source.labels_from)
        if source.label_names:
            labels = _renamed(labels, source.label_names, classes, class_count)
        if source.kind == "folder":
            _check_class_folders(source, classes, class_count)
    elif isinstance(labels, str | os.PathLike):
        path = Path(labels).expanduser()
        is_array = path.suffix.lower() in (".npy", ".npz")
        labels, origin = load_one_array(path, "labels") if is_array else read_table(path, source), path.name
    elif isinstance(labels, Mapping):
        labels = _by_id(labels, source)
    elif hasattr(labels, "columns") and hasattr(labels, "notna"):
        labels = frame_table(labels, source)

    reader = _Reader(source.pixels.ids, origin, classes, cache(class_count), multilabel)
    found = reader.table(labels) if isinstance(labels, LabelTable) else reader.values(labels)
    if found.indices and all(label is None for label in found.indices):
        raise InputError(f"No image has a label in {origin}; give each one a class index or name.")
    return found


def resolve_target(target: Any, count: int, classes: Sequence[str] | None) -> int | Literal["all"] | list[int] | None:
    if target is None:
        return None
    if isinstance(target, str) and target.strip().lower() == "all":
        return "all"
    single = to_numpy(target, "target").ndim == 0
    values = _one_each(target, 1 if single else count, "targets")
    if values and all(map(is_collection, values)) and all(sorted(row)[-2:] == [0, 1] for row in values):
        return [list(row).index(1) for row in values]  # one-hot
    names = [as_name(_alone(value), "target") for value in values]
    known = look_up(names, classes, "target")
    if unknown := [name for name in names if name not in known]:
        cure = f", or a name such as {classes[0]!r}" if classes else ", or add --classes FILE to use names"
        raise InputError(f"The target {unknown[0]!r} is not a class of the model; give 'all', an index{cure}.")
    return known[names[0]] if single else [known[name] for name in names]


@dataclass(frozen=True)
class _Reader:
    ids: Sequence[str]
    origin: str
    classes: Sequence[str] | None
    class_count: Callable[[], int]
    multilabel: bool | None

    def table(self, table: LabelTable) -> Labels:
        tagged = self.multilabel is not False
        if found := marks(table, telling_names(self.classes), tagged):
            return self._marks(found)
        if not tagged:
            return self.values(class_cells(table, self.ids))
        return self._tags(tag_cells(table), surely_tags=any(title.lower() == "tags" for title in table.titles))

    def values(self, labels: Any) -> Labels:
        if self.multilabel is not False:
            if len(self.ids) == 1 and is_collection(labels) and (len(labels) != 1 or isinstance(labels, set)):
                labels = labels if any(map(is_collection, labels)) else [labels]  # one image's tags
            values = _one_each(labels, len(self.ids), "labels")
            is_column = getattr(labels, "shape", ())[1:] == (1,)
            return self._tags(values, surely_tags=not is_column and any(map(is_collection, values)))
        values = [_alone(value) for value in _one_each(labels, len(self.ids), "labels")]
        if any(map(is_collection, values)):
            rows = [row for row in values if row is not None]
            if not all(isinstance(row, list | tuple) and all(mark in (0, 1) for mark in row) for row in rows):
                raise InputError(f"The labels from {self.origin} are not one class an image. {SEVERAL_TAGS}")
            return self._marks(Marks(values))
        return self._numbered([None if value is None else [as_name(value, "label")] for value in values])

    def _tags(self, values: Sequence[Any], surely_tags: bool) -> Labels:
        lists = tag_lists(values, self.classes)
        if self.multilabel is None and not surely_tags and all(len(tags) < 2 for tags in lists if tags):
            raise InputError(
                f"The model looks multi-label, but the labels from {self.origin} give one class an image. Load it "
                "with multilabel=True (--multilabel) if each tag is decided on its own, or with multilabel=False "
                "(--no-multilabel) if the highest score is its answer."
            )
        rows = as_marks(values, lists, self._count)
        return self._numbered(lists) if rows is None else self._marks(Marks(rows))

    def _count(self) -> int:
        return len(self.classes) if self.classes else self.class_count()

    def _marks(self, found: Marks) -> Labels:
        indices: list[Label | None] = []
        for name, row in zip(self.ids, found.rows, strict=True):
            if row is not None and len(row) != self._count():
                raise InputError(
                    f"The labels from {self.origin} have {len(row):,} columns of 0 and 1, but the model has "
                    f"{self._count():,} classes. Give one column a class, or name the classes with --classes FILE."
                )
            present = None if row is None else tuple(compress(range(len(row)), row))
            if self.multilabel is False and present and len(present) > 1:
                raise InputError(f"Image {name} has {len(present)} classes marked in {self.origin}. {SEVERAL_TAGS}")
            indices.append(present if self.multilabel is not False else present[0] if present else None)
        if found.titles:
            return Labels(indices, f"{self.origin}, numbered in the order of its columns", found.titles)
        return Labels(indices, self.origin, self.classes)

    def _numbered(self, lists: Sequence[list[Name] | None]) -> Labels:
        def where(name: Name) -> str:
            image = next(image for image, names in zip(self.ids, lists, strict=True) if names and name in names)
            return f"{image}, from {self.origin}"

        names = {name for names in lists if names for name in names}
        known, in_order = number_labels(names, self.classes, self.class_count, where)

        def label(names: list[Name]) -> Label:
            return known[names[0]] if self.multilabel is False else tuple(sorted({known[name] for name in names}))

        indices = [None if names is None else label(names) for names in lists]
        if in_order:
            return Labels(indices, f"{self.origin}, numbered in sorted order", in_order)
        return Labels(indices, self.origin, self.classes)


def _one_each(values: Any, count: int, name: str) -> list[Any]:
    if not isinstance(values, list | tuple):
        values = np.atleast_1d(to_numpy(values, name)).tolist()
    if len(values) != count:
        flat = " If the images are flattened rows, give their shape with --image-shape H,W,C." * (count == 1)
        raise InputError(f"There are {len(values):,} {name} for {count:,} images; give one per image.{flat}")
    return [value.tolist() if hasattr(value, "tolist") else value for value in values]


def _alone(value: Any) -> Any:
    return value[0] if isinstance(value, list | tuple) and len(value) == 1 else value


def _by_id(labels: Mapping[Any, Any], source: Source) -> list[Any]:
    names, ids = [str(name) for name in labels], source.pixels.ids
    values = _one_each(list(labels.values()), len(names), "labels")
    assigned = ImageFinder(ids, source.location if source.named_files else None).assign(names, "labels")
    for image, positions in zip(ids, assigned, strict=True):
        if other := next((at for at in positions if values[at] != values[positions[0]]), None):
            raise InputError(f"labels: {image} has two, under {names[positions[0]]!r} and {names[other]!r}; keep one.")
    return [values[positions[0]] if positions else None for positions in assigned]


def _renamed(
    labels: list[Any], names: Sequence[str], classes: Sequence[str] | None, class_count: Callable[[], int]
) -> list[Any]:
    """A dataset numbers its own classes. Their names decide where the model knows them, or has other classes."""
    if not all(label in range(len(names)) for label in labels):
        return labels
    is_known = telling_names(classes) and any(not name.isdigit() for name in map(str, look_up(names, classes, "label")))
    if is_known or len(names) != (len(classes) if classes else class_count()):
        return [names[int(label)] for label in labels]
    return labels


def _check_class_folders(source: Source, classes: Sequence[str] | None, class_count: Callable[[], int]) -> None:
    """The folders at a data set's root are its parts, and its classes lie a level lower."""
    inner: defaultdict[str, set[str]] = defaultdict(set)
    for parts in (name.split("/") for name in source.pixels.ids if "/" in name):
        inner[parts[0]].update(parts[1:-1][:1])
    known = look_up(inner, classes, "label")
    if len(known) == len(inner):
        return
    splits = {name: split for name in inner if (split := split_named(name))}
    shared = set.intersection(*inner.values())
    are_splits = len(set(splits.values())) > 1 or len(splits) == len(inner) or bool({"test", "val"} & inner.keys())
    if are_splits or (len(shared) > 1 and not any(map(split_named, shared)) and len(shared) == class_count()):
        example = min(splits or inner, key=lambda name: (splits.get(name) == "train", name))
        raise InputError(
            f"The folders in {source.location} ({', '.join(list(inner)[:4])}) look like parts of a data set, not its "
            f"classes. Give one of them, such as {Path(source.location or '', example)}; or name the classes with "
            f"--classes FILE; or use the model's own answers with --labels {NO_LABELS}."
        )
