"""Two runs, paired by image: did a change to the model help?"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

from onepixel_fast.core.curve import Curve
from onepixel_fast.core.errors import InputError
from onepixel_fast.core.limits import MAX_PIXELS, check_count
from onepixel_fast.core.rates import Rate, sign_test
from onepixel_fast.core.result import Result
from onepixel_fast.core.results import Results
from onepixel_fast.core.summary import accuracies, by_image
from onepixel_fast.core.words import counted, differences, html_table, text_table

Pair = tuple[list[Result], list[Result]]  # one image's results in each run

_CHANCE = 0.05


class Both[Value](NamedTuple):
    before: Value
    after: Value


class NothingInCommonError(InputError):
    """A report still shows such runs side by side."""


@dataclass(frozen=True, repr=False)
class Comparison:
    """An image counts as fooled if any of its targets was. Lists hold ids, as the first run has them."""

    common: int  # images that both runs scored
    success: Both[Rate]  # over the images that both attacked
    fixed: list[str]  # fooled before, and not after
    broken: list[str]  # fooled after, and not before
    clean_accuracy: Both[Rate] | None  # over the common images; None without labels
    attacked_accuracy: Both[Rate] | None
    lost: list[str]  # right before, and misclassified after with no edit
    curves: Both[Curve]  # over the images that both attacked
    harder: list[str]  # needing more pixels after; this and the next are empty unless both sought the fewest
    easier: list[str]
    differences: list[str]  # all that differs but the model
    at: int | None = None  # the most pixels that count

    @classmethod
    def of(cls, before: Results, after: Results, at: int | None = None) -> Self:
        runs, most = Both(before, after), min(before.setup.pixels, after.setup.pixels)
        if at is not None and check_count("at", at, 1, most) and not all(_settles(run, at) for run in runs):
            raise InputError(f"at is {at}, and a run did not look for the fewest pixels. Leave it out, or use audits.")
        pairs = _pairs(before, after)
        if not pairs:
            raise NothingInCommonError(
                "The two runs have no image in common, so they cannot be compared. Attack the same images in both."
            )
        attacked = [pair for pair in pairs if all(any(result.attacked for result in side) for side in pair)]
        sizes = [(old[0].id, _fewest(old), _fewest(new)) for old, new in attacked]
        within = [(name, old <= (at or MAX_PIXELS), new <= (at or MAX_PIXELS)) for name, old, new in sizes]
        graded = [(name, min(old, most + 1), min(new, most + 1)) for name, old, new in sizes]
        graded *= before.setup.fewest and after.setup.fewest
        clean, under_attack = zip(*(accuracies([pair[side] for pair in pairs]) for side in (0, 1)), strict=True)
        labelled = before.setup.labelled and after.setup.labelled
        return cls(
            common=len(pairs),
            success=Both(Rate.of(old for _, old, _ in within), Rate.of(new for _, _, new in within)),
            fixed=[name for name, old, new in within if old and not new],
            broken=[name for name, old, new in within if new and not old],
            clean_accuracy=Both(*clean) if labelled else None,
            attacked_accuracy=Both(*under_attack) if labelled else None,
            lost=[old[0].id for old, new in pairs if labelled and old[0].clean_right and not new[0].clean_right],
            curves=Both(*(Curve([r for pair in attacked for r in pair[side]], runs[side].setup) for side in (0, 1))),
            harder=[name for name, old, new in graded if new > old],
            easier=[name for name, old, new in graded if new < old],
            differences=list(_differences(runs, pairs)),
            at=at,
        )

    @cached_property
    def p_value(self) -> float:
        """McNemar's exact test, two-sided: the chance of so uneven a split into fixed and broken, with no change."""
        return _two_sided(len(self.fixed), len(self.broken))

    @cached_property
    def pixels_p_value(self) -> float:
        """The same test of harder against easier."""
        return _two_sided(len(self.harder), len(self.easier))

    @property
    def clean_accuracy_change(self) -> float | None:
        if self.clean_accuracy is None:
            return None
        return (self.clean_accuracy.after.value or 0) - (self.clean_accuracy.before.value or 0)

    @property
    def has_curves(self) -> bool:
        return self.success.before.total > 0 and all(curve.minimised and curve.pixels > 1 for curve in self.curves)

    def conclusion(self) -> str:
        before, after = self.success
        if not before.total:
            return f"None of the {counted(self.common, 'common image')} was attacked in both runs."
        share = "the share fooled" + ("" if self.at is None else f" within {counted(self.at, 'pixel')}")
        moved = f"stayed at {after.percent}"
        if before.count != after.count:
            moved = f"{'fell' if after.count < before.count else 'rose'} from {before.percent} to {after.percent}"
            moved += f", {_verdict(self.p_value)}"
        text = f"On the {counted(before.total, 'image')} that both runs attacked, {share} {moved}."
        if self.harder or self.easier:
            text += f" {len(self.harder):,} now take more pixels and {len(self.easier):,} fewer,"
            text += f" {_verdict(self.pixels_p_value)}."
        if self.clean_accuracy and self.clean_accuracy_change:
            text += " Clean accuracy went from {} to {}.".format(*(rate.percent for rate in self.clean_accuracy))
        return text + " The runs differ in more than the model, which may be the cause." * bool(self.differences)

    def rows(self) -> list[tuple[str, str, str]]:
        """The figures as (name, before, after), for any table."""
        rates = {
            "Fooled, of the images that both attacked": self.success,
            "Clean accuracy, on the common images": self.clean_accuracy,
            "Accuracy under attack, on those": self.attacked_accuracy,
        }
        rows = [(name, str(both.before), str(both.after)) for name, both in rates.items() if both]
        if self.has_curves:
            before, after = self.curves
            for count in min(self.curves, key=len).landmarks:
                rows.append((f"Fooled within {counted(count, 'pixel')}", before[count].percent, after[count].percent))
            rows.append(("Median pixels to fool", before.median_text, after.median_text))
        return rows

    def lists(self) -> dict[str, list[str]]:
        lists = {"Fixed": self.fixed, "Newly broken": self.broken}
        return lists | ({"Newly misclassified": self.lost} if self.clean_accuracy else {})

    def __repr__(self) -> str:
        rows = [(name, f"{before} -> {after}") for name, before, after in self.rows()]
        rows += [(name, f"{len(ids):,}") for name, ids in self.lists().items()]
        return f"{self.conclusion()}\n{text_table(rows, self._notes())}"

    def _repr_html_(self) -> str:
        rows = [*self.rows(), *((name, "", f"{len(ids):,}") for name, ids in self.lists().items())]
        return html_table(rows, ("", "Before", "After"), [self.conclusion(), *self._notes()])

    def _notes(self) -> list[str]:
        return [f"Not like for like: {difference}." for difference in self.differences]


def _pairs(before: Results, after: Results) -> list[Pair]:
    """By pixels where both runs kept hashes of one kind, since two arrays share the ids 0, 1, 2. Otherwise by id."""
    by_pixels = _hashes_match_up(before, after)
    old, new = ([image for image in by_image(run) if image[0].clean_classes] for run in (before, after))
    if not by_pixels and _are_other_arrays(before, after):
        return []

    def key(run: Results, image: list[Result], named: bool) -> tuple[str | None, str | None]:
        return run.hashes.get(image[0].index) if by_pixels else None, image[0].id if named else None

    pairs: dict[int, Pair] = {}
    for named in (True, False) if by_pixels else (True,):  # of an image's copies, the one of its own name comes first
        waiting: dict[object, list[list[Result]]] = {}
        for image in reversed(new):
            waiting.setdefault(key(after, image, named), []).append(image)
        for image in old:
            if image[0].index not in pairs and (matches := waiting.get(key(before, image, named))):
                pairs[image[0].index] = image, matches.pop()
        new = [image for left in waiting.values() for image in left]
    return [pairs[index] for index in sorted(pairs)]


def _hashes_match_up(before: Results, after: Results) -> bool:
    """A hash is of the image that was edited, so in the input's space it depends on the resize."""
    same = before.setup.space == "original" or all(
        before.setup.inputs.get(name) == after.setup.inputs.get(name) for name in ("image_shape", "resize")
    )
    return bool(before.hashes and after.hashes) and same and before.setup.space == after.setup.space


def _are_other_arrays(before: Results, after: Results) -> bool:
    """An array's ids are only positions, and its hash is of the pixels as they were given."""
    old, new = before.setup.inputs, after.setup.inputs
    positional = all(result.id == str(result.index) for result in before)
    return positional and old.get("count") == new.get("count") and old.get("sha256") != new.get("sha256")


def _differences(runs: Both[Results], pairs: list[Pair]) -> Iterator[str]:
    yield from differences("", runs.before.setup.settings, runs.after.setup.settings)
    parts = ("image_shape", "resize", "labelled", "selection")
    before, after = ({name: run.setup.inputs.get(name) for name in parts} for run in runs)
    yield from differences("the images' ", before, after)
    if runs.before.setup.screened != runs.after.setup.screened:
        yield "only one of the searches had the screen, which reads the graph's insides"
    if changed := sum(old[0].truth != new[0].truth for old, new in pairs):
        yield f"the label differs for {counted(changed, 'image')}"
    if changed := sum(runs.before.masks.get(old[0].index) != runs.after.masks.get(new[0].index) for old, new in pairs):
        yield f"the mask differs for {counted(changed, 'image')}"
    if all(run.setup.settings.get("target") == "per image" for run in runs) and any(
        old[0].target != new[0].target for old, new in pairs
    ):
        yield "the images' targets differ"
    for name, run in zip(("first", "second"), runs, strict=True):
        summary = run.summary()
        if summary.extent:
            yield f"the {name} run is unfinished"
        if summary.images > len(pairs):
            yield f"the {name} run has {counted(summary.images - len(pairs), 'image')} that could not be paired"


def _settles(run: Results, pixels: int) -> bool:
    return run.setup.fewest or run.setup.pixels == pixels


def _fewest(image: list[Result]) -> float:
    return min(math.inf if result.pixels is None else result.pixels for result in image)


def _two_sided(better: int, worse: int) -> float:
    return min(2 * sign_test(max(better, worse), min(better, worse)), 1.0)


def _verdict(p_value: float) -> str:
    shown = "p < 0.001" if p_value < 0.001 else f"p = {p_value:.2g}"
    return f"which is {'beyond' if p_value < _CHANCE else 'within'} chance ({shown})"
