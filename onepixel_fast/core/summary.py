"""What a set of results adds up to."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean, median
from typing import Self

from onepixel_fast.core.curve import Curve
from onepixel_fast.core.rates import Rate
from onepixel_fast.core.result import Result
from onepixel_fast.core.setup import Setup
from onepixel_fast.core.words import EDITED, counted, html_table, text_table

NOT_PROOF = '"Not found" is not proof that no attack exists: another search or a larger budget may find one.'
NOT_BLACK_BOX = "This is no black-box result: the search read the graph's insides to screen its moves."


@dataclass(frozen=True, repr=False)
class Summary:
    images: int
    fooled: int  # this and the next three count results: one per image and target
    not_found: int
    misclassified: int
    skipped: int
    success: Rate  # fooled / (fooled + not found)
    images_fooled: Rate  # attacked images that were fooled for any of their targets
    clean_accuracy: Rate  # of the images that could be scored
    attacked_accuracy: Rate  # of the same images: right before the attack, and never fooled
    setup: Setup
    unreached: int  # images that the run is still to cover
    unfinished: int  # images whose search is still to reach the full budget
    curve: Curve
    queries: int
    evaluations: int
    screened: int
    median_queries: float | None  # to the first success, over successes
    mean_confidence: float | None  # over successes
    has_confidence: bool  # false where every answer was all or nothing, as from a model that gives only a label
    mean_pixels: float | None  # over successes

    @classmethod
    def of(cls, results: Sequence[Result], setup: Setup, unreached: int) -> Self:
        statuses = Counter(result.status for result in results)
        successes = [result for result in results if result.status == "fooled"]
        images = by_image(results)
        attempts = [_attempts(image) for image in images]
        attacked = [(hits, trials) for hits, trials in attempts if trials]
        clean_accuracy, attacked_accuracy = accuracies(images)
        return cls(
            images=len(images),
            fooled=statuses["fooled"],
            not_found=statuses["not_found"],
            misclassified=statuses["misclassified"],
            skipped=statuses["skipped"],
            success=Rate.of_groups(attacked),
            images_fooled=Rate.of(hits > 0 for hits, _ in attacked),
            clean_accuracy=clean_accuracy,
            attacked_accuracy=attacked_accuracy,
            setup=setup,
            unreached=unreached,
            unfinished=len({result.index for result in results if _is_unfinished(result, setup)}),
            curve=Curve(results, setup),
            queries=sum(result.queries for result in results),
            evaluations=sum(result.evaluations for result in results),
            screened=sum(result.screened for result in results),
            median_queries=median(map(queries_to_success, successes)) if successes else None,
            mean_confidence=fmean(result.confidence or 0.0 for result in successes) if successes else None,
            has_confidence=not all(map(_is_all_or_nothing, results)),
            mean_pixels=fmean(len(result.edits) for result in successes) if successes else None,
        )

    @property
    def success_rate(self) -> float | None:
        """None if nothing was attacked."""
        return self.success.value

    @property
    def labelled(self) -> bool:
        return self.setup.labelled

    @property
    def has_curve(self) -> bool:
        return self.setup.fewest and self.setup.pixels > 1 and self.success.total > 0

    @property
    def extent(self) -> str | None:
        """How far an unfinished run got."""
        parts = []
        if self.unreached:
            parts.append(f"it has reached {self.images:,} of {counted(self.images + self.unreached, 'image')}")
        if self.unfinished:
            short, budget = counted(self.unfinished, "image"), self.setup.budget
            parts.append(f"the search of {short} is short of the budget of {budget:,} queries")
        return f"This run is unfinished: {', and '.join(parts)}." if parts else None

    def rows(self) -> list[tuple[str, str]]:
        """The figures as (name, text), for any table."""
        return (self.curve.rows() if self.has_curve else []) + self.figures()

    def figures(self) -> list[tuple[str, str]]:
        """All the rows but the curve's."""
        rows = [("Images", f"{self.images:,}" + f" of {self.images + self.unreached:,}" * bool(self.unreached))]
        if self.setup.labelled:
            rows.append(("Clean accuracy", str(self.clean_accuracy)))
            rows.append(("Accuracy under attack", str(self.attacked_accuracy)))
        else:
            rows.append(("Clean accuracy", "unknown: the labels are the model's own answers"))
        rows.append(("Success rate", str(self.success) if self.success.total else "n/a (nothing was attacked)"))
        if self.images_fooled.total != self.success.total:
            rows.append(("Images fooled for any target", str(self.images_fooled)))
        rows.append(("Fooled", f"{self.fooled:,}"))
        rows.append(("Not found", f"{self.not_found:,}"))
        rows.append(("Misclassified", f"{self.misclassified:,}"))
        rows.append(("Skipped", f"{self.skipped:,}"))
        if self.fooled:
            rows.append(("Median queries to a success", f"{self.median_queries:,.0f}"))
            if self.has_confidence:
                rows.append(("Mean confidence of a success", f"{self.mean_confidence:.1%}"))
            rows.append(("Mean pixels changed", f"{self.mean_pixels:.3g}"))
        rows.append(("Queries", f"{self.queries:,} ({self.evaluations:,} evaluated)"))
        if self.screened:
            rows.append(("Moves screened", f"{self.screened:,} (not counted as queries)"))
        rows.append(("Edited", EDITED[self.setup.space]))
        if self.setup.reading:
            rows.append(("Output read as", self.setup.reading))
        if self.setup.fast_path:
            rows.append(("Fast path", str(self.setup.fast_path)))
        return rows

    def notes(self) -> list[str]:
        fault = self.setup.fast_path and self.setup.fast_path.fault
        notes = [self.extent, self.setup.screened and NOT_BLACK_BOX, self.not_found and NOT_PROOF, fault]
        return [note for note in notes if isinstance(note, str)]

    def __repr__(self) -> str:
        return text_table(self.rows(), self.notes())

    def _repr_html_(self) -> str:
        return html_table(self.rows(), notes=self.notes())


def by_image(results: Iterable[Result]) -> list[list[Result]]:
    images: defaultdict[int, list[Result]] = defaultdict(list)
    for result in results:
        images[result.index].append(result)
    return list(images.values())


def queries_to_success(result: Result) -> int:
    """Under the stop rules that search on after a success, `queries` is larger than this."""
    return result.queries if result.first_success is None else result.first_success


def _is_all_or_nothing(result: Result) -> bool:
    return max(result.clean_probabilities[1:], default=0) < 1e-40 and result.confidence in (None, 1)


def _is_unfinished(result: Result, setup: Setup) -> bool:
    return result.attacked and not setup.is_settled(result) and result.budget < setup.budget


def _attempts(image: list[Result]) -> tuple[int, int]:
    statuses = [result.status for result in image]
    return statuses.count("fooled"), statuses.count("fooled") + statuses.count("not_found")


def accuracies(images: list[list[Result]]) -> tuple[Rate, Rate]:
    """Before the attack, and with its successes. A multi-label model's go by tag."""
    if tagged := [image for image in images if image[0].tag_count]:
        clean = [(image[0].tags or (), image[0].clean_tags or ()) for image in tagged]
        changed = [{result.predicted or 0 for result in image if result.status == "fooled"} for image in tagged]
        attacked = [(truth, {*answer} ^ tags) for (truth, answer), tags in zip(clean, changed, strict=True)]
        count = max(image[0].tag_count or 0 for image in tagged)
        return Rate.of_tags(clean, count), Rate.of_tags(attacked, count)
    scored = [image for image in images if image[0].clean_right is not None]
    held = (bool(image[0].clean_right) and not _attempts(image)[0] for image in scored)
    return Rate.of(bool(image[0].clean_right) for image in scored), Rate.of(held)
