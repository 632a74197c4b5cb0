"""Older run folders, read as if they were of today's format. Nothing is rewritten on disk to open one."""

from typing import Any

Json = dict[str, Any]


def manifest_from_version_1(stored: Json) -> Json:
    """Version 1 read every output as one class, took images in the input's order, and did not record its fast path."""
    return stored | {
        "settings": {"precision": "auto", "rule": {"name": "classes", "top": 1}} | stored["settings"],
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
