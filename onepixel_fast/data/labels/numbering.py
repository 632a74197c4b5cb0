"""From the names and numbers that people give classes to the model's indices."""

from collections.abc import Callable, Collection, Iterable, Sequence
from numbers import Real
from typing import Any

import numpy as np

from onepixel_fast.core.errors import InputError
from onepixel_fast.data.labels.names import ClassFinder, plain
from onepixel_fast.data.labels.tables import whole_number

NO_LABELS = "none"  # sets aside the labels that came with the images
Name = int | str


def as_name(value: Any, role: str) -> Name:
    if isinstance(value, str | bytes):
        return value.decode(errors="replace") if isinstance(value, bytes) else str(value)
    value = value.item() if getattr(value, "shape", None) == () else value
    if not isinstance(value, Real | np.bool_) or not float(value).is_integer():
        raise InputError(f"The {role} {value!r} is not a class; give a whole number or a class name.")
    return int(float(value))


def telling_names(classes: Sequence[str] | None) -> Sequence[str] | None:
    """None for names such as LABEL_0 and LABEL_1, which say no more than the indices do."""
    if classes and all(plain(name) in (f"{index}", f"label {index}") for index, name in enumerate(classes)):
        return None
    return classes


def look_up(names: Iterable[Name], classes: Sequence[str] | None, role: str) -> dict[Name, int]:
    """The index of each name that has one. Numbers are indices, unless all of them are also the names of classes."""
    names, classes = set(names), classes or ()
    finder = ClassFinder(classes)
    numbers = {name: number for name in names if (number := _number(name)) is not None}
    words = {name: index for name in names - numbers.keys() if (index := finder.find(str(name))) is not None}
    numbered = {whole_number(name): index for index, name in enumerate(classes)}
    if not numbered.keys() >= set(numbers.values()):
        return words | numbers
    by_name = {name: classes.index(name) if name in classes else numbered[number] for name, number in numbers.items()}
    # Numbers that only reorder the indices, or that name only some classes, leave an integer with two meanings.
    if None in numbered or numbered.keys() == set(range(len(classes))):
        integers = [name for name in numbers if isinstance(name, int)]
        twofold = [name for name in integers if by_name[name] != name]
        if twofold and max(integers) < len(classes):
            raise InputError(
                f"The {role} {twofold[0]} may be the class named '{twofold[0]}', or the class at that index, which is "
                f"named {classes[twofold[0]]!r}. Give the classes' names as text."
            )
    return words | by_name


def _number(name: Name) -> int | None:
    return name if isinstance(name, int) else whole_number(name)


def number_labels(
    names: Collection[Name], classes: Sequence[str] | None, class_count: Callable[[], int], where: Callable[[Name], str]
) -> tuple[dict[Name, int], list[str] | None]:
    """Each name's index; and the names, if it was their sorted order that numbered them."""
    known = look_up(names, classes, "label")
    unknown = sorted(str(name) for name in names if name not in known)
    if not unknown:
        return known, None
    label = f"The label {unknown[0]!r} (image {where(unknown[0])})"
    if any(_number(name) is not None for name in known):
        raise InputError(f"{label} is neither an index nor a class name; correct it.")
    if telling_names(classes) or known:
        assert classes
        others = f" (nor are {len(unknown) - 1:,} more)" if len(unknown) > 1 else ""
        cause = f"is not among the model's class names{others}, which begin {', '.join(map(repr, classes[:3]))}"
        if not all(name.isascii() for name in (*classes, *unknown)):
            cause += ". If a name looks garbled, save its file as UTF-8"
    elif len(unknown) != (count := class_count()):
        cause = (
            f"has no known index: the model has {count:,} unnamed classes, and the labels have {len(unknown):,} names"
        )
    elif len(set(map(plain, unknown))) < len(unknown):
        cause = "has no known index: some of the labels differ only in how they are written"
    else:
        return {name: index for index, name in enumerate(unknown)}, unknown
    raise InputError(
        f"{label} {cause}. List all the classes, in the model's order and as the labels spell them, with "
        f"--classes FILE (classes= in load_model); or use its own answers with --labels {NO_LABELS}."
    )
