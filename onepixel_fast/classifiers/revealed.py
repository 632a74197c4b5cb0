"""Answers that are not rows of scores: a dict of some classes' scores, or only a label."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from onepixel_fast.classifiers.scores import ScoreKind, in_unit_range, returned_labels
from onepixel_fast.core.errors import InputError

_JUST_UNDER = 1 - 1e-6
_NEARLY_ALL = 0.98  # of the probability
_MOST_NUMBERED_CLASSES = 10**6
_GIVE_CLASSES = "Give load_model all the model's classes with classes=, as names or a count"


@dataclass(frozen=True)
class Classes:
    count: int
    index: Callable[[Any], int]  # of a class as the model calls it


class Revealed:
    """Fills in the classes that an answer leaves out. They tie, below all that it reveals, so none can win."""

    def __init__(
        self, classes: Classes | None, kind: ScoreKind | None, tags: bool, thresholds: Sequence[float] | None
    ) -> None:
        self._classes, self._logits, self._tags, self._thresholds = classes, kind == "logits", tags, thresholds
        self._stated = kind is not None
        self._keys: list[Any] | None = None  # of the first dict, where no classes were given
        self.only_labels = False
        self.fewest: int | None = None  # the fewest classes that an answer revealed, where it hid two or more
        self.filled_in = False

    @property
    def names(self) -> tuple[str, ...] | None:
        return tuple(self._keys) if self._keys and isinstance(self._keys[0], str) else None

    def words(self) -> str | None:
        if self.only_labels:
            return "the model reveals only its label, so the search is blind and no confidence is known"
        if self.fewest is None:
            return None
        return f"the model reveals only its top {'score' if self.fewest == 1 else f'{self.fewest} scores'}"

    def can_be_labels(self) -> bool:
        """A lone output is two classes, so with more it can only be a class's number."""
        return self._classes is not None and self._classes.count > 2

    def from_labels(self, labels: Sequence[Any]) -> NDArray[np.float32]:
        if self._classes is None:
            raise returned_labels()
        if self._tags or self._thresholds:
            raise InputError(
                "The model returned only labels, which cannot be held against a threshold or read as tags. Leave out "
                "threshold and multilabel, or return probabilities."
            )
        self.only_labels, self.filled_in, self.fewest = True, True, 1
        rows = np.zeros((len(labels), self._classes.count), np.float32)
        rows[np.arange(len(labels)), list(map(self._classes.index, labels))] = 1
        return rows

    def from_dicts(self, answers: Sequence[Mapping[Any, Any]]) -> NDArray[np.float64]:
        for value in (value for answer in answers for value in answer.values()):
            if not isinstance(value.item() if getattr(value, "shape", None) == () else value, Real):
                raise InputError(f"The model returned a dict that holds {value!r:.60}. Map each class to its score.")
        return np.stack([self._row(answer) if self._classes else self._whole_row(answer) for answer in answers])

    def _whole_row(self, answer: Mapping[Any, Any]) -> NDArray[np.float64]:
        """With no classes given, the keys are the classes: names in sorted order, and numbers as themselves."""
        numbered = all(isinstance(key, Integral) and 0 <= int(key) < _MOST_NUMBERED_CLASSES for key in answer)
        if not answer or not (numbered or all(isinstance(key, str) for key in answer)):
            raise InputError(f"The model returned a dict with the keys {list(answer)!r:.80}. {_GIVE_CLASSES}.")
        keys = sorted(answer)
        values = np.array([float(answer[key]) for key in keys])
        if self._keys is None:
            short = in_unit_range(values) and values.sum() < _NEARLY_ALL and not (self._tags or self._stated)
            if short or len(keys) == 1:
                raise InputError(f"The model returned a dict that seems to hold only its top scores. {_GIVE_CLASSES}.")
            self._keys = keys
        if keys != self._keys:
            raise InputError(f"The model's dicts name other classes from one image to the next. {_GIVE_CLASSES}.")
        if not numbered:
            return values
        # Numbers that are no class can never be the answer.
        row = np.full(keys[-1] + 1, 0.0 if in_unit_range(values) and not self._logits else -np.inf)
        row[keys] = values
        return row

    def _row(self, answer: Mapping[Any, Any]) -> NDArray[np.float64]:
        assert self._classes
        count, columns = self._classes.count, list(map(self._classes.index, answer))
        if len(set(columns)) < len(columns):
            raise InputError(f"The model's answer names one class twice: {list(answer)!r:.80}. Give each class once.")
        values = np.array([float(value) for value in answer.values()])
        hidden = count - len(columns)
        row = np.full(count, self._hidden_score(values, columns, hidden) if hidden and columns else np.nan)
        row[columns] = values
        return row

    def _hidden_score(self, values: NDArray[np.float64], columns: list[int], hidden: int) -> float:
        self.filled_in, least = True, values.min()
        if hidden > 1:
            self.fewest = min(len(values), self.fewest or len(values))
        if self._logits:
            if self._tags or self._thresholds:
                raise InputError("A threshold cannot be settled from the top logits alone. Return every class's score.")
            return least - 1
        if not in_unit_range(values):
            raise InputError(
                f"The model returned its top scores, from {least:g} to {values.max():g}, which are not probabilities. "
                "Return them between 0 and 1, or give scores='logits'."
            )
        if self._tags:
            bars = np.delete(np.resize(self._thresholds or 0.5, len(values) + hidden), columns)
            if least > bars.min():
                raise InputError(
                    f"The model returned only its top {len(values)} tags, the least at {least:g}, so one that it left "
                    "out may be present too. Return every tag's probability, with 0 for one known to be absent."
                )
            return least / 2
        rest = max(1 - values.sum(), 0)
        return rest if len(values) == hidden == 1 else min(rest / hidden, least * _JUST_UNDER)
