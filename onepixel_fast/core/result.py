"""What an attack on one image, for one goal, came to."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Self, get_args

import numpy as np

from onepixel_fast.core.edits import Edits, Image, ImageShape

Status = Literal["fooled", "not_found", "misclassified", "skipped"]
STATUSES: tuple[Status, ...] = get_args(Status)
Tags = tuple[int, ...]  # the tags that are present, in rising order
Record = dict[str, Any]

_PLAIN_FIELDS = (
    *("index", "id", "label", "target", "status", "predicted", "confidence", "label_probability", "queries"),
    *("evaluations", "first_success", "reason", "png", "clean_right", "budget", "screened", "tag_count"),
)


class Context(NamedTuple):
    """What all the results of a run share. It is in no record: `Results` hands it to each."""

    classes: Sequence[str] | None = None
    resize: Mapping[str, Any] | None = None  # how images were brought to the size that the edits count in
    space: str = "input"

    def class_name(self, index: int | None) -> str:
        if index is None:
            return ""
        return self.classes[index] if self.classes and 0 <= index < len(self.classes) else str(index)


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
    image_shape: ImageShape | None = None  # of the image that was edited; the edits' rows and columns count in it
    clean_right: bool | None = None  # whether the model was right before any edit; None if it never saw the image
    budget: int = 0  # the most queries that its search was allowed
    screened: int = 0  # moves that the screen ranked; they are not queries
    descent: tuple[tuple[int, int], ...] = ()  # (queries, pixels) at the first success, and at each smaller one
    spares: tuple[tuple[int, ...], ...] = ()  # promising edits, best first, for a later search to go on from
    tags: Tags | None = None  # this and the next two are for a multi-label model: the true tags,
    clean_tags: Tags | None = None  # the model's own before any edit,
    tag_count: int | None = None  # and how many it knows
    context: Context = Context()  # noqa: RUF009 (a tuple)

    @property
    def truth(self) -> int | Tags | None:
        """The label, or the true tags."""
        return self.label if self.tags is None else self.tags

    @property
    def space(self) -> str:
        """Whose pixels the edits are: "input" for the model's input, "original" for the image as it was given."""
        return self.context.space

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

    @property
    def fits(self) -> bool:
        """Whether its edits lie in its image. Only a damaged record's do not."""
        height, width, _ = self.image_shape or (0, 0, 0)
        return all(
            0 <= row < height and 0 <= column < width and 0 <= min(colour) <= max(colour) <= 255
            for row, column, *colour in (*self.edits.tolist(), *self.replaced.tolist())
        )

    def apply(self, image: Any) -> Image:
        """A uint8 copy of the image with the edits painted in, after any resizing that the attack did.

        It takes what `attack` takes for one image. An array or tensor of the right size keeps its layout.
        """
        from onepixel_fast.data.images.painting import paint_one

        return paint_one(self, image, self.context.resize)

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
        shape = None if record["image_shape"] is None else ImageShape(*record["image_shape"])
        width = 2 + (shape.channels if shape else 3)  # an empty list of edits does not show it
        return cls(
            **{name: record[name] for name in _PLAIN_FIELDS},
            edits=_edits(record["edits"], width),
            replaced=_edits(record["replaced"], width),
            clean_classes=tuple(record["clean_classes"]),
            clean_probabilities=tuple(record["clean_probabilities"]),
            history=tuple(map(tuple, record["history"])),
            image_shape=shape,
            descent=tuple(map(tuple, record["descent"])),
            spares=tuple(map(tuple, _edits(record["spares"], width).tolist())),
            tags=_tags(record["tags"]),
            clean_tags=_tags(record["clean_tags"]),
        )

    def __eq__(self, other: object) -> bool:
        return self.record() == other.record() if isinstance(other, Result) else NotImplemented

    def __hash__(self) -> int:
        return hash((self.index, self.target))

    def __repr__(self) -> str:
        shown = ("index", "id", "label", "tags", "target", "status", "edits", "predicted", "confidence", "queries")
        record = self.record()
        record["space"] = None if self.space == "input" else self.space
        fields = (f"{name}={record[name]!r}" for name in (*shown, "reason", "space") if record[name] is not None)
        return f"Result({', '.join(fields)})"

    def _repr_html_(self) -> str:
        from onepixel_fast.core.notebook import result_html

        return result_html(self)


def _whole(value: int | None) -> int | None:
    return None if value is None else int(value)


def _tags(indices: list[int] | None) -> Tags | None:
    return None if indices is None else tuple(map(int, indices))


def _finite(value: float | None) -> float | None:
    return float(value) if value is not None and math.isfinite(value) else None


def _edits(rows: list[list[int]], width: int) -> Edits:
    return np.array(rows, np.int32).reshape(len(rows), width)
