"""Labels and targets, given as indices or as names, turned into class indices."""

import os
from collections.abc import Callable, Mapping, Sequence
from numbers import Real
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from onepixel_fast.core.errors import InputError
from onepixel_fast.data.images.array_files import load_one_array
from onepixel_fast.data.images.arrays import to_numpy
from onepixel_fast.data.images.sources import Source
from onepixel_fast.data.labels.classes import ClassFinder
from onepixel_fast.data.labels.label_files import ImageFinder, labels_by_name, labels_in_order
from onepixel_fast.data.labels.tables import whole_number

NO_LABELS = "none"  # sets aside the labels that came with the images


class Labels(NamedTuple):
    indices: list[int | None]  # None where an image has no label
    origin: str
    classes: Sequence[str] | None  # the model's, or the labels' own where sorted order numbered them


def resolve_labels(
    labels: Any, source: Source, classes: Sequence[str] | None, class_count: Callable[[], int]
) -> Labels | None:
    """None where the model's own predictions stand in."""
    ids = source.pixels.ids
    if (isinstance(labels, str) and labels == NO_LABELS) or (labels is None and source.labels is None):
        return None
    if labels is None:
        values, origin = _one_each(source.labels, len(ids), "labels"), str(source.labels_from)
    elif isinstance(labels, str | os.PathLike):
        path = Path(labels).expanduser()
        values, origin = _from_file(path, source), path.name
    elif isinstance(labels, Mapping):
        entries = ((str(name), label, "labels") for name, label in labels.items())
        values, origin = ImageFinder(ids, source.location).assign(entries), "the caller"
    else:
        values, origin = _one_each(labels, len(ids), "labels"), "the caller"

    if values and all(value is None for value in values):
        raise InputError(f"No image has a label in {origin}; give each one a class index or name.")
    if classes and _are_numbered_names(values, classes):
        values = [str(value) for value in values]
    texts = sorted({value for value in values if isinstance(value, str)})
    known = _look_up(texts, classes)
    if unknown := [text for text in texts if text not in known]:
        where = f"{ids[values.index(unknown[0])]}, from {origin}"
        if any(whole_number(text) is not None for text in known):
            raise InputError(
                f"The label {unknown[0]!r} (image {where}) is neither an index nor a class name; correct it."
            )
        in_order = {text: index for index, text in enumerate(texts)}
        count = class_count()
        if len(texts) != count or not known.items() <= in_order.items():
            raise _unknown_names(unknown, len(texts), count, classes, where)
        known, origin, classes = in_order, f"{origin}, numbered in sorted order", texts
    return Labels([_index(value, known, "label") for value in values], origin, classes)


def resolve_target(target: Any, count: int, classes: Sequence[str] | None) -> int | Literal["all"] | list[int] | None:
    if target is None:
        return None
    if isinstance(target, str) and target.strip().lower() == "all":
        return "all"
    single = to_numpy(target, "target").ndim == 0
    values = _one_each(target, 1 if single else count, "targets")
    known = _look_up([value for value in values if isinstance(value, str)], classes)
    indices = []
    for value in values:
        if (index := _index(value, known, "target")) is None:
            names = f", or a name such as {classes[0]!r}" if classes else ", or add --classes FILE to use names"
            raise InputError(f"The target {value!r} is not a class of the model; give 'all', an index{names}.")
        indices.append(index)
    return indices[0] if single else indices


def _from_file(path: Path, source: Source) -> list[Any]:
    ids = source.pixels.ids
    if path.suffix.lower() in (".npy", ".npz"):
        return _one_each(load_one_array(path, "labels"), len(ids), f"labels in {path}")
    return labels_by_name(path, ids, source.location) if source.named_files else labels_in_order(path, len(ids))


def _one_each(values: Any, count: int, name: str) -> list[Any]:
    plain_list = isinstance(values, list | tuple) and all(isinstance(value, str | int | None) for value in values)
    array = np.array(values, object) if plain_list else np.atleast_1d(to_numpy(values, name))
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    elif array.ndim == 2 and np.isin(array, (0, 1)).all() and (array.sum(axis=1) == 1).all():
        array = array.argmax(axis=1)  # one-hot
    if array.shape != (count,):
        flat = " If the images are flattened rows, give their shape with --image-shape H,W,C." * (count == 1)
        raise InputError(f"The {name} have shape {array.shape}, not ({count},); give one class per image.{flat}")
    return (array.astype(str) if array.dtype.kind == "S" else array).tolist()


def _are_numbered_names(values: list[Any], classes: Sequence[str]) -> bool:
    """A model fitted on the digits 3 and 8 has classes of those names, and such labels cannot be its indices."""
    numbers = {value for value in values if type(value) is int}
    return None not in values and max(numbers, default=0) >= len(classes) and set(map(str, numbers)) <= set(classes)


def _look_up(texts: Sequence[str], classes: Sequence[str] | None) -> dict[str, int]:
    """Numbers are indices, unless all of them are also the names of classes."""
    finder = ClassFinder(classes or ())
    numbers = {text: number for text in set(texts) if (number := whole_number(text)) is not None}
    named = {text: index for text in set(texts) if (index := finder.find(text)) is not None}
    return named if numbers.keys() <= named.keys() else named | numbers


def _index(value: Any, known: dict[str, int], role: str) -> int | None:
    if value is None or isinstance(value, str):
        return known.get(value) if value is not None else None
    if not isinstance(value, Real) or not float(value).is_integer():
        raise InputError(f"The {role} {value!r} is not a class; give a whole number or a class name.")
    return int(float(value))


def _unknown_names(
    unknown: list[str], distinct: int, count: int, classes: Sequence[str] | None, where: str
) -> InputError:
    others = f" (nor are {len(unknown) - 1:,} more)" if len(unknown) > 1 else ""
    cause = (
        f"is not among the model's class names{others}"
        if classes
        else f"has no known index: the model has {count:,} unnamed classes, and the labels have {distinct:,} names"
    )
    return InputError(
        f"The label {unknown[0]!r} (image {where}) {cause}. List all the classes, in the model's order, with "
        f"--classes FILE (classes= in load_model); or use its own answers with --labels {NO_LABELS}."
    )
