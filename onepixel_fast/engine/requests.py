"""How searches talk to the batcher. They are generators that yield what they need scored and are sent the scores."""

from collections.abc import Generator
from typing import NamedTuple, TypeAlias, TypeVar

from onepixel_fast.core.edits import Edits, Scores


class Confirm(NamedTuple):
    """Candidates for the untouched model. Bare edits go to the fast path."""

    candidates: Edits


Outcome = TypeVar("Outcome")
Steps: TypeAlias = Generator[Edits | Confirm, Scores, Outcome]


def confirm(edits: Edits) -> Steps[Scores]:
    """The untouched model's row of scores for one candidate."""
    scores = yield Confirm(edits[None])
    return scores[0]
