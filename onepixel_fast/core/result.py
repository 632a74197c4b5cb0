"""What an attack on one image, for one goal, came to."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self, get_args

import numpy as np

from onepixel_fast.core.edits import Edits, Image, ImageShape, apply_edits
from onepixel_fast.core.errors import InputError

Status = Literal["fooled", "not_found", "misclassified", "skipped"]
STATUSES: tuple[Status, ...] = get_args(Status)
Tags = tuple[int, ...]  # the tags that are present, in rising order
Record = dict[str, Any]


@dataclass(frozen=True, eq=False, slots=True)
class Result:
    """Classes and probabilities all come from the untouched model. An unreadable image has None for them."""

    index: int
    id: str
    label: int | None  # None for a multi-label model, which has `tags`
    target: int | None
    status: Status
    edits: Edits  # the success, or else the closest attempt; (0, 2 + C) if nothing was tried
    replaced: Edits  # the same positions with their original colours
    predicted: int | None = None  # the answer under the edits, or the tag that changed
    confidence: float | None = None  # its probability
    label_probability: float | None = None  # the label's probability under the edits
    queries: int = 0
    evaluations: int = 0
    first_success: int | None = None  # the query of the first confirmed success, under any stop rule
    reason: str | None = None  # why it was skipped
    clean_classes: tuple[int, ...] = ()  # the top five before any edit, best first
    clean_probabilities: tuple[float, ...] = ()
    history: tuple[tuple[int, float], ...] = ()  # (queries, best fitness) after each round that raised it
    png: str | None = None  # relative to the run folder
    image_shape: ImageShape | None = None  # after any resizing; the edits' rows and columns count in it
    clean_right: bool | None = None  # whether the model was right before any edit; None if it never saw the image
    budget: int = 0  # the most queries that its search was allowed
    screened: int = 0  # moves that the screen ranked; they are not queries
    descent: tuple[tuple[int, int], ...] = ()  # (queries, pixels) at the first success, and at each smaller one
    spares: tuple[tuple[int, ...], ...] = ()  # promising edits, best first, for a later search to go on from
    tags: Tags | None = None  # this and the next two are for a multi-label model: the true tags,
    clean_tags: Tags | None = None  # the model's own before any edit,
    tag_count: int | None = None  # and how many it knows

    @property
    def truth(self) -> int | Tags | None:
        """The label, or the true tags."""
        return self.label if self.tags is None else self.tags

    @property
    def attacked(self) -> bool:
        return self.status in ("fooled", "not_found")

    @property
    def pixels(self) -> int | None:
        """How many the success changes. None if there is none."""
        return len(self.edits) if self.status == "fooled" else None

    @property
    def clean_label_probability(self) -> float | None:
        """None for tags, and for an attacked image whose label was outside the first five."""
        if self.label in self.clean_classes:
            return dict(zip(self.clean_classes, self.clean_probabilities, strict=False)).get(self.label)
        return None if len(self.edits) else self.label_probability

    def apply(self, image: Image) -> Image:
        """A copy of the image, which must be at the model's input size, with the edits painted in."""
        given, shape = np.shape(image), self.image_shape
        if shape is not None and given != shape and (*given, 1) != shape:
            raise InputError(
                f"These edits are for an image of shape {tuple(shape)}, as the model saw it, and this one has {given}. "
                "Resize it as the attack did, or use the PNG that a run folder (out=) holds."
            )
        return apply_edits(image, self.edits)

    def record(self) -> Record:
        """The fields as plain values that strict JSON can hold."""
        return {
            "index": int(self.index),
            "id": self.id,
            "label": _whole(self.label),
            "target": _whole(self.target),
            "status": self.status,
            "edits": self.edits.tolist(),
            "replaced": self.replaced.tolist(),
            "predicted": _whole(self.predicted),
            "confidence": _finite(self.confidence),
            "label_probability": _finite(self.label_probability),
            "queries": int(self.queries),
            "evaluations": int(self.evaluations),
            "first_success": _whole(self.first_success),
            "reason": self.reason,
            "clean_classes": list(map(int, self.clean_classes)),
            "clean_probabilities": list(map(float, self.clean_probabilities)),
            "history": [[int(queries), float(fitness)] for queries, fitness in self.history if math.isfinite(fitness)],
            "png": self.png,
            "image_shape": None if self.image_shape is None else list(self.image_shape),
            "clean_right": self.clean_right,
            "budget": int(self.budget),
            "screened": int(self.screened),
            "descent": list(map(list, self.descent)),
            "spares": list(map(list, self.spares)),
            "tags": None if self.tags is None else list(self.tags),
            "clean_tags": None if self.clean_tags is None else list(self.clean_tags),
            "tag_count": _whole(self.tag_count),
        }

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        """The inverse of `record`."""
        if record["status"] not in STATUSES:
            raise ValueError(f"unknown status {record['status']!r}")
        shape = None if record["image_shape"] is None else ImageShape(*map(int, record["image_shape"]))
        width = 2 + (shape.channels if shape else 3)  # an empty list of edits does not show it
        return cls(
            index=int(record["index"]),
            id=str(record["id"]),
            label=_whole(record["label"]),
            target=_whole(record["target"]),
            status=record["status"],
            edits=_edits(record["edits"], width),
            replaced=_edits(record["replaced"], width),
            predicted=_whole(record["predicted"]),
            confidence=_finite(record["confidence"]),
            label_probability=_finite(record["label_probability"]),
            queries=int(record["queries"]),
            evaluations=int(record["evaluations"]),
            first_success=_whole(record["first_success"]),
            reason=record["reason"],
            clean_classes=tuple(map(int, record["clean_classes"])),
            clean_probabilities=tuple(map(float, record["clean_probabilities"])),
            history=tuple(map(tuple, record["history"])),
            png=None if record["png"] is None else str(record["png"]),
            image_shape=shape,
            clean_right=None if record["clean_right"] is None else bool(record["clean_right"]),
            budget=int(record["budget"]),
            screened=int(record["screened"]),
            descent=tuple((int(queries), int(pixels)) for queries, pixels in record["descent"]),
            spares=tuple(map(tuple, _edits(record["spares"], width).tolist())),
            tags=_tags(record["tags"]),
            clean_tags=_tags(record["clean_tags"]),
            tag_count=_whole(record["tag_count"]),
        )

    def __eq__(self, other: object) -> bool:
        return self.record() == other.record() if isinstance(other, Result) else NotImplemented

    def __hash__(self) -> int:
        return hash((self.index, self.target))

    def __repr__(self) -> str:
        shown = ("index", "id", "label", "tags", "target", "status", "edits", "predicted", "confidence", "queries")
        record = self.record()
        fields = (f"{name}={record[name]!r}" for name in (*shown, "reason") if record[name] is not None)
        return f"Result({', '.join(fields)})"


def _whole(value: int | None) -> int | None:
    return None if value is None else int(value)


def _tags(indices: list[int] | None) -> Tags | None:
    return None if indices is None else tuple(map(int, indices))


def _finite(value: float | None) -> float | None:
    return float(value) if value is not None and math.isfinite(value) else None


def _edits(rows: list[list[int]], width: int) -> Edits:
    return np.array(rows, np.int32).reshape(len(rows), width)
