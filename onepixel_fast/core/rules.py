"""Decision rules: how a model's scores become its answer, and so what counts as fooling it.

A rule states each goal as a `Criterion`, and nothing else in the package knows what a success is.
"""

import functools
import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from onepixel_fast.core.case import Label, Tags
from onepixel_fast.core.edits import Scores
from onepixel_fast.core.errors import InputError
from onepixel_fast.core.rates import Rate
from onepixel_kernels.criterion import Criterion

Row = NDArray[np.float64]  # one image's scores

# In log-odds. A float32 0.2 is a little above the threshold 0.2, and must count as a tie with it.
_ON_THRESHOLD = 1e-6


class Rule(ABC):
    """The defaults suit a model whose answer is one class."""

    name: ClassVar[str]

    @abstractmethod
    def criterion(self, label: Any, target: int | None, clean: Row) -> Criterion:
        """What the scores of an edited image must meet. `is_right` must hold for the clean ones."""

    @abstractmethod
    def words(self) -> str:
        """How the output is read, for people."""

    @abstractmethod
    def check(self, classes: int) -> None:
        """Refuse a model that has the wrong number of outputs for this rule."""

    def answer(self, scores: Row) -> Label:
        """The model's own answer. Of classes that tie, it is the first."""
        return int(scores.argmax())

    def answer_if_sound(self, scores: Row) -> Label | None:
        return self.answer(scores) if np.isfinite(scores).all() else None

    def is_right(self, scores: Row, label: Any, target: int | None = None) -> bool:
        return self.answer(scores) == label

    def targets(self, label: Any, classes: int) -> list[int]:
        """What `target="all"` stands for."""
        return [other for other in range(classes) if other != label]

    def needless(self, clean: Row, label: Any, target: int) -> str | None:
        """Why there is nothing to search for, if the clean image already is where the attack would take it."""
        return "its label is the target" if target == label else None

    def predicted(self, scores: Row, clean: Row, label: Any, target: int | None) -> int | None:
        """The class to report. Ties go to a label that was right, and against the target: none is a success."""
        tied = np.flatnonzero(scores == scores.max()).tolist()
        if len(tied) > 1 and self.is_right(clean, label):
            return min(tied, key=lambda index: (index != label, index == target))
        return int(tied[0])

    def probabilities(self, scores: Scores) -> NDArray[np.float64]:
        weights = np.exp(scores - scores.max(axis=-1, keepdims=True))
        return weights / weights.sum(axis=-1, keepdims=True)

    def accuracy(self, labels: Sequence[Any], answers: Sequence[Any], classes: int) -> Rate:
        return Rate.of(label == answer for label, answer in zip(labels, answers, strict=True))

    def chance(self, classes: int) -> float:
        """The accuracy of guessing."""
        return 1 / classes

    def describe(self) -> dict[str, Any]:
        """Plain JSON, which `rule_from` reads."""
        return {"name": self.name, **asdict(self)}  # type: ignore[call-overload]


@dataclass(frozen=True)
class TopClasses(Rule):
    """The label must be among the first `top` classes. With the default, that is the usual classifier."""

    top: int = 1

    name: ClassVar[str] = "classes"

    def criterion(self, label: int, target: int | None, clean: Row) -> Criterion:
        if target is None:
            return Criterion(_filled(1, len(clean)), _filled(0, len(clean)), label, spare=self.top - 1)
        return Criterion(_filled(-1, len(clean)), _filled(0, len(clean)), target, every=True, spare=self.top - 1)

    def words(self) -> str:
        return "classes" if self.top == 1 else f"classes, of which the first {self.top} count"

    def check(self, classes: int) -> None:
        if self.top >= classes:
            raise InputError(f"top is {self.top}, and the model has {classes} classes; give a smaller one (--top).")

    def is_right(self, scores: Row, label: int, target: int | None = None) -> bool:
        ahead = np.count_nonzero(scores[:label] >= scores[label]) + np.count_nonzero(scores[label:] > scores[label])
        return bool(ahead < self.top)

    def needless(self, clean: Row, label: int, target: int) -> str | None:
        if target != label and self.is_right(clean, label) and self.is_right(clean, target):
            return f"its target is already among the first {self.top} classes"
        return super().needless(clean, label, target)


@dataclass(frozen=True)
class Threshold(Rule):
    """Of two classes, the answer is class 1 when its probability is above the threshold."""

    threshold: float

    name: ClassVar[str] = "threshold"

    def criterion(self, label: int, target: int | None, clean: Row) -> Criterion:
        sign = 1.0 if label == 0 else -1.0
        bar = _log_odds(self.threshold) + sign * _ON_THRESHOLD
        return Criterion(np.array([0, sign]), np.array([0, bar]), 0, every=target is not None)

    def words(self) -> str:
        return f"two classes, with class 1 above a threshold of {self.threshold:g}"

    def check(self, classes: int) -> None:
        if classes != 2:
            raise InputError(
                f"A threshold needs two classes, and the model has {classes:,} outputs. If they are independent "
                "tags, add multilabel=True (--multilabel); otherwise leave out threshold."
            )

    def answer(self, scores: Row) -> int:
        return int(self.criterion(0, None, scores).holds(scores))

    def predicted(self, scores: Row, clean: Row, label: int, target: int | None) -> int:
        if not self.is_right(clean, label):
            return self.answer(scores)
        return label ^ self.criterion(label, None, clean).holds(scores)


@dataclass(frozen=True)
class MultiLabel(Rule):
    """Each score is one tag's log-odds, and the tag is present when its probability is above its threshold."""

    thresholds: tuple[float, ...] = (0.5,)  # one for all tags, or one each

    name: ClassVar[str] = "tags"

    def criterion(self, label: Tags, target: int | None, clean: Row) -> Criterion:
        truth = _as_row(label, len(clean))
        at_stake = self._present(clean) == truth if target is None else _as_row((target,), len(clean))
        signs = np.where(truth, -1.0, 1.0) * at_stake
        return Criterion(signs, self._bars + signs * _ON_THRESHOLD, None, every=target is not None)

    def words(self) -> str:
        shown = f"a threshold of {self.thresholds[0]:g}" if len(self.thresholds) == 1 else "its own threshold"
        return f"tags, each present above {shown}"

    def check(self, classes: int) -> None:
        if len(self.thresholds) not in (1, classes):
            raise InputError(
                f"There are {len(self.thresholds)} thresholds, and the model has {classes:,} tags; "
                "give one for all, or one for each (--threshold)."
            )

    def answer(self, scores: Row) -> Tags:
        return tuple(np.flatnonzero(self._present(scores)).tolist())

    def is_right(self, scores: Row, label: Tags, target: int | None = None) -> bool:
        right = self._present(scores) == _as_row(label, len(scores))
        return bool(right.any() if target is None else right[target])

    def targets(self, label: Tags, classes: int) -> list[int]:
        return list(range(classes))

    def predicted(self, scores: Row, clean: Row, label: Tags, target: int | None) -> int | None:
        """The tag that changed, or else came closest."""
        if target is not None or not self.is_right(clean, label):
            return target
        criterion = self.criterion(label, None, clean)
        return int(criterion.columns[criterion.leads(scores[None]).argmax()])

    def probabilities(self, scores: Scores) -> NDArray[np.float64]:
        return np.exp(-np.logaddexp(0, -scores))

    def accuracy(self, labels: Sequence[Tags], answers: Sequence[Tags | None], classes: int) -> Rate:
        return Rate.of_tags(zip(labels, (answer or () for answer in answers), strict=True), classes)

    def chance(self, classes: int) -> float:
        return 0.5

    @functools.cached_property
    def _bars(self) -> Row:
        return np.array(list(map(_log_odds, self.thresholds)))

    def _present(self, scores: Row) -> NDArray[np.bool_]:
        return scores > self._bars + _ON_THRESHOLD


RULES: dict[str, type[Rule]] = {rule.name: rule for rule in (TopClasses, Threshold, MultiLabel)}


def rule_from(description: Mapping[str, Any]) -> Rule:
    settings = {name: tuple(value) if isinstance(value, list) else value for name, value in description.items()}
    return RULES[str(settings.pop("name"))](**settings)


def _log_odds(probability: float) -> float:
    return math.log(probability) - math.log1p(-probability)


def _as_row(tags: Tags, count: int) -> NDArray[np.bool_]:
    row = np.zeros(count, np.bool_)
    row[list(tags)] = True
    return row


@functools.lru_cache(maxsize=16)
def _filled(value: float, count: int) -> Row:
    """Shared, since an image with a thousand targets has a criterion for each."""
    return np.full(count, float(value))
