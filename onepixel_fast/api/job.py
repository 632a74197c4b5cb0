"""What `attack` and `audit` share: check all that can be checked, then search in passes, here or on a cluster."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Protocol

import numpy as np

from onepixel_fast.api.accuracy import check_sample
from onepixel_fast.api.facts import input_facts, model_facts, tell
from onepixel_fast.api.progress import Meter, OutOfTime, Progress, Work
from onepixel_fast.core.case import Case, CaseList, Finished
from onepixel_fast.core.edits import Image, ImageShape, Scores
from onepixel_fast.core.result import Result
from onepixel_fast.core.results import Results
from onepixel_fast.core.setup import Setup
from onepixel_fast.core.words import EDITED
from onepixel_fast.data.cases import Cases, open_cases
from onepixel_fast.data.images.view import View
from onepixel_fast.engine import Pulse, Settings, run_cases
from onepixel_fast.model import Model
from onepixel_fast.model.checks import check_model
from onepixel_fast.model.loader import load_model
from onepixel_fast.runs import keeps_input_order, open_run
from onepixel_fast.runs.given import Given

Folder = str | PathLike[str]
Searcher = Callable[[Model, Iterable[Case], Settings, Pulse], Generator[Finished]]

_LARGE_BYTES = 2**22


def as_model(model: Any) -> Model:
    return model if isinstance(model, Model) else load_model(model)


def cases_for(
    model: Model, images: Any, labels: Any = None, *, target: Any = None, mask: Any = None, space: str = "input"
) -> Cases:
    """A user's images, labels, targets and mask, made to fit one model."""
    cases = open_cases(
        images,
        labels,
        shape=model.image_shape,
        channels=model.channels,
        resize=model.resize,
        classes=model.classes,
        class_count=model.class_count,
        target=target,
        mask=mask,
        space=space,
        multilabel=model.has_tags,
    )
    # A function's classes are learnt from its first real answer.
    if cases and (not model.is_function or model.classifier.class_count is not None):
        cases.check_classes(model.class_count(cases.blank()))
    return cases


class Ledger(Protocol):
    """Where results are kept: a run folder, or memory."""

    def found(self, index: int) -> Sequence[Result]:
        """An image's latest results. Empty if it has none."""

    def write(self, finished: Finished, reading: str) -> None: ...


@dataclass
class _InMemory:
    results: dict[int, list[Result]] = field(default_factory=dict)
    hashes: dict[int, str | None] = field(default_factory=dict)  # these and the masks pair two runs' images
    masks: dict[int, str] = field(default_factory=dict)

    def found(self, index: int) -> Sequence[Result]:
        return self.results.get(index, ())

    def write(self, finished: Finished, reading: str) -> None:
        index, given = finished.case.index, Given.of(finished.case)
        self.results[index], self.hashes[index] = finished.results, given.image_sha256
        if given.mask:
            self.masks[index] = given.mask


@dataclass
class Job:
    model: Model
    cases: CaseList
    settings: Settings
    inputs: dict[str, Any]  # this and the next describe the cases in the run folder
    target: int | str | None
    classes: Sequence[str] | None
    samples: CaseList | None = None  # the cases at the model's size, for its checks

    @classmethod
    def of(
        cls,
        model: Any,
        images: Any,
        labels: Any,
        settings: Settings,
        *,
        target: Any,
        mask: Any,
        top: int,
        limit: int | None,
        check_accuracy: bool,
        out: Folder | None,
    ) -> Job:
        model = as_model(model)
        cases = cases_for(model, images, labels, target=target, mask=mask, space=settings.space).first(limit)
        in_folders = cases.source.kind == "folder" and cases.source.labels is not None
        cases = replace(cases, mixed=in_folders and not (out is not None and keeps_input_order(out)))
        cases.check_masks()
        rule, samples = model.rule(top), replace(cases, space="input", masks=None)
        if not model.is_function:
            check_model(model, samples)
        if model.classifier.class_count is not None:
            rule.check(model.classifier.class_count)
        for fact in (*model_facts(model), ("Output read as", model.reading(rule)), *input_facts(cases)):
            tell(*fact)
        tell("Space", f"{settings.space}: {EDITED[settings.space]}")
        if check_accuracy:
            check_sample(model, samples)
        target = "per image" if isinstance(cases.target, list) else cases.target
        inputs = cases.describe() | {"order": "classes" if cases.mixed else "input"}
        return cls(model, cases, replace(settings, rule=rule), inputs, target, cases.classes or model.classes, samples)

    def run(
        self,
        *,
        out: Folder | None = None,
        first_budgets: Sequence[int] = (),
        order: Sequence[int] | None = None,
        deadline: float | None = None,
        progress: Progress | None = None,
        watch: Callable[[Work], None] | None = None,
        announces: bool = True,
        **cluster: Any,
    ) -> Results:
        """One pass over the images at each of `first_budgets`, and then one at the settings' own.

        With `order`, images are taken in it and the first pass keeps them in it, so that any stop leaves a prefix.
        A job that is part of a larger one does not say how long it will take: it is given `announces=False`.
        """
        model, settings = self.model, self.settings
        cluster = {name: value for name, value in cluster.items() if value is not None}
        if model.is_function and not cluster:
            # One that goes to workers may open its connections only there.
            check_model(model, self.samples or self.cases, self.classes)
            model.check_revealed(settings.rule)
        budgets = [*first_budgets, settings.budget]
        goals = (model.classifier.class_count or 1) if self.target == "all" else 1
        allowances = [goals * (budget - spent) for spent, budget in zip([0, *budgets], budgets, strict=False)]
        meter, fast_path = Meter(allowances, watch, deadline, announces), None
        memory = _InMemory()
        with ExitStack() as stack:
            folder = None if out is None else stack.enter_context(self._open(out))
            pass_over = _Passes(self, folder or memory, order, meter, progress, stack, cluster)
            with suppress(OutOfTime):
                for number, budget in enumerate(budgets):
                    for finished in pass_over(number, replace(settings, budget=budget)):
                        fast_path = finished.fast_path or fast_path
            meter.end()
            if folder is not None:
                from onepixel_fast.runs.report import write_report

                write_report([folder.path])
                return folder.results()
        found = [result for index in self.cases.indices for result in memory.found(index)]
        setup = Setup.of(self._described_settings(), self.inputs, model.reading(settings.rule), fast_path)
        planned = len(self.cases)
        return Results(found, self.classes, setup=setup, planned=planned, hashes=memory.hashes, masks=memory.masks)

    def _described_settings(self) -> dict[str, Any]:
        return self.settings.describe() | {"target": self.target}

    def _open(self, out: Folder) -> Any:
        return open_run(
            out,
            model=self.model.describe() | {"classes": self.classes and list(self.classes)},
            device=self.model.device,
            settings=self._described_settings(),
            inputs=self.inputs,
            cases=self.cases,
            predict=self._predict,
        )

    def _predict(self, images: Image) -> Scores:
        if self.settings.space == "original":
            view = View(ImageShape(*self.inputs["image_shape"]), self.model.resize)
            images = np.stack([view(image) for image in images])
        return self.model.predict(images)


class _Passes:
    def __init__(
        self,
        job: Job,
        ledger: Ledger,
        order: Sequence[int] | None,
        meter: Meter,
        progress: Progress | None,
        stack: ExitStack,
        cluster: dict[str, Any],
    ) -> None:
        self._job, self._ledger, self._meter, self._stack = job, ledger, meter, stack
        self._order, self._keeps_order = order or job.cases.indices, order is not None
        self._progress = progress or (lambda done, total: None)
        self._cluster = cluster
        self._search: Searcher | None = None
        self._done = sum(not self._is_open(index, job.settings, True) for index in self._order)
        self._progress(self._done, len(job.cases))

    def __call__(self, number: int, settings: Settings) -> Iterator[Finished]:
        job, ledger = self._job, self._ledger
        pending = [index for index in self._order if self._is_open(index, settings, number == 0)]
        self._meter.begin_pass(number, len(self._order), len(self._order) - len(pending))
        if not pending:
            return
        cases = (replace(job.cases.at(index), earlier=self._scored(index)) for index in pending)
        with closing(self._searcher()(job.model, cases, settings, self._meter.pulse)) as stream:
            counted = self._counting(stream)
            for finished in _in_order(counted, pending) if self._keeps_order and number == 0 else counted:
                case = finished.case
                lost = bool(case.earlier) and case.problem is not None  # it can no longer be read: keep what it has
                job.model.check_revealed(settings.rule)
                if not lost:
                    ledger.write(finished, job.model.reading(settings.rule))
                if not self._is_open(case.index, job.settings, False) or (lost and settings == job.settings):
                    self._done += 1
                    self._progress(self._done, len(job.cases))
                yield finished

    def _searcher(self) -> Searcher:
        if self._search is None and self._cluster:
            from onepixel_fast.engine.cluster import Cluster

            self._search = self._stack.enter_context(Cluster(**self._cluster)).run_cases
        return self._search or run_cases

    def _counting(self, stream: Iterable[Finished]) -> Iterator[Finished]:
        for finished in stream:
            before = finished.case.earlier if self._job.settings.fewest else ()
            spent = sum(result.evaluations for result in finished.results)
            self._meter.finish_image(max(spent - sum(result.evaluations for result in before), 0))
            yield finished

    def _scored(self, index: int) -> tuple[Result, ...]:
        return tuple(result for result in self._ledger.found(index) if result.clean_classes)

    def _is_open(self, index: int, settings: Settings, retry: bool) -> bool:
        """With `retry`, an image that could not be read, or had no label, gets another chance."""
        if scored := self._scored(index):
            return any(map(settings.may_improve, scored))
        return retry or not self._ledger.found(index)


def _in_order(stream: Iterable[Finished], order: Sequence[int]) -> Iterator[Finished]:
    """Any number may finish behind a slow one, so large photos wait on disk."""
    early: dict[int, Finished] = {}
    position = 0
    with TemporaryDirectory(prefix="onepixel-") as folder:
        for finished in stream:
            case = finished.case
            if case.index != order[position] and case.image is not None and case.image.nbytes > _LARGE_BYTES:
                np.save(Path(folder, f"{case.index}.npy"), case.image)
                finished = finished._replace(case=replace(case, image=None))
            early[case.index] = finished
            while position < len(order) and order[position] in early:
                finished = early.pop(order[position])
                if finished.case.image is None and (path := Path(folder, f"{finished.case.index}.npy")).exists():
                    finished = finished._replace(case=replace(finished.case, image=np.load(path)))
                    path.unlink()
                yield finished
                position += 1
