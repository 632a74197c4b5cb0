"""One image from its clean prediction to its results, a target at a time, with one memo for them all."""

import hashlib
from dataclasses import replace

import numpy as np

from onepixel_fast.core.case import Case, Goal
from onepixel_fast.core.edits import Image, ImageShape, Scores, original_colours, to_probabilities
from onepixel_fast.core.errors import InputError
from onepixel_fast.core.margins import is_success
from onepixel_fast.core.result import Result, Status
from onepixel_fast.engine.pursuit import Pursuit, Witness
from onepixel_fast.engine.requests import Steps, confirm
from onepixel_fast.engine.settings import Settings
from onepixel_fast.strategies.base import Task
from onepixel_kernels.memo import Memo

MEMO_BYTES = 16 * 2**20  # for each image
CLEAN_CLASSES = 5


def skip_case(case: Case) -> list[Result]:
    """The one result of a case that has a problem."""
    shape = None if case.image is None else ImageShape(*case.image.shape)
    no_edits = np.empty((0, 2 + (shape.channels if shape else 3)), np.int32)
    target = None if case.target == "all" else case.target
    fields = case.index, case.id, case.label, target
    return [Result(*fields, "skipped", no_edits, no_edits, reason=case.problem, image_shape=shape)]


def attack_image(case: Case, image: Image, settings: Settings) -> Steps[list[Result]]:
    no_edits = np.empty((0, 2 + image.shape[2]), np.int32)
    clean = np.array((yield from confirm(no_edits)))
    label = check_clean(clean, case.label, f"image {case.id}")
    targets = _targets(case, label, len(clean))
    order = _ranking(clean, Goal(label, None))[:CLEAN_CLASSES]
    blank = Result(
        *(case.index, case.id, label, None, "skipped", no_edits, no_edits),
        clean_classes=tuple(order),
        clean_probabilities=tuple(to_probabilities(clean)[order].tolist()),
        image_shape=ImageShape(*image.shape),
    )
    blank = _showing(blank, Witness(no_edits, clean), image, Goal(label, None))
    allowed = image.shape[0] * image.shape[1] if case.mask is None else int(np.count_nonzero(case.mask))

    if targets == [label]:
        return [replace(blank, target=label, reason="its label is the target")]
    if is_success(clean, Goal(label, None)):
        return [replace(blank, target=target, status="misclassified") for target in targets]
    if not allowed:
        return [replace(blank, target=target, reason="its mask allows no pixel") for target in targets]

    memo = Memo(image, clean, case.mask, MEMO_BYTES, settings.strategy.shares_answers and len(targets) > 1)
    results = []
    for target in targets:
        goal, rng = Goal(label, target), _generator(settings.seed, case.id, target)
        task = Task(image, goal, min(settings.pixels, allowed), case.mask, settings.budget, clean, rng, memo.known)
        results.append((yield from _pursue(task, settings, memo, replace(blank, target=target))))
    for at, result in enumerate(results):
        results[at] = yield from _with_later_finds(result, memo, image, Goal(label, result.target))
    return results


def check_clean(clean: Scores, label: int | None, name: str) -> int:
    """The label to attack, once the unedited image's scores have shown that the model and the label make sense."""
    if not np.isfinite(clean).all():
        raise InputError(
            f"The model returns NaN or infinity for {name} before any edit; "
            "check its weights and its preprocessing (scale, mean and std)."
        )
    return int(clean.argmax()) if label is None else _check_class(f"The label of {name}", label, len(clean))


def _check_class(what: str, index: int, classes: int) -> int:
    if not 0 <= index < classes:
        raise InputError(f"{what} is {index}, but the model has {classes} classes; give one from 0 to {classes - 1}.")
    return int(index)


def _targets(case: Case, label: int, classes: int) -> list[int | None]:
    if case.target == "all":
        return [other for other in range(classes) if other != label]
    return [None if case.target is None else _check_class(f"The target of image {case.id}", case.target, classes)]


def _generator(seed: int, image_id: str, target: int | None) -> np.random.Generator:
    # The id goes last, so that no two searches hash the same text.
    digest = hashlib.sha256(f"{seed} {target} {image_id}".encode(errors="surrogatepass")).digest()
    return np.random.default_rng(int.from_bytes(digest))


def _pursue(task: Task, settings: Settings, memo: Memo, blank: Result) -> Steps[Result]:
    pursuit = Pursuit(task, settings, memo)
    yield from pursuit.run()
    tally = pursuit.tally
    result = replace(blank, queries=tally.queries, evaluations=pursuit.evaluations, history=tuple(tally.history))
    if pursuit.success is not None:
        return _showing(result, pursuit.success, task.image, task.goal, "fooled", tally.first_success)
    if 2 * tally.nan_queries > tally.queries:
        return replace(result, reason="the model returns NaN for most edits of it")
    closest = Witness(tally.closest, (yield from confirm(tally.closest)))
    if is_success(closest.scores, task.goal):  # the fast path had it just on the other side
        return _showing(result, closest, task.image, task.goal, "fooled", tally.closest_query)
    if np.isnan(closest.scores).any():
        return replace(result, status="not_found")
    return _showing(result, closest, task.image, task.goal, "not_found")


def _with_later_finds(result: Result, memo: Memo, image: Image, goal: Goal) -> Steps[Result]:
    """A later target's search may have met the success that this one's missed."""
    edits = memo.leader(goal.target) if result.status == "not_found" and goal.target is not None else None
    if edits is None:
        return result
    found = Witness(edits, (yield from confirm(edits)))
    return _showing(result, found, image, goal, "fooled", result.queries) if is_success(found.scores, goal) else result


def _showing(
    result: Result, shown: Witness, image: Image, goal: Goal, status: Status = "skipped", first: int | None = None
) -> Result:
    probabilities = to_probabilities(shown.scores)
    predicted = _ranking(shown.scores, goal)[0]
    return replace(
        result,
        status=status,
        first_success=first,
        edits=shown.edits,
        replaced=original_colours(image, shown.edits),
        predicted=predicted,
        confidence=float(probabilities[predicted]),
        label_probability=float(probabilities[goal.label]),
    )


def _ranking(scores: Scores, goal: Goal) -> list[int]:
    """Classes, best first. Ties go to the label and against the target, so that none reads as a success."""
    classes = np.arange(len(scores))
    return np.lexsort((classes == goal.target, classes != goal.label, -scores)).tolist()
