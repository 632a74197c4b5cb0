"""Checking a run's successes again from their PNGs, trusting the records as little as possible."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from onepixel_fast.core.edits import Image, Scores, apply_edits
from onepixel_fast.core.errors import InputError
from onepixel_fast.core.rates import Rate
from onepixel_fast.core.result import Result
from onepixel_fast.core.rules import MultiLabel, Rule, rule_from
from onepixel_fast.data.images.pictures import read_picture
from onepixel_fast.model import Model, zoo
from onepixel_fast.model.loader import ModelSource, load_model, reload_model
from onepixel_fast.runs import StoredRun, load_run
from onepixel_fast.runs.files import MANIFEST
from onepixel_fast.runs.given import pixel_hash

_RECORDED = {"name", "kind", "location", "sha256", "preprocessing", "scores", "output", "resize"}
_BATCH_BYTES = 2**21
_CONFIDENCE_TOLERANCE = 0.05  # an int8 or float16 model moves by a few points between processors
_TIE = 1e-4  # in logits


class Failure(NamedTuple):
    result: Result
    cause: str


class Evidence(NamedTuple):
    """A success whose PNG is its recorded original, with no more changed than the run allowed."""

    result: Result
    adversarial: Image
    original: Image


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
    """Check each success on a fresh, plain session of the run's model.

    `model` is that model in a new place, or another one to count the successes that carry over. A file gets the run's
    preprocessing, except where `model_options`, which are `load_model`'s, say otherwise.
    """
    run = load_run(folder)
    if not (run.manifest.model.keys() >= _RECORDED and isinstance(run.manifest.settings.get("pixels"), int)):
        raise InputError(f"{run.folder / MANIFEST} is damaged: it lacks the model or the settings. Restore it.")
    as_read = {"multilabel": run.manifest.settings["rule"]["name"] == MultiLabel.name}
    loaded = model if isinstance(model, Model) else _load(run.manifest.model | as_read, model, model_options)
    own = _is_same(run.manifest.model, loaded.describe())
    successes, rule = run.results.successes(), rule_from(run.manifest.settings["rule"])
    failures: list[Failure] = []
    carried, wrong_before = [], 0
    for batch in _batches(run, successes, failures, progress or (lambda done, total: None)):
        for evidence, scores, clean in zip(batch, *_score(loaded, batch), strict=True):
            if not own:
                truth, target = evidence.result.truth, evidence.result.target
                if rule.is_right(clean, truth, target) and not (
                    target is not None and rule.needless(clean, truth, target)
                ):
                    carried.append(rule.criterion(truth, target, clean).holds(scores))
                else:
                    wrong_before += 1
            elif _doubt(rule, evidence.result, scores, clean):
                # Rounding may depend on the batch, so the images scored alone decide.
                alone = (loaded.scores(image[None])[0] for image in (evidence.adversarial, evidence.original))
                if cause := _doubt(rule, evidence.result, *alone):
                    failures.append(Failure(evidence.result, cause))
    failures.sort(key=lambda failure: failure.result.index)
    return Verification(len(successes), failures, None if own else Rate.of(carried), wrong_before)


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
        return load_model(source, **{"multilabel": recorded["multilabel"]} | options)  # it knows its own preprocessing
    undecided: dict[str, Any] = {"scores": "auto"}
    model = reload_model(recorded, source, **undecided | options)
    found = model.describe()
    misread = _is_same(recorded, found) and found["scores"] != recorded["scores"]
    return reload_model(recorded, source, **options) if misread else model


def _is_same(recorded: dict[str, Any], given: dict[str, Any]) -> bool:
    identity = "name" if recorded["sha256"] is None else "sha256"
    return all(recorded[key] == given[key] for key in (identity, "preprocessing", "output"))


def _batches(
    run: StoredRun, successes: list[Result], failures: list[Failure], progress: Callable[[int, int], None]
) -> Iterator[list[Evidence]]:
    batch: list[Evidence] = []
    for done, result in enumerate(successes, 1):
        try:
            batch.append(_evidence(run, result))
        except InputError as error:
            failures.append(Failure(result, str(error)))
        if batch and (done == len(successes) or len(batch) * batch[0].original.nbytes >= _BATCH_BYTES):
            yield batch
            progress(done, len(successes))
            batch = []


def _evidence(run: StoredRun, result: Result) -> Evidence:
    """Painting the replaced colours back must give the original's hash. Then no other pixel can have changed."""
    given, path = run.entries[result.index].given, run.png(result)
    try:
        adversarial = read_picture(path)
    except InputError as error:
        raise InputError(f"{result.png} cannot be read: {error}") from None
    if adversarial.shape != given.image_shape:
        raise InputError(f"{result.png} has the shape {adversarial.shape}, not the original's {given.image_shape}")
    bounds = np.array([*adversarial.shape[:2], *[256] * adversarial.shape[2]])
    if result.truth is None or any(
        ((edits < 0) | (edits >= bounds)).any() for edits in (result.edits, result.replaced)
    ):
        raise InputError("its record has no label, or an edit that is out of range")
    original = apply_edits(adversarial, result.replaced)
    if pixel_hash(original) != given.image_sha256 or not np.array_equal(result.apply(original), adversarial):
        raise InputError(f"{result.png} is not the original image with the recorded edits")
    changed, most = (adversarial != original).any(axis=2), run.manifest.settings["pixels"]
    if changed.sum() > most:
        raise InputError(f"{changed.sum():,} pixels differ from the original, and the run allows {most}")
    allowed = given.allowed()
    if allowed is not None and (changed & ~allowed).any():
        raise InputError("a pixel outside the mask was changed")
    return Evidence(result, adversarial, original)


def _score(model: Model, batch: list[Evidence]) -> tuple[Scores, Scores]:
    shape = batch[0].original.shape
    if model.image_shape not in (None, shape):
        raise InputError(
            f"The run's images are {shape}, but {model.name} takes {model.image_shape}. Give one that fits."
        )
    scores = model.scores(np.stack([evidence.adversarial for evidence in batch]))
    for result, *_ in batch:
        for index in (result.label, *(result.tags or ()), result.target, result.predicted):
            if index is not None and not 0 <= index < scores.shape[1]:
                raise InputError(
                    f"The record of image {result.id} names class {index}, but {model.name} has "
                    f"{scores.shape[1]} classes. Give a model with the run's classes."
                )
    return scores, model.scores(np.stack([evidence.original for evidence in batch]))


def _doubt(rule: Rule, result: Result, scores: Scores, clean: Scores) -> str | None:
    truth, target = result.truth, result.target
    if not rule.is_right(clean, truth, target) and not _ties_with_label(clean, result):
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


def _ties_with_label(clean: Scores, result: Result) -> bool:
    """Rounding on another processor may turn such a tie either way."""
    return result.label is not None and clean.max() - clean[result.label] <= _TIE


def _may_stand_for(result: Result, predicted: int, scores: Scores, clean: Scores, rule: Rule) -> bool:
    """The recorded answer need not be today's, if it ties with that, or is another tag that changed too."""
    if result.tags is None:
        return bool(abs(scores[predicted] - scores[result.predicted]) <= _TIE)
    was_right = rule.is_right(clean, result.tags, result.predicted)
    return was_right and rule.criterion(result.tags, result.predicted, clean).holds(scores)
