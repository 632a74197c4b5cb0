"""What every model must show on the user's own images, before it is attacked."""

import logging
from collections.abc import Sequence
from itertools import islice

import numpy as np

from onepixel_fast.classifiers.base import probe_images
from onepixel_fast.classifiers.scores import LABEL_LEAD, could_be_probabilities, in_unit_range, same_answers
from onepixel_fast.core.case import CaseList, Label
from onepixel_fast.core.edits import Image, ImageShape, Scores
from onepixel_fast.core.errors import InputError
from onepixel_fast.core.rules import Row, Rule
from onepixel_fast.data.images.sources import spread
from onepixel_fast.data.labels.names import plain
from onepixel_fast.model.model import Model

Example = tuple[Image, Label | None]

_READ, _MOST_READ = 8, 32  # images; the second only for a model that is in doubt
_TOGETHER = 3  # with one of them alone, a function is asked about four images
_MORE_OF_A_FUNCTION = 4
_FAR_FROM_ZERO = 8.0  # as a logit, a probability of 0.9997
_STATE_SCORES = "If it does give class scores, say so with scores='logits' (--scores logits)."


def check_model(model: Model, cases: CaseList, classes: Sequence[str] | None = None) -> None:
    """Refuse a model that is no classifier, and run one that mixes its batch one image at a time.

    `classes` are the names that the labels were numbered by. Repeatability is checked with every confirmation.
    """
    spread_cases = (cases.at(cases.indices[position]) for position in spread(len(cases), 4 * _MOST_READ))
    readable = ((case.image, case.label) for case in spread_cases if case.image is not None and not case.problem)
    if not (read := list(islice(readable, _READ))):
        return
    read = _unlike_first(read)
    examples = read[:_TOGETHER][::-1]
    scores = _scores_in_any_batch(model, np.stack([image for image, _ in examples]))
    if _doubt(model, scores):
        more = read[_TOGETHER:]
        more = more[:_MORE_OF_A_FUNCTION] if model.is_function else [*more, *islice(readable, _MOST_READ - _READ)]
        for example in more:
            examples, scores = [*examples, example], np.vstack([scores, model.scores(example[0][None])])
            if not _doubt(model, scores):
                break
    _judge(model, scores, [label for _, label in examples], ImageShape(*read[0][0].shape))
    revealed = model.classifier.revealed
    if revealed and revealed.names and classes and list(map(plain, classes)) != list(map(plain, revealed.names)):
        raise InputError(
            f"The model's answers name {revealed.names[0]!r} and so on, and the labels {classes[0]!r} and so on. "
            "List the classes with classes= in load_model, so that both are matched by name."
        )


def check_image(model: Model, image: Image, label: Label | None, clean: Row, rule: Rule) -> None:
    """The same for a map, where one image is all there is. Its candidates hold black and white pixels."""
    model.check_revealed(rule)
    edited = np.stack([image] * _TOGETHER)
    edited[0, 0, 0], edited[1, 0, 0] = 0, 255
    _scores_in_any_batch(model, edited, clean)
    shape, scores = ImageShape(*image.shape), clean[None]
    if _is_far_from_zero(model, scores) and _doubt(model, scores):  # on one image, that may be only confidence
        scores = np.vstack([scores, model.scores(probe_images(shape))])
    _judge(model, scores, [label], shape)


def _unlike_first(examples: list[Example]) -> list[Example]:
    """The dullest image, which a neighbour moves most; then the one with the darkest pixel, and the brightest."""
    left, chosen = list(examples), []
    for measure in (
        np.ptp,
        lambda image: (image.min(), image.mean()),
        lambda image: (255 - image.max(), -image.mean()),
    ):
        if left:
            chosen.append(left.pop(min(range(len(left)), key=lambda at: measure(left[at][0]))))
    return chosen + left


def _scores_in_any_batch(model: Model, images: Image, last_alone: Row | None = None) -> Scores:
    classifier = model.prepare(ImageShape(*images.shape[1:]))
    if classifier.batch_dependent or len(images) == 1:
        return model.scores(images)
    together = classifier.scores_together(images)
    # A function's calls may be paid for, and it may compute in half precision whatever it returns.
    compared = images[-1:] if model.is_function or last_alone is not None else images
    alone = np.vstack([model.scores(image[None]) for image in compared]) if last_alone is None else last_alone[None]
    coarse = model.is_function or classifier.precision == np.float16
    if not same_answers(alone, together[-len(alone) :], classifier.score_kind, coarse, batched=True):
        model.run_one_at_a_time()
        logging.getLogger(__name__).warning(
            "An image's scores differ alone and in a batch, so the model is given one image at a time. A net left "
            "in training mode does this, and so does scaling by the batch's own range."
        )
    return together


def _doubt(model: Model, scores: Scores) -> str | None:
    """Why these scores may not be a classifier's."""
    if _all_tie(model, scores):
        return "ties"
    if model.declares_classes or model.classifier.score_kind != "logits":
        return None
    if _is_far_from_zero(model, scores):
        low, high = scores[:, 1].min(), scores[:, 1].max()
        return f"a regression: its one output is far from zero on every image sampled ({low:.3g} to {high:.3g})"
    rounding = 5e-3 if model.classifier.precision == np.float16 else 1e-4
    unit = abs(np.linalg.norm(scores, axis=1) - 1) < rounding
    if unit.all() and np.count_nonzero(scores, axis=1).max() > 1:
        return f"an embedding: its {scores.shape[1]:,} values have unit length on every image sampled"
    return None


def _is_far_from_zero(model: Model, scores: Scores) -> bool:
    lone = scores[:, 1]
    return model.classifier.lone_output and bool(lone.min() > _FAR_FROM_ZERO or lone.max() < -_FAR_FROM_ZERO)


def _all_tie(model: Model, scores: Scores) -> bool:
    if model.is_function:
        return False
    level = 0 if model.classifier.multilabel else scores[:, :1]
    tied = np.allclose(scores, level, rtol=2 * LABEL_LEAD, atol=2 * LABEL_LEAD)
    return tied and len(set(scores.argmax(axis=1))) == 1  # a label output may still tell images apart


def _judge(model: Model, scores: Scores, labels: list[Label | None], shape: ImageShape) -> None:
    """`labels` are those of the first rows."""
    doubt, classifier = _doubt(model, scores), model.classifier
    if doubt == "ties":
        if _all_tie(model, np.vstack([scores, classifier.on_cpu().scores(probe_images(shape))])):
            raise InputError(
                "The model's scores all tie on every image sampled, so it gives no answer to attack. Check that its "
                "weights were loaded, and that the output is the right one (--output)."
            )
    elif doubt:
        chance = 1 / scores.shape[1]
        right = np.mean([label == answer for label, answer in zip(labels, scores.argmax(axis=1), strict=False)])
        if right < chance + (1 - chance) / 3:
            raise InputError(f"The model's output looks like {doubt}. {_STATE_SCORES}")
    elif (
        classifier.score_kind == "logits"
        and not (model.declares_classes or classifier.lone_output or classifier.ends_in_logits)
        and in_unit_range(scores)
        and not could_be_probabilities(scores)
    ):
        logging.getLogger(__name__).warning(
            "The model's outputs all lie between 0 and 1 without summing to 1, and are read as the logits of competing "
            "classes. If they are independent tags, give multilabel=True; if not, scores='logits' silences this."
        )
