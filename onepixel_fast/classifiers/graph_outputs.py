"""From what a graph returns to one row of scores an image, and to the class that the graph itself chose."""

from collections.abc import Callable, Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from onepixel_fast.classifiers.graph_ends import ClassKey, OutputFacts, class_key
from onepixel_fast.classifiers.scores import LABEL_LEAD, as_rows, returned_labels
from onepixel_fast.core.edits import Scores
from onepixel_fast.core.errors import InputError

# Given a model's own class names: where each of the user's names is among them, if they are the same names.
Reorder = Callable[[Sequence[str]], list[int] | None]


class GraphOutputs:
    """`labels` are the graph's outputs that hold one whole number or text an image."""

    def __init__(
        self, facts: Mapping[str, OutputFacts], scores: str, labels: Sequence[str], reorder: Reorder | None
    ) -> None:
        self._scores = own = facts[scores]
        if own.ending == "labels":
            raise returned_labels()
        others = {other.ranks_as for name, other in facts.items() if name not in labels} - {own.ranks_as}
        labels = [name for name in labels if facts[name].first_maximum_of not in others]  # those are another head's
        self._label = facts[labels[0]] if len(labels) == 1 else None
        # The plain argmax of the scores says nothing that they do not.
        self.label_name = labels[0] if self._label and self._label.first_maximum_of != own.ranks_as else None
        self._classes = (self._label and self._label.classes) or own.classes
        self._reorder = reorder
        self._order: list[int] | None = None
        self._reason: str | None = None

    @property
    def class_names(self) -> tuple[str, ...] | None:
        """None where they are just 0, 1, 2 and so on. Known once there have been rows."""
        names = tuple(map(str, self._classes or ()))
        return None if names == tuple(map(str, range(len(names)))) else names

    @property
    def needs_reading(self) -> str | None:
        """Why the score output, taken as it is, would not give these rows."""
        if self.label_name:
            return f"its output {self.label_name!r} gives the answer, which its scores may not"
        if self._order:
            return "classes lists its names in another order than its own"
        return "its output is 8-bit" if self._scores.quantisation else self._reason

    def rows(self, raw: Any, n: int) -> NDArray[Any]:
        if isinstance(raw, list) and (keys := self._scores.classes):  # ZipMap's dictionaries come sorted by key
            raw = [[answer[key] for key in keys] for answer in raw]
        elif self._scores.quantisation:
            raw = self._scores.quantisation.values(raw)
        rows = as_rows(raw, n)
        if self._scores.ending == "pairs":
            rows, self._reason = _votes(rows), "it scores pairs of classes"
        if self._reorder:
            self._match_classes(max(2, rows.shape[1]), self._reorder)
        return rows[:, self._order] if self._order and rows.shape[1] > 1 else rows

    def chosen(self, raw: Any, classes: int) -> NDArray[np.intp]:
        """The column of each label."""
        columns = {key: column for column, key in enumerate(self._classes or range(classes))}
        keys = list(map(class_key, np.ravel(raw).tolist()))
        if unknown := [key for key in keys if key not in columns]:
            raise InputError(
                f"The graph's label output, {self.label_name!r}, gives {unknown[0]!r}, which is not known as one of "
                f"the {classes:,} classes that it scores. Export it without that output, or give load_model a function."
            )
        found = np.array([columns[key] for key in keys], np.intp)
        return np.argsort(self._order)[found] if self._order else found

    def ordered(self, scores: Scores, outputs: int) -> Scores:
        """A lone output has its two columns only once it is decoded."""
        return scores[:, self._order] if self._order and outputs == 1 else scores

    def _match_classes(self, count: int, reorder: Reorder) -> None:
        self._reorder = None
        if self._label and (first := self._label.first_number):
            self._classes = tuple[ClassKey, ...](range(first, first + count))
        if len(self._classes or ()) != count:
            self._classes = None
        if self.class_names and (order := reorder(self.class_names)) != list(range(count)):
            self._order = order


def with_on_top(scores: Scores, chosen: NDArray[np.intp]) -> Scores:
    """Each row's chosen class changes places with its best, and wins any tie."""
    rows, best = np.arange(len(scores)), scores.argmax(axis=1)
    top = scores[rows, best]
    scores[rows, best] = scores[rows, chosen]
    scores[rows, chosen] = top
    tied = np.count_nonzero(scores == top[:, None], axis=1) > 1
    scores[rows, chosen] += tied * LABEL_LEAD * np.maximum(abs(top), 1)
    return scores


def _votes(decisions: NDArray[Any]) -> Scores:
    """A class scores the pairs that it wins, and less than one more by how clearly it does."""
    classes = int(np.sqrt(2 * decisions.shape[1])) + 1
    first, second = np.eye(classes)[np.array(list(combinations(range(classes), 2))).T]
    clearness = decisions @ (first - second)
    return (decisions > 0) @ first + (decisions <= 0) @ second + clearness / (3 * (abs(clearness) + 1))
