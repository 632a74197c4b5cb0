"""Scores every pixel of one image at a set of colours."""

from collections.abc import Callable
from itertools import product
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import NDArray

from onepixel_fast.api.inputs import cases_for
from onepixel_fast.api.maps.vulnerability import VulnerabilityMap
from onepixel_fast.core.edits import Edits, Image, ImageShape, Scores
from onepixel_fast.core.errors import InputError
from onepixel_fast.core.margins import margins
from onepixel_fast.data.images.pictures import is_picture
from onepixel_fast.engine.batches import score_painted
from onepixel_fast.engine.image_attack import check_clean
from onepixel_fast.model import Model
from onepixel_fast.model.loader import load_model

# Margins below this are taken from the untouched model, so that the fast path's rounding never decides a sign.
CLOSE_CALL = 0.01
LEAST_CANDIDATES = 1024  # in one call


def vulnerability_map(
    model: Any,
    image: Any,
    label: int | str | None = None,
    *,
    all_levels: bool = False,
    progress: Callable[[int, int], None] | None = None,
) -> VulnerabilityMap:
    """Try every pixel at every corner colour, where each channel is 0 or 255.

    Args:
        model: a `Model`, or anything that `load_model` takes with its defaults.
        image: one uint8 array or tensor, PIL image or file.
        label: the true class, by index or name. By default, the model's own answer.
        all_levels: try all 256 levels of a grey image, which settles whether a one-pixel attack exists.
        progress: called with (pixels done, pixels in all).
    """
    model = model if isinstance(model, Model) else load_model(model)
    pixels, given, classes = _one_image(model, image, label)
    shape = ImageShape(*pixels.shape)
    if all_levels and shape.channels != 1:
        raise InputError("Only a grey image can be tried at all levels; leave out all_levels (--all-levels).")
    colours = np.array(list(product(range(256) if all_levels else (0, 255), repeat=shape.channels)), np.int32)
    clean = model.scores(pixels[None])[0]
    true_class = check_clean(clean, given, "the image")
    evaluator = model.plan(shape, 1, exact=model.device == "cuda").evaluator(1)
    evaluator.load(0, pixels)

    total = shape.height * shape.width
    step = max(1, max(LEAST_CANDIDATES, 2 * evaluator.batch) // len(colours))
    report = progress or (lambda done, total: None)
    parts, unanswered = [], 0
    for start in range(0, total, step):
        report(start, total)
        edits = _edits_at(np.arange(start, min(start + step, total)), shape.width, colours)
        candidates = edits.reshape(-1, 1, edits.shape[-1])
        scores = np.array(evaluator.scores(np.zeros(len(candidates), np.int32), candidates))
        scores = scores.reshape(*edits.shape[:2], -1)
        parts.append(_lowest_margins(model, pixels, edits, scores, true_class))
        unanswered += int(np.isnan(scores).any(axis=-1).sum())
    report(total, total)
    if 2 * unanswered > total * len(colours):
        raise InputError("The model returns NaN for most edits of the image; check its weights and its preprocessing.")

    margin, chosen, winner = (np.concatenate(column).reshape(shape[:2]) for column in zip(*parts, strict=True))
    return VulnerabilityMap(
        image=pixels,
        label=true_class,
        clean_margin=float(margins(clean, true_class)),
        margin=margin,
        colour=colours[chosen].astype(np.uint8),
        leads_to=np.where(margin < 0, winner, -1),
        colours_tried=len(colours),
        exhaustive=all_levels and not unanswered,
        classes=classes,
    )


def _one_image(model: Model, image: Any, label: int | str | None) -> tuple[Image, int | None, Any]:
    is_batch = isinstance(image, str | PathLike) or (not is_picture(image) and np.ndim(image) == 4)
    cases = cases_for(model, image if is_batch else [image], "none" if label is None else [label])
    if len(cases) != 1:
        raise InputError(f"A map is of one image, and {len(cases):,} were given; choose one.")
    case = cases[0]
    if case.image is None:
        raise InputError(f"The image {case.id} is of no use: {case.problem}.")
    return np.array(case.image, order="C"), case.label, cases.classes


def _edits_at(positions: NDArray[np.intp], width: int, colours: NDArray[np.int32]) -> Edits:
    """`(positions, colours, 2 + C)`."""
    edits = np.empty((len(positions), len(colours), 2 + colours.shape[1]), np.int32)
    edits[..., 0], edits[..., 1] = np.divmod(positions[:, None], width)
    edits[..., 2:] = colours
    return edits


def _lowest_margins(
    model: Model, image: Image, edits: Edits, scores: Scores, label: int
) -> tuple[NDArray[np.float64], NDArray[np.intp], NDArray[np.intp]]:
    """Per position: the lowest margin, its colour's index, and the class on top there. Corrects `scores` in place."""
    margin = margins(scores, label)
    confirmed = np.zeros(margin.shape, np.bool_)
    positions = np.arange(len(edits))
    while True:
        lowest = positions, np.nan_to_num(margin, nan=np.inf).argmin(axis=1)
        doubtful = (margin[lowest] < CLOSE_CALL) & ~confirmed[lowest]
        if not doubtful.any():
            return margin[lowest], lowest[1], scores[lowest].argmax(axis=1)
        chosen = positions[doubtful], lowest[1][doubtful]
        scores[chosen] = score_painted(model, [(image, edit[None]) for edit in edits[chosen]])
        margin[chosen], confirmed[chosen] = margins(scores[chosen], label), True
