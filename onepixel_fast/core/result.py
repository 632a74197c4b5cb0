"""What an attack on one image, for one goal, came to."""

from dataclasses import dataclass
from typing import Literal

from onepixel_fast.core.edits import Edits, Image, apply_edits

Status = Literal["fooled", "not_found", "misclassified", "skipped"]


@dataclass(frozen=True, eq=False, slots=True)
class Result:
    """Classes and probabilities all come from the untouched model. An unreadable image has None for them."""

    index: int
    id: str
    label: int | None
    target: int | None
    status: Status
    edits: Edits  # the success, or else the closest attempt; (0, 2 + C) if nothing was tried
    replaced: Edits  # the same positions with their original colours
    predicted: int | None = None  # top class under the edits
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

    def apply(self, image: Image) -> Image:
        """A copy of the image, which must be at the model's input size, with the edits painted in."""
        return apply_edits(image, self.edits)
