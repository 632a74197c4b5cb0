"""How an image's work talks to the batcher. It is a generator that yields a request and is sent the scores."""

from collections.abc import Generator
from typing import NamedTuple

from onepixel_fast.core.edits import Edits, Scores
from onepixel_fast.strategies.base import Screening


class Confirm(NamedTuple):
    """Candidates for the untouched model. Bare edits go to the fast path."""

    candidates: Edits


type Request = Edits | Confirm | Screening
type Steps[Outcome] = Generator[Request, Scores, Outcome]


def confirm(edits: Edits) -> Steps[Scores]:
    """The untouched model's row of scores for one candidate."""
    scores = yield Confirm(edits[None])
    return scores[0]
