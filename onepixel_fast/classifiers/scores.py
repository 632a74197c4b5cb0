"""Raw outputs of any kind, turned into log-scores."""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from onepixel_fast.core.edits import Scores
from onepixel_fast.core.errors import InputError

# "sigmoids" are the probabilities of independent tags. They become log-odds, and the others log-probabilities.
ScoreKind = Literal["logits", "probabilities", "sigmoids"]

LABEL_LEAD = 1e-9  # what the chosen class wins a tie by
_ROUNDING = 0.02  # how far float16, 8-bit or printed probabilities may miss a sum of 1
_BELOW_ZERO = -1e-6  # 1 - p can round to just under 0
_REORDERED_SUMS = 1e-5
_IMPOSSIBLE = 750.0  # exp(-750) is 0 in float64


def decode(raw: Any, n: int, kind: ScoreKind) -> Scores:
    """Finite log-scores `(n, classes)`. A lone output becomes two classes, and a broken answer a row of NaN."""
    rows = as_rows(raw, n)
    scores = rows.astype(np.float64)
    if kind == "logits":
        if scores.shape[1] == 1:
            scores = np.hstack([np.zeros_like(scores), scores])
        return scores if np.isfinite(scores).all() else _mend(scores)

    scores[~np.isfinite(scores).all(axis=1)] = np.nan
    if not in_unit_range(scores):
        raise not_probabilities(scores)
    if scores.shape[1] == 1:
        return _logs(np.hstack([1 - scores, scores]), rows.dtype)
    return _logs(scores, rows.dtype) - (_logs(1 - scores, rows.dtype) if kind == "sigmoids" else 0)


def _logs(probabilities: Scores, dtype: np.dtype[Any]) -> Scores:
    with np.errstate(divide="ignore"):
        logs = np.log(np.maximum(probabilities, 0))
    # Zero ranks just under the least probability that the model can express.
    least = np.finfo(dtype if dtype.kind == "f" else np.float32).smallest_subnormal
    return np.maximum(logs, np.log(float(least)) - 1)


def as_rows(raw: Any, n: int) -> NDArray[Any]:
    """The output as `(n, outputs)`, from `(n, K, 1, 1)`, `(n,)` or one image's `(K,)`."""
    try:
        array = np.asarray(raw)
    except TypeError, ValueError:
        array = np.asarray(None)
    if array.dtype.kind not in "fiu":
        raise InputError(f"The model returned a {type(raw).__name__} that is not an array of scores (images, classes).")
    per_image = array.shape[1:] if array.shape[:1] == (n,) else array.shape if n == 1 else None
    if per_image is None or array.size == 0 or sum(size > 1 for size in per_image) > 1:
        raise InputError(
            f"For {n} image(s) the model returned shape {array.shape}. A classifier returns (images, classes); "
            "if another output holds the class scores, name it with output= (--output)."
        )
    if array.dtype.kind != "f" and array.size == n:
        raise returned_labels()
    return array.reshape(n, -1)


def are_class_numbers(rows: NDArray[Any]) -> bool:
    """A lone output of whole numbers. With only 0 and 1, it reads the same as a probability."""
    values = finite_rows(rows)
    return rows.shape[1] == 1 and bool((values > 1).any() and (values >= 0).all() and (values % 1 == 0).all())


def returned_labels() -> InputError:
    return InputError(
        "The model returned labels, not an array of scores. Give it an output of logits or probabilities; or give "
        "load_model a function that returns the labels, with classes= as names or a count. If these are scores, say "
        "so with scores='logits' (--scores)."
    )


def finite_rows(rows: NDArray[Any]) -> NDArray[np.float64]:
    return rows[np.isfinite(rows).all(axis=1)].astype(np.float64)


def in_unit_range(rows: NDArray[Any]) -> bool:
    return not ((rows < _BELOW_ZERO) | (rows > 1 + _ROUNDING)).any()


def could_be_probabilities(rows: NDArray[Any], tags: bool = False) -> bool:
    rows = finite_rows(rows)
    alone = tags or rows.shape[1] == 1
    return in_unit_range(rows) and (alone or bool((abs(rows.sum(axis=1) - 1) <= _ROUNDING).all()))


def not_probabilities(rows: NDArray[Any]) -> InputError:
    rows = finite_rows(rows)
    sums = rows.sum(axis=1)
    return InputError(
        f"The model's scores were taken for probabilities, but these are not: they run from {rows.min():g} to "
        f"{rows.max():g}, and sum to {sums[abs(sums - 1).argmax()]:g} for one image. Say what they are with "
        "scores='logits' or scores='probabilities' (--scores)."
    )


def as_computed(scores: Scores, kind: ScoreKind) -> Scores:
    """Logits or probabilities again. Rounding is even in these, and not in their logs."""
    return scores if kind == "logits" else np.exp(-np.logaddexp(0, -scores) if kind == "sigmoids" else scores)


def agree(first: Scores, second: Scores, dtype: np.dtype[Any]) -> bool:
    """Whether two sets of scores differ by no more than the rounding of a model that computes in this type."""
    if first.shape != second.shape:
        return False
    # Classes this far behind have probabilities that are mostly rounding.
    behind, tolerance = (8, 2e-2) if dtype == np.float16 else (30, 1e-4)
    first, second = (np.maximum(side - side.max(axis=1, keepdims=True), -behind) for side in (first, second))
    spread = -np.nan_to_num(first).min()
    return np.allclose(first, second, rtol=0, atol=tolerance * (1 + spread), equal_nan=True)


def same_answers(first: Scores, second: Scores, kind: ScoreKind | None, coarse: bool, batched: bool = False) -> bool:
    """Whether two askings differ by rounding alone, which is `coarse` in half precision.

    Unlike `agree`, it looks at every class, and its tolerance has a ceiling, so that noise cannot hide in large logits.
    Where one side was `batched`, its sums ran in another order, which does move the last bits of a large logit.
    """
    share, ceiling = (1e-2, 5e-2) if coarse else (1e-4, 1e-3)
    size = np.nan_to_num(abs(first)).max(axis=1, keepdims=True)
    tolerance = np.minimum(share * size, ceiling) + batched * _REORDERED_SUMS * (1 + size)
    close = (abs(first - second) <= tolerance) | (np.isnan(first) & np.isnan(second))
    if kind != "logits":  # the log of a tiny probability, or of 1 - p, is mostly rounding
        with np.errstate(invalid="ignore"):
            logs = [-np.logaddexp(0, -side) if kind == "sigmoids" else side for side in (first, second)]
        close |= abs(np.exp(logs[0]) - np.exp(logs[1])) <= share / 10
    return bool(close.all())


def _mend(logits: Scores) -> Scores:
    """Minus infinity is the log of a zero probability. NaN or plus infinity spoils its row."""
    logits[~np.isfinite(logits.max(axis=1))] = np.nan
    lowest = np.where(np.isneginf(logits), np.inf, logits).min(axis=1, keepdims=True)
    return np.where(np.isneginf(logits), lowest - _IMPOSSIBLE, logits)
