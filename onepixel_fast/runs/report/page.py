"""report.html: one file that needs no network."""

import functools
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import jinja2

from onepixel_fast.core.comparison import Comparison, NothingInCommonError
from onepixel_fast.core.rates import Rate
from onepixel_fast.core.result import Result
from onepixel_fast.core.rules import MultiLabel
from onepixel_fast.core.summary import NOT_BLACK_BOX, NOT_PROOF, Summary
from onepixel_fast.core.words import counted
from onepixel_fast.runs import StoredRun
from onepixel_fast.runs.files import replacing
from onepixel_fast.runs.report import charts, findings, gallery

_MOST_LISTED = 50


class RunView(NamedTuple):
    number: int
    name: str
    summary: Summary
    has_tags: bool
    conclusion: str
    warnings: list[str]
    scope: list[str]  # what was attacked, and how it was read
    within: str  # the pixel count that the next rates are at
    sureness: dict[str, Rate]
    sureness_words: str
    weakest: list[tuple[str, Rate]]
    misses: list[findings.Miss]
    figures: dict[str, str]
    setup: dict[str, str]
    pairs: charts.Pairs
    positions: charts.Positions
    cards: list[gallery.Card]
    unused: list[Result]  # the images that could not be used


def write_page(runs: Sequence[StoredRun], path: Path) -> None:
    views = [_view(runs, number, name) for number, name in enumerate(_names(runs))]
    cards = [card for view in views for card in view.cards]
    curves = {view.number: view.summary.curve for view in views if view.summary.has_curve}
    page = _template().render(
        title=findings.title(views[0].summary.setup) if len(runs) == 1 else f"Comparison of {len(runs)} runs",
        runs=views,
        comparisons=[_comparison(runs, number) for number in range(1, len(runs))],
        pixel_curves=charts.pixel_curves(curves, with_half_effort=True),
        query_curves=charts.query_curves([run.results for run in runs]),
        figure_names=_row_names([view.figures for view in views]),
        setup_names=_row_names([view.setup for view in views]),
        labels=_choices(card.label for card in cards),
        answers=_choices(card.answer for card in cards),
        surenesses=_choices(card.sureness for view in views if view.summary.has_confidence for card in view.cards),
        has_many=any(card.has_many for card in cards),
        most_listed=_MOST_LISTED,
        not_proof=NOT_PROOF,
    )
    with replacing(path) as file:
        file.write(page)


def _comparison(runs: Sequence[StoredRun], number: int) -> tuple[Comparison | str, charts.Plot | None]:
    """A later run against the first, or why there can be no such thing."""
    try:
        change = Comparison.of(runs[0].results, runs[number].results)
    except NothingInCommonError as error:
        return str(error), None
    curves = dict(zip((0, number), change.curves, strict=True)) if change.has_curves else {}
    return change, charts.pixel_curves(curves, with_half_effort=False)


@functools.cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("onepixel_fast.runs.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["thousands"] = "{:,}".format
    return environment.get_template("report.html")


def _names(runs: Sequence[StoredRun]) -> list[str]:
    """Each folder's name, with as few of its parents as tell the runs apart."""
    paths = [run.folder.resolve().parts for run in runs]
    depth = next(
        depth
        for depth in range(1, max(map(len, paths)) + 1)
        if len({path[-depth:] for path in paths}) == len(set(paths))
    )
    return [Path(*path[-depth:]).as_posix() for path in paths]


def _view(runs: Sequence[StoredRun], number: int, name: str) -> RunView:
    run = runs[number]
    results, summary = run.results, run.results.summary()
    setup, pixels = results.setup, findings.telling_pixels(summary)
    unused = [result for result in results if not result.clean_classes]
    scope = [findings.SPACES[setup.space], f"The output was read as {setup.reading or setup.rule.words()}."]
    return RunView(
        number,
        name,
        summary,
        isinstance(setup.rule, MultiLabel),
        findings.conclusion(summary),
        list(_warnings(summary, len(unused))),
        scope + [NOT_BLACK_BOX] * setup.screened,
        counted(pixels, "pixel"),
        findings.by_sureness(results, pixels),
        findings.sureness_words(setup.rule),
        findings.weakest(results, pixels),
        findings.nearest_misses(results),
        dict(summary.figures()),
        _setup(run),
        charts.class_pairs(results),
        charts.positions(results),
        gallery.cards(run, len(runs)),
        unused,
    )


def _warnings(summary: Summary, unused: int) -> Iterator[str]:
    setup = summary.setup
    if summary.extent:
        # An audit takes its images in a fixed order, and any other search reports the quick ones first.
        biased = summary.unreached and setup.settings.get("strategy") != "screened"
        yield summary.extent + " Easy images finish first, so the success rate may be too high." * bool(biased)
    if selection := setup.inputs.get("selection"):
        yield f"These images were picked, so their accuracy is not the model's: {selection}."
    if unused:
        yield f"{counted(unused, 'image')} of {summary.images:,} could not be used, and count in no rate."
    if setup.fast_path and setup.fast_path.fault:
        yield setup.fast_path.fault


def _setup(run: StoredRun) -> dict[str, str]:
    """No paths: the page is for showing to other people."""
    manifest = run.manifest
    model, settings, inputs = manifest.model, manifest.settings, manifest.inputs
    target = settings.get("target")
    facts = {
        "Model": model.get("name"),
        "Model SHA-256": model.get("sha256"),
        "Preprocessing": model.get("preprocessing"),
        "Selection": inputs.get("selection"),
        "Input size": "x".join(map(str, inputs.get("image_shape", ()))),
        "Resizing": inputs.get("resize"),
        "Space": run.results.setup.space,
        "Pixels": f"{settings.get('pixels')}" + " at most, seeking the fewest" * bool(settings.get("fewest")),
        "Target": run.results.class_name(target) if isinstance(target, int) else target or "untargeted",
        "Mask": "only some pixels could change" if run.results.masks else None,
        "Strategy": settings.get("strategy"),
        "Strategy settings": settings.get("strategy_settings"),
        "Budget": f"{settings.get('budget', 0):,} queries",
        "Stop rule": settings.get("stop"),
        "Precision": settings.get("precision"),
        "Seed": settings.get("seed"),
        "Device": manifest.device,
        "Versions": manifest.versions,
    }
    return {name: text for name, value in facts.items() if (text := _words(value))}


def _words(value: object) -> str:
    if isinstance(value, dict):
        return "; ".join(f"{name} {_words(part)}" for name, part in value.items())
    if isinstance(value, list):
        return ", ".join(map(_words, value))
    if isinstance(value, float):
        return f"{value:.6g}"
    return "" if value is None else str(value)


def _row_names(columns: list[dict[str, str]]) -> list[str]:
    return list(dict.fromkeys(name for column in sorted(columns, key=len, reverse=True) for name in column))


def _choices(names: Iterable[str]) -> list[str]:
    """In alphabetical order, but with 2 before 10."""
    return sorted(set(names) - {""}, key=lambda name: name.zfill(9) if name.isdigit() else name.casefold())
