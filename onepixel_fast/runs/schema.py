"""What each field of a run's files may hold. Whatever passes here is safe for the rest of the package to read."""

from collections.abc import Callable, Mapping
from itertools import chain
from types import NoneType
from typing import Any

from onepixel_fast.core.case import SPACES
from onepixel_fast.core.limits import MAX_PIXELS
from onepixel_fast.core.result import STATUSES
from onepixel_fast.core.rules import MultiLabel, Threshold, TopClasses
from onepixel_fast.data.images.resize import FILTERS, MODES, ROUNDINGS

Check = Callable[[Any], bool]
Fields = Mapping[str, "Check | Fields"]

_ABSENT = object()


def _of(*kinds: type) -> Check:
    return lambda value: type(value) in kinds


def _whole(least: int = 0, most: int = 2**53) -> Check:
    return lambda value: type(value) is int and least <= value <= most


def _number(least: float, most: float) -> Check:
    return lambda value: type(value) in (int, float) and least <= value <= most


def _among(*choices: object) -> Check:
    return choices.__contains__


def _either(first: Check, second: Check) -> Check:
    return lambda value: first(value) or second(value)


def _nullable(check: Check) -> Check:
    return lambda value: value is None or check(value)


def _optional(check: Check) -> Check:
    return lambda value: value is _ABSENT or check(value)


def _list(check: Check, *lengths: int) -> Check:
    return lambda value: type(value) is list and (not lengths or len(value) in lengths) and all(map(check, value))


def _rows(kinds: set[type], *widths: int) -> Check:
    """A list of lists of numbers. Most of a line is in these, so they are checked without a call for each number."""
    allowed = set(widths)
    return lambda value: (
        value == []
        or (
            type(value) is list
            and set(map(type, value)) == {list}
            and set(map(len, value)) <= allowed
            and set(map(type, chain.from_iterable(value))) <= kinds
        )
    )


def _object(fields: Fields) -> Check:
    return lambda value: fault(value, fields) is None


def _is_threshold(value: Any) -> bool:
    return type(value) is float and 0 < value < 1


def _is_rule(value: Any) -> bool:
    if type(value) is not dict or not _text(value.get("name")):
        return False
    fields = _RULES.get(value["name"])
    return fields is not None and value.keys() == {"name", *fields} and fault(value, fields) is None


def _is_shape(value: Any) -> bool:
    return _sizes(value) and value[2] in (1, 3)


_text, _flag, _count, _real = _of(str), _of(bool), _whole(), _number(-1e300, 1e300)
_some_text, _some_count, _counts = _of(str, NoneType), _nullable(_count), _list(_count)
_probability, _edits, _sizes = _number(0, 1), _rows({int}, 3, 5), _list(_whole(1, 2**24), 3)

_RULES: dict[str, Fields] = {
    TopClasses.name: {"top": _whole(1)},
    Threshold.name: {"threshold": _is_threshold},
    MultiLabel.name: {"thresholds": lambda value: bool(value) and _list(_is_threshold)(value)},
}
_RESIZE: Fields = {
    "mode": _among(*MODES),
    "filter": _among(*FILTERS),
    "crop_fraction": _number(0.1, 1),
    "rounding": _optional(_among(*ROUNDINGS)),
}
_PREPROCESSING: Fields = {"scale": _real, "mean": _list(_real, 1, 3), "std": _list(_real, 1, 3), "bgr": _flag}
_FAST_PATH: Fields = {
    **dict.fromkeys(("cone", "screen"), _flag),
    **dict.fromkeys(("reason", "fault", "no_screen"), _some_text),
    "precision": _optional(_text),
}

MANIFEST: Fields = {
    "settings": {
        "pixels": _whole(1, MAX_PIXELS),
        "budget": _whole(1),
        **dict.fromkeys(("strategy", "stop", "precision"), _text),
        "strategy_settings": _of(dict),
        "seed": _of(int),
        "fewest": _flag,
        "target": _either(_count, _among(None, "all", "per image")),
        "rule": _is_rule,
        "space": _among(*SPACES),
    },
    "model": {
        **dict.fromkeys(("name", "kind"), _text),
        **dict.fromkeys(("location", "sha256", "layout", "output"), _some_text),
        "preprocessing": _nullable(_object(_PREPROCESSING)),
        "image_shape": _nullable(_is_shape),
        "scores": _text,
        "threshold": _nullable(_list(_is_threshold)),
        "multilabel": _nullable(_flag),
        "classes": _nullable(_list(_text)),
        "resize": _RESIZE,
    },
    "inputs": {
        "count": _count,
        "sha256": _some_text,
        "image_shape": _is_shape,
        "resize": _RESIZE,
        "labelled": _flag,
        "order": _text,
        "selection": _optional(_some_text),
    },
    "images": _count,
    "device": _text,
    "versions": _of(dict),
    "reading": _some_text,
    "fast_path": _nullable(_object(_FAST_PATH)),
    "version_1_budget": _some_count,
}

LINE: Fields = {
    **dict.fromkeys(("index", "queries", "evaluations", "budget", "screened"), _count),
    **dict.fromkeys(("label", "target", "predicted", "first_success", "tag_count"), _some_count),
    **dict.fromkeys(("reason", "png", "image_sha256", "mask"), _some_text),
    **dict.fromkeys(("confidence", "label_probability"), _nullable(_probability)),
    **dict.fromkeys(("edits", "replaced", "spares"), _edits),
    **dict.fromkeys(("tags", "clean_tags"), _nullable(_counts)),
    "id": _text,
    "status": _among(*STATUSES),
    "clean_classes": _counts,
    "clean_probabilities": _list(_probability),
    "clean_right": _nullable(_flag),
    "history": _rows({int, float}, 2),
    "descent": _list(_list(_count, 2)),
    "image_shape": _nullable(_is_shape),
    "given_label": _either(_some_count, _counts),
    "given_target": _either(_count, _among(None, "all")),
    "image_results": _whole(1),
}


def fault(stored: Any, fields: Fields, within: str = "") -> str | None:
    """What is wrong with the first field that is amiss. Fields that are not named here may hold anything."""
    if type(stored) is not dict:
        return f"{within.rstrip('.') or 'it'} is not an object"
    for name, check in fields.items():
        value = stored.get(name, _ABSENT)
        if not callable(check):
            if inner := fault(value, check, f"{within}{name}."):
                return inner
        elif not check(value):
            return f"it lacks {within}{name}" if value is _ABSENT else f"{within}{name} has the wrong form"
    return None


def line_fault(record: Any, has_tags: bool) -> str | None:
    if found := fault(record, LINE):
        return found
    scored = len(record["clean_classes"])
    if scored != len(record["clean_probabilities"]) or not (scored or record["status"] == "skipped"):
        return "its clean scores are not whole"
    if scored and (record["image_shape"] is None or record["tags" if has_tags else "label"] is None):
        return "it lacks its image's shape, or a label of the run's kind"
    if record["label" if has_tags else "tags"] is not None:
        return "its label is not of the run's kind"
    if has_tags and scored:
        for tags in (record["tags"], record["clean_tags"] or [], {record["predicted"]} - {None}):
            if len(set(tags)) != len(tags) or max(tags, default=0) >= (record["tag_count"] or 0):
                return "it names a tag twice, or one that the model lacks"
    return None
