"""One image from its clean prediction to its results, a target at a time, with one memo for them all."""

import hashlib
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from onepixel_fast.core.case import Case, Goal, Label
from onepixel_fast.core.edits import Edits, Image, ImageShape, idle_edit, no_edits, original_colours
from onepixel_fast.core.errors import InputError
from onepixel_fast.core.result import Result, Status
from onepixel_fast.core.rules import Row, Rule
from onepixel_fast.engine.pursuit import Pursuit, Witness
from onepixel_fast.engine.requests import Steps, confirm
from onepixel_fast.engine.settings import Settings
from onepixel_fast.evaluate.plan import Plan
from onepixel_fast.strategies.base import Costs, Task
from onepixel_kernels.criterion import Criterion
from onepixel_kernels.memo import Memo

MEMO_BYTES = 16 * 2**20  # for each image
CLEAN_CLASSES = 5


def skip_case(case: Case) -> list[Result]:
    """The one result of a case that has a problem."""
    target = None if case.target == "all" else case.target
    return [replace(_blank(case, case.label), target=target, reason=case.problem)]


def clean_label(rule: Rule, clean: Row, label: Label | None, name: str) -> Label:
    """The label to attack, once the unedited image's scores have shown that the model and the label make sense."""
    if not np.isfinite(clean).all():
        raise InputError(
            f"The model returns NaN or infinity for {name} before any edit; "
            "check its weights and its preprocessing (scale, mean and std)."
        )
    rule.check(len(clean))
    if label is None:
        return rule.answer(clean)
    for index in label if isinstance(label, tuple) else (label,):
        _check_class(f"The label of {name}", index, len(clean))
    return label


class ImageAttack:
    """`plan` makes the fast path, so it is called only once there is something to search for.

    With `asks_once`, the fast path is the model itself, and a near miss is not worth a call that may be paid for.
    """

    def __init__(self, case: Case, image: Image, settings: Settings, plan: Callable[[], Plan], asks_once: bool):
        self._case, self._image, self._settings, self._rule = case, _read_only(image), settings, settings.rule
        self._plan, self._asks_once = plan, asks_once
        self._mask = None if case.mask is None else _read_only(case.mask)

    def steps(self) -> Steps[list[Result]]:
        case, rule = self._case, self._rule
        unedited = no_edits(self._image.shape[2])
        self._clean = clean = _read_only(np.array((yield from confirm(unedited))))
        self._label = label = clean_label(rule, clean, case.label, f"image {case.id}")
        blank = self._describe_clean()
        allowed = self._image[..., 0].size if case.mask is None else int(np.count_nonzero(case.mask))

        results, goals = {}, {}
        for target in self._targets():
            results[target] = result = self._showing(replace(blank, target=target), Witness(unedited, clean))
            if target is not None and (reason := rule.needless(clean, label, target)):
                results[target] = replace(result, reason=reason)
            elif not rule.is_right(clean, label, target):
                results[target] = replace(result, status="misclassified")
            elif not allowed:
                results[target] = replace(result, reason="its mask allows no pixel that the model reads")
            else:
                goals[target] = rule.criterion(label, target, clean)
        if not goals:
            return list(results.values())

        self._baseline = yield from self._clean_as_searched()
        shares = self._settings.strategy.shares_answers and len(goals) > 1
        memo = Memo(self._image, clean, case.mask, MEMO_BYTES, list(goals.values()) * shares)
        memo.allow_for_rounding(self._baseline, self._plan().error_share)
        earlier = {result.target: result for result in case.earlier}
        for number, (target, criterion) in enumerate(goals.items()):
            before = earlier.get(target)
            if before is not None and not self._settings.may_improve(before):
                results[target] = replace(before, budget=self._settings.budget)
                continue
            task = self._task(target, criterion, allowed, memo)
            pursuit = Pursuit(task, self._settings, memo, before, self._asks_once)
            yield from pursuit.run(memo.leader(number))
            results[target] = yield from self._conclude(pursuit, results[target], criterion)
        for number, (target, criterion) in enumerate(goals.items()):
            results[target] = yield from self._with_later_find(results[target], memo.leader(number), criterion)
        return list(results.values())

    def _clean_as_searched(self) -> Steps[Row]:
        """Effects in reduced precision are measured from the fast path's own clean score, since TF32 moves that too."""
        if self._plan().precision == "exact":
            return self._clean
        (row,) = yield idle_edit(self._image)[None]
        return _read_only(row) if np.isfinite(row).all() else self._clean

    def _targets(self) -> list[int | None]:
        case, classes = self._case, len(self._clean)
        if case.target == "all":
            return list(self._rule.targets(self._label, classes))
        return [None if case.target is None else _check_class(f"The target of image {case.id}", case.target, classes)]

    def _describe_clean(self) -> Result:
        clean, label, rule = self._clean, self._label, self._rule
        order = np.argsort(-clean, kind="stable")[:CLEAN_CLASSES].tolist()
        answer = rule.answer(clean)
        return replace(
            _blank(self._case, label),
            budget=self._settings.budget,
            clean_right=rule.is_right(clean, label),
            clean_classes=tuple(order),
            clean_probabilities=tuple(rule.probabilities(clean)[order].tolist()),
            clean_tags=answer if isinstance(answer, tuple) else None,
            tag_count=len(clean) if isinstance(answer, tuple) else None,
        )

    def _task(self, target: int | None, criterion: Criterion, allowed: int, memo: Memo) -> Task:
        case, settings = self._case, self._settings
        # A search that goes on from an earlier one must not draw its numbers again.
        seed = f"{settings.seed}/{settings.budget}" if case.earlier and settings.fewest else str(settings.seed)
        # The id goes last, so that no two searches hash the same text.
        digest = hashlib.sha256(f"{seed} {target} {case.id}".encode(errors="surrogatepass")).digest()
        return Task(
            image=self._image,
            goal=Goal(None if isinstance(self._label, tuple) else self._label, target),
            criterion=criterion,
            pixels=min(settings.pixels, allowed),
            mask=self._mask,
            budget=settings.budget,
            clean=self._baseline,
            rng=np.random.default_rng(int.from_bytes(digest)),
            known=memo.known,
            costs=Costs(self._plan().move_cost, self._plan().screen_costs, self._plan().on_gpu),
        )

    def _conclude(self, pursuit: Pursuit, blank: Result, criterion: Criterion) -> Steps[Result]:
        tally, result = pursuit.tally, pursuit.counted(blank)
        if pursuit.success is not None:
            return self._showing(result, pursuit.success, "fooled")
        if 2 * tally.nan_queries > tally.queries:
            return replace(result, reason="the model returns NaN for most edits of it")
        scores = tally.closest_scores
        if not (self._asks_once and len(scores)):
            scores = yield from confirm(tally.closest)
        if criterion.holds(scores):  # the fast path had it just on the other side
            return self._late_success(result, Witness(tally.closest, scores), tally.closest_query)
        if np.isnan(scores).any():
            return replace(result, status="not_found")
        return self._showing(result, Witness(tally.closest, scores), "not_found")

    def _with_later_find(self, result: Result, edits: Edits | None, criterion: Criterion) -> Steps[Result]:
        """A later target's search may have met the success that this one's missed."""
        if edits is None or result.status != "not_found":
            return result
        found = Witness(edits, (yield from confirm(edits)))
        return self._late_success(result, found, result.queries) if criterion.holds(found.scores) else result

    def _late_success(self, result: Result, found: Witness, query: int) -> Result:
        result = replace(result, first_success=query, descent=((query, len(found.edits)),))
        return self._showing(result, found, "fooled")

    def _showing(self, result: Result, shown: Witness, status: Status = "skipped") -> Result:
        probabilities = self._rule.probabilities(shown.scores)
        predicted = self._rule.predicted(shown.scores, self._clean, self._label, result.target)
        return replace(
            result,
            status=status,
            edits=shown.edits,
            replaced=original_colours(self._image, shown.edits),
            predicted=predicted,
            confidence=None if predicted is None else float(probabilities[predicted]),
            label_probability=None if result.label is None else float(probabilities[result.label]),
        )


def _blank(case: Case, label: Label | None) -> Result:
    shape = None if case.image is None else ImageShape(*case.image.shape)
    edits = no_edits(shape.channels if shape else 3)
    index, tags = (None, label) if isinstance(label, tuple) else (label, None)
    return Result(case.index, case.id, index, None, "skipped", edits, edits, image_shape=shape, tags=tags)


def _check_class(what: str, index: int, classes: int) -> int:
    if not 0 <= index < classes:
        raise InputError(f"{what} is {index}, but the model has {classes} classes; give one from 0 to {classes - 1}.")
    return int(index)


def _read_only[Array: np.ndarray](array: Array) -> Array:
    """A copy that a custom strategy cannot change, by mistake or by setting its flag."""
    return np.frombuffer(array.tobytes(), array.dtype).reshape(array.shape)  # type: ignore[return-value]
