"""Version 1 folders, read as if they were of today's format, and the fixes since that stop one from being resumed.

Nothing is rewritten on disk to open one.
"""

from collections.abc import Iterable
from typing import Any

from onepixel_fast.core.case import Case
from onepixel_fast.core.result import Result
from onepixel_fast.core.rules import MultiLabel
from onepixel_fast.data.images.resize import Resize

Json = dict[str, Any]


def manifest_from_version_1(stored: Json) -> Json:
    """Version 1 read every output as one class, took images in the input's order, and did not record its fast path."""
    return stored | {
        "settings": {"precision": "auto", "space": "input", "rule": {"name": "classes", "top": 1}} | stored["settings"],
        "model": {"threshold": None, "multilabel": False} | stored["model"],
        "inputs": {"order": "input"} | stored["inputs"],
        "reading": None,
        "fast_path": None,
        "version_1_budget": stored["settings"]["budget"],
    }


def line_from_version_1(record: Json, budget: int, fewest: bool) -> Json:
    """A resumed run holds lines of both versions, and one that lacks a budget is of the first."""
    status, classes = record["status"], record["clean_classes"]
    right = classes[0] == record["label"] if status == "skipped" and classes else status != "misclassified"
    found_at = record["queries"] if fewest else record["first_success"] or record["queries"]
    return {
        "clean_right": right if classes else None,
        "budget": budget if classes else 0,
        "screened": 0,
        "descent": [[found_at, len(record["edits"])]] if status == "fooled" else [],
        **dict.fromkeys(("tags", "clean_tags", "tag_count")),
        "spares": [],
    } | record


def changed_rule(settings: Json, results: Iterable[Result]) -> str | None:
    """Why today's reading of the model's scores would not have given a version 1 run's results."""
    if settings["rule"]["name"] == MultiLabel.name:
        return (
            "it read the model's independent sigmoids as one class, and they are now read as tags "
            "(multilabel=False, or --no-multilabel, reads them as it did)"
        )
    for result in results:
        best = zip(result.clean_classes, result.clean_probabilities, strict=True)
        tied = (index for index, probability in best if probability == result.clean_probabilities[0])
        if result.attacked and min(tied) != result.label:
            return (
                f"it counted image {result.id!r} as right since its label ties for first, and a tie now goes to the "
                "model's own answer"
            )
    return None


def changed_image(case: Case, inputs: Json) -> str | None:
    """Why an image that version 1 attacked has other pixels today, where that is our doing."""
    if case.problem is not None and "16-bit" in case.problem:
        return f"it read image {case.id!r} as nearly black, and now {case.problem}"
    if case.image is not None and Resize.from_description(inputs["resize"]).crops:
        return (
            f"the pixels of image {case.id!r} differ, since the resize before a crop now rounds as timm, "
            "torchvision and transformers do (unless the image itself has changed)"
        )
    return None


def changed_reading(name: str) -> str:
    return (
        f"the same model file now gives image {name!r} other scores, since version 1 misread its input or output "
        "(the class order of a ZipMap, a label output, or 8-bit values)"
    )


def remark(recorded: Json, model: Json, format_version: int) -> str:
    """What to add to a list of differences that the user may not have made."""
    if format_version != 1 or recorded["sha256"] != model["sha256"]:
        return ""
    if recorded["classes"] not in (None, model["classes"]):
        return " (version 1 sorted a ZipMap's classes, and did not match the names that a model carries)"
    if any(recorded[name] != model[name] for name in ("preprocessing", "resize")):
        return " (version 1 read less of the model's own preprocessing; run.json has the values that it used)"
    return ""
