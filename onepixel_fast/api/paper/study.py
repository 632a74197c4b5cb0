"""Running the protocols. Each is an ordinary run folder, so each resumes, verifies and reports like any other."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from onepixel_fast.api.attack import attack_cases
from onepixel_fast.api.paper.protocols import IMAGENET, TARGETED, UNTARGETED, Protocol, Sizes, cifar_protocols
from onepixel_fast.api.paper.published import VIII_TARGETED_IMAGES
from onepixel_fast.api.paper.subjects import Picked, Subject
from onepixel_fast.core.results import Results
from onepixel_fast.core.summary import by_image
from onepixel_fast.engine.settings import Settings
from onepixel_fast.runs import is_run, load_run
from onepixel_fast.runs.files import JOURNAL
from onepixel_fast.runs.resume import refuse_foreign_files
from onepixel_fast.strategies import DE, Guided

RUNS, FIGURES, DOCUMENT, TABLES = "runs", "figures", "paper.md", "tables.csv"
PROGRESS_STEPS = 10_000
_SELECTIONS = {"right": "only correctly classified ones", "fooled": "only those that the untargeted DE fooled"}


class Job(NamedTuple):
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
    seed: int
    _results: dict[Job, Results] = field(default_factory=dict)

    @property
    def guided_budget(self) -> int:
        return min(Guided().default_budget, self.de.default_budget)

    def jobs(self) -> list[Job]:
        return [
            Job(subject, protocol, search)
            for subject in self.subjects
            for protocol in ([IMAGENET] if subject.resize else cifar_protocols(subject.network))
            for search in protocol.searches
            if search in self.searches and self.sizes.of(protocol.size, subject.network)
        ]

    def run(self, progress: Callable[[int, int], None], announce: Callable[[str], None], **cluster: Any) -> None:
        """Progress is in steps of expected work, since one image may cost a thousand times another's."""
        if not any(self.folder.glob(f"{RUNS}/*/*/{JOURNAL}")):
            refuse_foreign_files(self.folder)
        jobs = self.jobs()
        costs = {job: self._cost_per_image(job) for job in jobs}
        planned = {job: min(self._size(job), len(job.subject.sample)) for job in jobs}
        done = {job: min(self._stored_images(job), planned[job]) for job in jobs}
        total = sum(costs[job] * planned[job] for job in jobs)

        def report() -> None:
            spent = sum(costs[job] * done[job] for job in jobs)
            progress(round(PROGRESS_STEPS * spent / total) if total else PROGRESS_STEPS, PROGRESS_STEPS)

        for number, job in enumerate(jobs, 1):

            def advance(finished: int, images: int, job: Job = job) -> None:
                done[job] = planned[job] if finished == images else finished
                report()

            cases = self._cases(job)
            selection = _SELECTIONS[job.protocol.images] if cases.labelled else None
            announce(f"Run {number} of {len(jobs)}: {job.name} (images: {len(cases):,})")
            self._results[job] = attack_cases(
                job.subject.model,
                cases,
                self._settings(job),
                inputs=job.subject.cases.describe() | {"labelled": cases.labelled, "selection": selection},
                target=job.protocol.target,
                classes=job.subject.cases.classes,
                out=self.folder / RUNS / job.name,
                progress=advance,
                **cluster,
            )

    def results(self, subject: Subject, protocol: Protocol, search: str) -> Results | None:
        return self._results.get(Job(subject, protocol, search))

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

    def _size(self, job: Job) -> int:
        return self.sizes.of(job.protocol.size, job.subject.network)

    def _cases(self, job: Job) -> Picked:
        subject, protocol, search = job
        if protocol.images == "fooled":
            direct = self.results(subject, UNTARGETED, search)
            positions = [subject.right[result.index] for result in direct.successes()] if direct else []
        else:
            positions = subject.right if protocol.images == "right" else subject.sample
        labelled = protocol.images != "any" and subject.cases.labels is not None
        return Picked(subject.cases, positions[: self._size(job)], labelled, protocol.target)

    def _settings(self, job: Job) -> Settings:
        usual = self.guided_budget if job.search == Guided.name else self.de.default_budget
        return Settings.of(
            pixels=job.protocol.pixels,
            strategy=self.de if job.search == DE.name else job.search,
            budget=job.protocol.budget or usual,
            stop=job.protocol.stop,
            seed=self.seed,
        )

    def _stored_images(self, job: Job) -> int:
        folder = self.folder / RUNS / job.name
        return len(load_run(folder).entries) if is_run(folder) else 0

    def _cost_per_image(self, job: Job) -> float:
        """Only the ratios matter: the time left comes from the pace so far."""
        searches = len(job.subject.cases.classes or "") - 1 if job.protocol.target else 1
        distinct = 0.5 if job.search == DE.name and job.protocol.pixels == 1 else 1.0  # the rest are repeats, and free
        return job.subject.seconds_per_image * searches * self._settings(job).budget * distinct * job.protocol.pixels
