"""Running the protocols. Each is an ordinary run folder, so each resumes, verifies and reports like any other."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from onepixel_fast.api.facts import tell
from onepixel_fast.api.inspect import evaluations_a_second, plain_images_a_second
from onepixel_fast.api.job import Job
from onepixel_fast.api.paper.protocols import IMAGENET, TARGETED, UNTARGETED, Protocol, Sizes, cifar_protocols
from onepixel_fast.api.paper.published import VIII_TARGETED_IMAGES
from onepixel_fast.api.paper.subjects import Picked, Subject
from onepixel_fast.api.progress import announce_time
from onepixel_fast.classifiers.base import probe_images
from onepixel_fast.core.results import Results
from onepixel_fast.core.summary import by_image
from onepixel_fast.engine.settings import Settings
from onepixel_fast.runs import is_run, load_run
from onepixel_fast.runs.files import JOURNAL
from onepixel_fast.runs.resume import refuse_foreign_files
from onepixel_fast.strategies import DE, Guided

RUNS, FIGURES, DOCUMENT, TABLES = "runs", "figures", "paper.md", "tables.csv"
PROGRESS_STEPS = 10_000
_SECONDS_PER_TIMING = 0.1
_DISTINCT = 0.5  # of the one-pixel DE's candidates on a small image; the rest are repeats, and free
_SELECTIONS = {"right": "only correctly classified ones", "fooled": "only those that the untargeted DE fooled"}


class Trial(NamedTuple):
    subject: Subject
    protocol: Protocol
    search: str

    @property
    def name(self) -> str:
        return f"{self.subject.folder_name}/{self.protocol.name}-{self.search}"


@dataclass
class Study:
    folder: Path
    subjects: Sequence[Subject]
    sizes: Sizes
    searches: Collection[str]
    de: DE
    guided_budget: int
    seed: int
    precision: str
    _results: dict[Trial, Results] = field(default_factory=dict)
    _rates: dict[tuple[Subject, int], float] = field(default_factory=dict)  # evaluations a second, by moved pixels

    def trials(self) -> list[Trial]:
        return [
            Trial(subject, protocol, search)
            for subject in self.subjects
            for protocol in ([IMAGENET] if subject.resize else cifar_protocols(subject.network))
            for search in protocol.searches
            if search in self.searches and self.sizes.of(protocol.size, subject.network, search)
        ]

    def run(self, progress: Callable[[int, int], None], **cluster: Any) -> None:
        """Progress is in steps of expected work, since one image may cost a thousand times another's."""
        if not any(self.folder.glob(f"{RUNS}/*/*/{JOURNAL}")):
            refuse_foreign_files(self.folder)
        trials = self.trials()
        costs = {trial: self._seconds_per_image(trial) for trial in trials}
        planned = {trial: min(self._size(trial), trial.subject.sample_size) for trial in trials}
        done = {trial: min(self._stored_images(trial), planned[trial]) for trial in trials}
        total = sum(costs[trial] * planned[trial] for trial in trials)
        surveys = sum(subject.sample_size / self._plain_rate(subject) for subject in self.subjects)
        announce_time(surveys + sum(costs[trial] * (planned[trial] - done[trial]) for trial in trials))

        def report() -> None:
            spent = sum(costs[trial] * done[trial] for trial in trials)
            progress(round(PROGRESS_STEPS * spent / total) if total else PROGRESS_STEPS, PROGRESS_STEPS)

        for number, trial in enumerate(trials, 1):

            def advance(finished: int, images: int, trial: Trial = trial) -> None:
                done[trial] = planned[trial] if finished == images else finished
                report()

            cases = self._cases(trial)
            selection = _SELECTIONS[trial.protocol.images] if cases.labelled else None
            tell(f"Run {number} of {len(trials)}", f"{trial.name} (images: {len(cases):,})")
            inputs = trial.subject.cases.describe() | {
                "labelled": cases.labelled,
                "selection": selection,
                "order": "input",
            }
            run = Job(
                trial.subject.model,
                cases,
                self._settings(trial),
                inputs,
                trial.protocol.target,
                trial.subject.cases.classes,
            )
            self._results[trial] = run.run(
                out=self.folder / RUNS / trial.name, progress=advance, announces=False, **cluster
            )

    def results(self, subject: Subject, protocol: Protocol, search: str) -> Results | None:
        return self._results.get(Trial(subject, protocol, search))

    def original_targeted(self, subject: Subject, search: str) -> Results | None:
        """Table VIII's targeted runs, cut from Table IV's.

        On a correctly classified image the two have the same goals and draw the same numbers, and a stop rule does
        not change whether a search succeeds.
        """
        results = self.results(subject, TARGETED, search)
        if results is None:
            return None
        right = set(subject.right)
        images = [image for image in by_image(results) if subject.sample[image[0].index] in right]
        return Results((result for image in images[:VIII_TARGETED_IMAGES] for result in image), results.classes)

    def _size(self, trial: Trial) -> int:
        return self.sizes.of(trial.protocol.size, trial.subject.network, trial.search)

    def _cases(self, trial: Trial) -> Picked:
        subject, protocol, search = trial
        if protocol.images == "fooled":
            direct = self.results(subject, UNTARGETED, search)
            positions = [subject.right[result.index] for result in direct.successes()] if direct else []
        else:
            positions = subject.right if protocol.images == "right" else subject.sample
        labelled = protocol.images != "any" and subject.cases.labels is not None
        return Picked(subject.cases, positions[: self._size(trial)], labelled, protocol.target)

    def _settings(self, trial: Trial) -> Settings:
        usual = self.guided_budget if trial.search == Guided.name else self.de.default_budget
        return Settings.of(
            pixels=trial.protocol.pixels,
            strategy=self.de if trial.search == DE.name else trial.search,
            budget=trial.protocol.budget or usual,
            stop=trial.protocol.stop,
            seed=self.seed,
            precision=self.precision,
        )

    def _stored_images(self, trial: Trial) -> int:
        folder = self.folder / RUNS / trial.name
        return len(load_run(folder).entries) if is_run(folder) else 0

    def _seconds_per_image(self, trial: Trial) -> float:
        """If every search spends its budget."""
        subject, settings = trial.subject, self._settings(trial)
        key = subject, settings.moved_pixels
        if key not in self._rates:
            image = probe_images(subject.cases.shape)[0]
            plan = settings.plan(subject.model, subject.cases.shape)
            self._rates[key] = evaluations_a_second(plan, image, settings.moved_pixels, _SECONDS_PER_TIMING)
        searches = len(subject.cases.classes or "") - 1 if trial.protocol.target else 1
        repeats = trial.search == DE.name and settings.pixels == 1 and not subject.resize
        return searches * settings.budget * (_DISTINCT if repeats else 1) / self._rates[key]

    def _plain_rate(self, subject: Subject) -> float:
        return plain_images_a_second(subject.model, probe_images(subject.cases.shape)[0], _SECONDS_PER_TIMING)
