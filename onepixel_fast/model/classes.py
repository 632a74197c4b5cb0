"""Matching the classes that a user lists with those that a model carries or returns."""

import functools
from collections.abc import Sequence
from numbers import Integral
from typing import Any

from onepixel_fast.classifiers.revealed import Classes
from onepixel_fast.core.errors import InputError
from onepixel_fast.core.limits import check_count
from onepixel_fast.data.labels.classes import class_names
from onepixel_fast.data.labels.names import ClassFinder, plain
from onepixel_fast.data.labels.numbering import Name, as_name
from onepixel_fast.data.labels.tables import whole_number

_MOST_CLASSES = 10**6


def stated_classes(classes: Any) -> tuple[str, ...]:
    """A count stands for classes that are named by their indices."""
    if isinstance(classes, Integral):
        return tuple(map(str, range(check_count("classes", int(classes), 2, _MOST_CLASSES))))
    return class_names(classes)


def lookup(names: Sequence[str]) -> Classes:
    """A number is an index, unless all the classes are named by numbers."""
    finder = ClassFinder(names)
    numbered = {whole_number(name): index for index, name in enumerate(names)}
    if None in numbered:
        numbered = {index: index for index in range(len(names))}

    @functools.cache
    def index(name: Name) -> int:
        found = None if isinstance(name, int) else finder.find(name)
        found = numbered.get(name if isinstance(name, int) else whole_number(name)) if found is None else found
        if found is None:
            raise InputError(
                f"The model answered {name!r:.80}, which is not among the {len(names):,} classes given, which begin "
                f"{', '.join(map(repr, names[:3]))}. List them all with classes=, as the model spells them."
            )
        return found

    return Classes(len(names), lambda answer: index(as_name(answer, "model's answer")))


def positions(names: Sequence[str], own: Sequence[str]) -> list[int] | None:
    """Where each name is among the model's own. None unless they are the same names."""
    for spelling in (str, plain):
        places = {spelling(name): place for place, name in enumerate(own)}
        if len(names) == len(own) == len(places) and places.keys() == set(map(spelling, names)):
            return [places[spelling(name)] for name in names]
    return None


def refuse_other_order(names: Sequence[str], own: Sequence[str]) -> None:
    """For names that come with a model but are not tied to its outputs: either list may be the stale one."""
    if moved := [(at, place) for at, place in enumerate(positions(names, own) or ()) if at != place]:
        at, place = moved[0]
        raise InputError(
            f"classes (--classes) has {names[at]!r} at index {at}, but the model's own list has it at {place}. Leave "
            "out classes to use the model's order; if that list is wrong, add configs=False (--no-configs)."
        )
