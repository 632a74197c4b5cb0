"""Checking a run's successes again from their PNGs, trusting the records as little as possible."""

from collections.abc import Callable
from dataclasses import dataclass
from inspect import signature
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from onepixel_fast.core.edits import Image, ImageShape, Scores
from onepixel_fast.core.errors import InputError
from onepixel_fast.core.rates import Rate
from onepixel_fast.core.result import Result
from onepixel_fast.core.rules import MultiLabel, Row, Rule, TopClasses
from onepixel_fast.data.images.resize import Resize
from onepixel_fast.data.images.view import View
from onepixel_fast.model import Model, zoo
from onepixel_fast.model.loader import ModelSource, load_model, reload_model
from onepixel_fast.runs import StoredRun, load_run
from onepixel_fast.runs.evidence import Evidence

_CONFIDENCE_TOLERANCE = 0.05  # an int8 or float16 model moves by a few points between processors
_TIE = 1e-4  # in logits


class Failure(NamedTuple):
    result: Result
    cause: str


@dataclass(frozen=True, repr=False)
class Verification:
    successes: int
    failures: list[Failure]
    carried_over: Rate | None = None  # only with another model: how many sound successes fool it too
    wrong_before: int = 0  # successes left out of that, since it gets their images wrong with no edit

    @property
    def passed(self) -> bool:
        return not self.failures

    def __repr__(self) -> str:
        sound = f"{self.successes - len(self.failures):,} of {self.successes:,} successes"
        if self.carried_over is None:
            return f"{sound} verified." if self.successes else "The run holds no successes to verify."
        carried, (low, high) = self.carried_over, self.carried_over.interval
        return (
            f"{carried.count:,} of {carried.total:,} successes carry over to the other model ({carried.percent}; "
            f"95% interval {low:.1%} to {high:.1%}).\n"
            f"Left out, since it misclassifies the image with no edit: {self.wrong_before:,}.\n"
            f"The files of {sound} are intact."
        )


def verify_run(
    folder: str | PathLike[str],
    model: Model | ModelSource | None = None,
    *,
    progress: Callable[[int, int], None] | None = None,
    **model_options: Any,
) -> Verification:
    """Check each success alone, on a fresh and plain session of the run's model.

    `model` is that model in a new place, or another one to count the successes that carry over. A file gets the run's
    preprocessing, except where `model_options`, which are `load_model`'s, say otherwise.
    """
    run = load_run(folder)
    successes, rule = run.results.successes(), run.results.setup.rule
    loaded, own = _model_for(run, model, model_options)
    view = _view(run, loaded, own)
    failures: list[Failure] = []
    carried: list[bool | None] = []
    clean: dict[int, Row] = {}  # of the latest image, which its targets share
    for done, result in enumerate(successes, 1):
        try:
            adversarial, original = _sound_evidence(run, result)
        except InputError as error:
            failures.append(Failure(result, str(error)))
        else:
            if result.index not in clean:
                clean = {result.index: _scores(loaded, view(original))}
            before, scores = clean[result.index], _scores(loaded, view(adversarial))
            judge = rule if own else _rule_of(loaded, rule)
            _check_classes(loaded, judge, result, len(scores))
            if not own:
                carried.append(_carries_over(judge, result, scores, before))
            elif cause := _doubt(rule, result, scores, before):
                failures.append(Failure(result, cause))
        if progress is not None:
            progress(done, len(successes))
    rate = None if own else Rate.of(outcome for outcome in carried if outcome is not None)
    return Verification(len(successes), failures, rate, carried.count(None))


def _model_for(run: StoredRun, model: Model | ModelSource | None, options: dict[str, Any]) -> tuple[Model, bool]:
    """The model to ask, and whether it is the run's own, which is then read as the run read it."""
    recorded: dict[str, Any] = run.manifest.model | {"multilabel": isinstance(run.results.setup.rule, MultiLabel)}
    if unknown := options.keys() - signature(load_model).parameters.keys():
        raise InputError(f"{min(unknown)} is not an option of load_model, and so none of verify_run; leave it out.")
    options = {name: value for name, value in options.items() if name != "configs"}
    if isinstance(model, Model) and options:
        raise InputError(f"The model is already loaded; give {min(options)} to load_model instead.")
    loaded = model if isinstance(model, Model) else _load(recorded, model, options)
    found = loaded.describe()
    names, others = recorded["classes"] or [], list(loaded.classes or ())
    reordered = names != others and sorted(names) == sorted(others)
    # An edit of the original goes through the resize, which is then part of the model.
    other_resize = loaded.resize.stated and found["resize"] != recorded["resize"]
    if (other_resize and run.results.setup.space == "original") or not _is_same(recorded, found):
        if reordered:
            raise InputError(f"{loaded.name} has the run's classes in another order. Give a model with the run's.")
        return loaded, False
    shape = loaded.image_shape or ImageShape(*run.manifest.inputs["image_shape"])
    tags = recorded["multilabel"]
    if reordered or (found["multilabel"] != tags and loaded.prepare(shape).multilabel != tags):
        loaded = _load(recorded, loaded.source, {"device": loaded.requested_device, "threads": loaded.threads})
    return loaded, True


def _view(run: StoredRun, model: Model, own: bool) -> Callable[[Image], Image]:
    """From a PNG to the model's input. A model that states no size or resize takes the run's."""
    if run.results.setup.space == "input":
        return lambda image: image
    shape, resize = ImageShape(*run.manifest.inputs["image_shape"]), run.manifest.inputs["resize"]
    how = model.resize if model.resize.stated and not own else Resize.from_description(resize)
    return View((model.image_shape or shape)._replace(channels=shape.channels), how)


def _load(recorded: dict[str, Any], source: ModelSource | None, options: dict[str, Any]) -> Model:
    if source is None:
        if recorded["kind"] == "file" and not Path(recorded["location"]).is_file():
            raise InputError(f"The run's model is no longer at {recorded['location']}. Give its new place (--model).")
        model = reload_model(recorded, **options)
        if model.describe()["sha256"] != recorded["sha256"]:
            raise InputError(
                f"{model.source} has changed since the run: its hash differs. Give the original with --model, "
                "or give this file there to see how many successes carry over to it."
            )
        return model
    named = isinstance(source, str) and source.lower() in zoo.NAMES
    function = callable(source) and not hasattr(source, "state_dict")  # asking torch would import it
    if named or (function and recorded["kind"] != "function"):
        deciding = {name: recorded[name] for name in ("multilabel", "threshold")}
        return load_model(source, **deciding | options)  # it knows its own preprocessing
    undecided: dict[str, Any] = {"scores": "auto"}
    model = reload_model(recorded, source, **undecided | options)
    found = model.describe()
    misread = _is_same(recorded, found) and found["scores"] != recorded["scores"]
    return reload_model(recorded, source, **options) if misread else model


def _is_same(recorded: dict[str, Any], given: dict[str, Any]) -> bool:
    """A model that states no threshold takes the run's. One that states another is another model."""
    identity = "name" if recorded["sha256"] is None else "sha256"
    same = all(recorded[key] == given[key] for key in (identity, "preprocessing", "output"))
    return same and given["threshold"] in (None, recorded["threshold"])


def _rule_of(other: Model, rule: Rule) -> Rule:
    """Another model is judged as it decides itself, by its own threshold."""
    its_own = other.rule(rule.top if isinstance(rule, TopClasses) else 1)
    if isinstance(its_own, MultiLabel) != isinstance(rule, MultiLabel):
        raise InputError(
            f"The run's output was read as {rule.words()}, and {other.name} is read as {its_own.words()}. "
            "Say which it is with multilabel= (--multilabel or --no-multilabel)."
        )
    return its_own


def _sound_evidence(run: StoredRun, result: Result) -> Evidence:
    """The PNG is the recorded original, with no more changed than the run allowed."""
    adversarial, original = evidence = run.evidence(result)
    changed, most = (adversarial != original).any(axis=2), run.manifest.settings["pixels"]
    if changed.sum() > most:
        raise InputError(f"{changed.sum():,} pixels differ from the original, and the run allows {most}")
    allowed = run.entries[result.index].given.allowed()
    if allowed is not None and (changed & ~allowed).any():
        raise InputError("a pixel outside the mask was changed")
    return evidence


def _scores(model: Model, image: Image) -> Row:
    """Alone, so that no neighbour in a batch can have moved the answer."""
    if model.image_shape not in (None, image.shape):
        raise InputError(
            f"The run's images are {image.shape}, but {model.name} takes {model.image_shape}. Give one that fits."
        )
    return model.scores_alone(image[None])[0]


def _check_classes(model: Model, rule: Rule, result: Result, count: int) -> None:
    for index in (result.label, *(result.tags or ()), result.target, result.predicted):
        if index is not None and index >= count:
            raise InputError(
                f"The record of image {result.id} names class {index}, but {model.name} has {count} classes. "
                "Give a model with the run's classes."
            )
    rule.check(count)


def _carries_over(rule: Rule, result: Result, scores: Row, clean: Row) -> bool | None:
    """None if the unedited image is already wrong, or already where the attack would take it."""
    truth, target = result.truth, result.target
    if np.isnan(clean).any() or not rule.is_right(clean, truth, target):
        return None
    if target is not None and rule.needless(clean, truth, target):
        return None
    return bool(rule.criterion(truth, target, clean).holds(scores))


def _doubt(rule: Rule, result: Result, scores: Scores, clean: Scores) -> str | None:
    truth, target = result.truth, result.target
    if np.isnan(clean).any() or not (rule.is_right(clean, truth, target) or _ties_with_label(rule, clean, result)):
        return "the model does not give the original its recorded label"
    criterion = rule.criterion(truth, target, clean)
    if (target is not None and rule.needless(clean, truth, target)) or not criterion.holds(scores):
        return f"{result.png} does not fool the model"
    predicted = rule.predicted(scores, clean, truth, target)
    if predicted is None or result.predicted is None or not _may_stand_for(result, predicted, scores, clean, rule):
        return f"the model answers class {predicted}, not the recorded {result.predicted}"
    confidence = rule.probabilities(scores)[result.predicted]
    if abs(confidence - (result.confidence or 0)) > _CONFIDENCE_TOLERANCE:
        return f"the model's confidence is {confidence:.3f}, not the recorded {result.confidence}"
    return None


def _ties_with_label(rule: Rule, clean: Scores, result: Result) -> bool:
    """Rounding on another processor may turn such a tie either way."""
    nudged = clean.copy()
    nudged[result.label or 0] += _TIE
    return result.label is not None and rule.is_right(nudged, result.label)


def _may_stand_for(result: Result, predicted: int, scores: Scores, clean: Scores, rule: Rule) -> bool:
    """The recorded answer need not be today's, if it ties with that, or is another tag that changed too."""
    if result.tags is None:
        return bool(abs(scores[predicted] - scores[result.predicted]) <= _TIE)
    was_right = rule.is_right(clean, result.tags, result.predicted)
    return was_right and rule.criterion(result.tags, result.predicted, clean).holds(scores)
