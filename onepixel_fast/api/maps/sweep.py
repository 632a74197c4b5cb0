"""Scores every pixel of one image at a set of colours."""

from collections.abc import Callable
from dataclasses import replace
from itertools import product
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from onepixel_fast.api.job import as_model, cases_for
from onepixel_fast.api.maps.vulnerability import VulnerabilityMap
from onepixel_fast.core.case import SPACES, Case
from onepixel_fast.core.edits import Edits, Image, ImageShape, Scores, apply_edits
from onepixel_fast.core.errors import InputError
from onepixel_fast.core.limits import MAX_SIDE, check_choice
from onepixel_fast.data.images.pictures import is_picture
from onepixel_fast.data.images.view import View
from onepixel_fast.engine.image_attack import clean_label
from onepixel_fast.evaluate.base import Evaluator
from onepixel_fast.evaluate.dense import through_classifier
from onepixel_fast.evaluate.photos import PhotoEvaluator
from onepixel_fast.evaluate.plan import Plan
from onepixel_fast.model import Model
from onepixel_fast.model.checks import check_image
from onepixel_kernels.criterion import Criterion

# Margins below this are taken from the untouched model, so that the fast path's rounding never decides a sign.
CLOSE_CALL = 0.01
LEAST_CANDIDATES = 1024  # in one call


def vulnerability_map(
    model: Any,
    image: Any,
    label: Any = None,
    *,
    target: int | str | None = None,
    top: int = 1,
    all_levels: bool = False,
    space: str = "input",
    out: str | PathLike[str] | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> VulnerabilityMap:
    """Try every pixel at every corner colour, where each channel is 0 or 255.

    Args:
        model: a `Model`, or anything that `load_model` takes with its defaults.
        image: one uint8 array or tensor, PIL image or file.
        label: the true class, by index or name, or the true tags. By default, the model's own answer.
        target: the class to reach, or the tag to change.
        top: the label must leave the first so many classes, or the target must enter them.
        all_levels: try all 256 levels of a grey image, which settles whether a one-pixel attack exists.
        space: "input" maps the model's input, and "original" the image as given, before any resize or crop.
        out: a folder for the arrays and the heat map.
        progress: called with (pixels done, pixels in all).
    """
    if not isinstance(out, str | PathLike | None):
        raise InputError(f"out is {out!r}; give the path of a folder.")
    model = as_model(model)
    case, pixels, classes = _one_image(model, image, label, target, check_choice("space", space, SPACES))
    shape, rule = case.input_shape or ImageShape(*pixels.shape), model.rule(top)
    view = None if case.input_shape is None else View(shape, model.resize)
    if pixels[..., 0].size > MAX_SIDE**2:
        raise InputError(f"A map covers at most {MAX_SIDE**2:,} pixels; give a smaller image, or leave out space.")
    if all_levels and shape.channels != 1:
        raise InputError("Only a grey image can be tried at all levels; leave out all_levels (--all-levels).")
    if out is not None:
        from onepixel_fast.api.maps.figure import prepare_folder, save_map

        prepare_folder(Path(out).expanduser())
    colours = np.array(list(product(range(256) if all_levels else (0, 255), repeat=shape.channels)), np.int32)

    def alone(edited: Image) -> Scores:
        return model.scores_alone((view(edited) if view else edited)[None])[0]

    clean = alone(pixels)
    check_image(model, view(pixels) if view else pixels, case.label, clean, rule)
    truth, goal = clean_label(rule, clean, case.label, "the image"), case.target
    if isinstance(goal, str) or (goal is not None and not 0 <= goal < len(clean)):
        raise InputError(f"The target is {goal!r}; a map takes one of the model's {len(clean):,} classes.")
    if goal is not None and (reason := rule.needless(clean, truth, goal)):
        raise InputError(f"There is nothing to map: {reason}. Choose another target.")
    right = rule.is_right(clean, truth, goal)
    if not right and isinstance(truth, tuple) and goal is None:
        raise InputError("Every tag of the image is wrong before any edit, so there is nothing to map.")
    criterion = rule.criterion(truth, goal, clean)

    readable = view.readable(pixels) if view else None
    swept = np.ones(pixels.shape[:2], np.bool_) if readable is None else readable

    def sweep(plan: Plan) -> tuple[NDArray[np.float64], NDArray[np.intp], NDArray[np.intp], int]:
        def winner(scores: Scores) -> int | None:
            return rule.predicted(scores, clean, truth, goal)

        evaluator = PhotoEvaluator(plan, view, 1) if view else plan.evaluator(1)
        report = progress or (lambda done, total: None)
        return _sweep(alone, evaluator, pixels, np.flatnonzero(swept), colours, criterion, winner, report)

    plan = model.plan(shape, 1, exact=True)
    lowest, chosen, winners, unanswered = sweep(plan)
    if all_levels and not (lowest < 0).any() and not model.is_function:
        # Only the untouched model can say that no attack exists.
        lowest, chosen, winners, unanswered = sweep(replace(plan, path=through_classifier(model.prepare(shape), shape)))
    # A pixel that the crop discards changes nothing.
    margin, leads_to = np.full(swept.shape, -float(criterion.margins(clean))), np.full(swept.shape, -1, np.intp)
    colour = pixels.copy()
    margin[swept], colour[swept], leads_to[swept] = lowest, colours[chosen], winners
    found = VulnerabilityMap(
        image=pixels,
        label=truth,
        clean_margin=-float(criterion.margins(clean)),
        misclassified=not right,
        margin=margin,
        colour=colour,
        leads_to=leads_to,
        colours_tried=len(colours),
        exhaustive=all_levels and not unanswered,
        space="original" if view else "input",
        reading=model.reading(rule),
        target=goal,
        classes=classes,
    )
    if out is not None:
        save_map(found, Path(out).expanduser())
    return found


def _sweep(
    alone: Callable[[Image], Scores],
    evaluator: Evaluator,
    image: Image,
    positions: NDArray[np.intp],
    colours: NDArray[np.int32],
    criterion: Criterion,
    winner: Callable[[Scores], int | None],
    report: Callable[[int, int], None],
) -> tuple[NDArray[np.float64], NDArray[np.intp], NDArray[np.intp], int]:
    """Per position: the lowest margin, its colour's index and what it leads to. Then how many answers were NaN."""
    evaluator.load(0, image)
    total = len(positions)
    step = max(1, max(LEAST_CANDIDATES, 2 * evaluator.batch) // len(colours))
    parts, unanswered = [], 0
    for start in range(0, total, step):
        report(start, total)
        edits = _edits_at(positions[start : start + step], image.shape[1], colours)
        candidates = edits.reshape(-1, 1, edits.shape[-1])
        scores = np.array(evaluator.scores(np.zeros(len(candidates), np.int32), candidates))
        scores = scores.reshape(*edits.shape[:2], -1)
        margin, chosen = _lowest_margins(alone, image, edits, scores, criterion)
        leads_to: NDArray[np.intp] = np.full(len(edits), -1)
        for position in np.flatnonzero(margin < 0):
            leads_to[position] = winner(scores[position, chosen[position]]) or 0
        parts.append((margin, chosen, leads_to))
        unanswered += int(np.isnan(scores).any(axis=-1).sum())
    report(total, total)
    if 2 * unanswered > total * len(colours):
        raise InputError("The model returns NaN for most edits of the image; check its weights and its preprocessing.")
    margin, chosen, leads_to = (np.concatenate(column) for column in zip(*parts, strict=True))
    return margin, chosen, leads_to, unanswered


def _one_image(model: Model, image: Any, label: Any, target: Any, space: str) -> tuple[Case, Image, Any]:
    is_batch = isinstance(image, str | PathLike) or (not is_picture(image) and len(getattr(image, "shape", ())) == 4)
    labels = "none" if label is None else [label]
    cases = cases_for(model, image if is_batch else [image], labels, target=target, space=space)
    if len(cases) != 1:
        raise InputError(f"A map is of one image, and {len(cases):,} were given; choose one.")
    case = cases[0]
    if case.image is None:
        raise InputError(f"The image {case.id} is of no use: {case.problem}.")
    return case, np.array(case.image, order="C"), cases.classes


def _edits_at(positions: NDArray[np.intp], width: int, colours: NDArray[np.int32]) -> Edits:
    """`(positions, colours, 2 + C)`."""
    edits = np.empty((len(positions), len(colours), 2 + colours.shape[1]), np.int32)
    edits[..., 0], edits[..., 1] = np.divmod(positions[:, None], width)
    edits[..., 2:] = colours
    return edits


def _lowest_margins(
    alone: Callable[[Image], Scores], image: Image, edits: Edits, scores: Scores, criterion: Criterion
) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
    """Per position: the lowest margin and its colour's index. Corrects `scores` in place."""
    margin = -criterion.margins(scores)
    confirmed = np.zeros(margin.shape, np.bool_)
    positions = np.arange(len(edits))
    while True:
        lowest = positions, np.nan_to_num(margin, nan=np.inf).argmin(axis=1)
        doubtful = (margin[lowest] < CLOSE_CALL) & ~confirmed[lowest]
        if not doubtful.any():
            return margin[lowest], lowest[1]
        chosen = positions[doubtful], lowest[1][doubtful]
        scores[chosen] = [alone(apply_edits(image, edit[None])) for edit in edits[chosen]]
        margin[chosen], confirmed[chosen] = -criterion.margins(scores[chosen]), True
