"""What a set of results adds up to."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape
from statistics import fmean, median
from typing import Self

from onepixel_fast.core.rates import Rate
from onepixel_fast.core.result import Result

NOT_PROOF = '"Not found" is not proof that no attack exists: another search or a larger budget may find one.'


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
    labelled: bool  # false where the model's own answers stood in for labels
    queries: int
    evaluations: int
    median_queries: float | None  # to the first success, over successes
    mean_confidence: float | None  # over successes
    mean_pixels: float | None  # over successes

    @classmethod
    def of(cls, results: Sequence[Result], labelled: bool = True) -> Self:
        statuses = Counter(result.status for result in results)
        successes = [result for result in results if result.status == "fooled"]
        images = by_image(results)
        attempts = [_attempts(image) for image in images]
        attacked = [(hits, trials) for hits, trials in attempts if trials]
        right = [answer for image in images if (answer := _was_right(image)) is not None]
        images_fooled = Rate.of(hits > 0 for hits, _ in attacked)
        return cls(
            images=len(images),
            fooled=statuses["fooled"],
            not_found=statuses["not_found"],
            misclassified=statuses["misclassified"],
            skipped=statuses["skipped"],
            success=Rate.of_groups(attacked),
            images_fooled=images_fooled,
            clean_accuracy=Rate.of(right),
            attacked_accuracy=Rate(sum(right) - images_fooled.count, len(right)),
            labelled=labelled,
            queries=sum(result.queries for result in results),
            evaluations=sum(result.evaluations for result in results),
            median_queries=median(map(queries_to_success, successes)) if successes else None,
            mean_confidence=fmean(result.confidence or 0.0 for result in successes) if successes else None,
            mean_pixels=fmean(len(result.edits) for result in successes) if successes else None,
        )

    @property
    def success_rate(self) -> float | None:
        """None if nothing was attacked."""
        return self.success.value

    def rows(self) -> list[tuple[str, str]]:
        """The figures as (name, text), for any table."""
        rows = [("Images", f"{self.images:,}")]
        if self.labelled:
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
            rows.append(("Mean confidence of a success", f"{self.mean_confidence:.1%}"))
            rows.append(("Mean pixels changed", f"{self.mean_pixels:.3g}"))
        rows.append(("Queries", f"{self.queries:,} ({self.evaluations:,} evaluated)"))
        return rows

    def notes(self) -> list[str]:
        return [NOT_PROOF] if self.not_found else []

    def __repr__(self) -> str:
        rows = self.rows()
        width = max(len(name) for name, _ in rows)
        return "\n".join([*(f"{name:<{width}}  {text}" for name, text in rows), *self.notes()])

    def _repr_html_(self) -> str:
        return html_table(self.rows()) + "".join(f"<p>{escape(note)}</p>" for note in self.notes())


def by_image(results: Iterable[Result]) -> list[list[Result]]:
    images: defaultdict[int, list[Result]] = defaultdict(list)
    for result in results:
        images[result.index].append(result)
    return list(images.values())


def queries_to_success(result: Result) -> int:
    """Under the stop rules that search on after a success, `queries` is larger than this."""
    return result.queries if result.first_success is None else result.first_success


def html_table(rows: Iterable[Sequence[object]], header: Sequence[str] = ()) -> str:
    def line(cells: Sequence[object], tag: str) -> str:
        return "<tr>" + "".join(f'<{tag} style="text-align:left">{escape(str(c))}</{tag}>' for c in cells) + "</tr>"

    # The classes keep a notebook from typesetting a name that holds dollar signs.
    body = (line(header, "th") if header else "") + "".join(line(row, "td") for row in rows)
    return f'<table class="tex2jax_ignore mathjax_ignore">{body}</table>'


def _attempts(image: list[Result]) -> tuple[int, int]:
    statuses = [result.status for result in image]
    return statuses.count("fooled"), statuses.count("fooled") + statuses.count("not_found")


def _was_right(image: list[Result]) -> bool | None:
    """None for an image that the model never scored."""
    for result in image:
        if result.status != "skipped":
            return result.status != "misclassified"
    return image[0].clean_classes[0] == image[0].label if image[0].clean_classes else None
