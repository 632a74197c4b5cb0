"""report.html: one file that needs no network."""

import functools
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import jinja2

from onepixel_fast.core.result import Result
from onepixel_fast.core.summary import NOT_PROOF, Summary
from onepixel_fast.runs import StoredRun
from onepixel_fast.runs.files import replacing
from onepixel_fast.runs.report import charts, gallery

_MOST_UNUSED = 50


class RunView(NamedTuple):
    name: str
    summary: Summary
    planned: int  # images
    figures: dict[str, str]
    setup: dict[str, str]
    pairs: charts.Pairs
    positions: charts.Positions
    cards: list[gallery.Card]
    unused: list[Result]  # the first few images that could not be used


def write_page(runs: Sequence[StoredRun], path: Path) -> None:
    views = [_view(run, name, gallery.MOST_CARDS // len(runs)) for run, name in zip(runs, _names(runs), strict=True)]
    page = _template().render(
        runs=views,
        curves=charts.curves([run.results for run in runs]),
        figure_names=_row_names([view.figures for view in views]),
        setup_names=_row_names([view.setup for view in views]),
        labels=_choices(card.label for view in views for card in view.cards),
        answers=_choices(card.predicted for view in views for card in view.cards),
        not_proof=NOT_PROOF,
    )
    with replacing(path) as file:
        file.write(page)


@functools.cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("onepixel_fast.runs.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["percent"] = lambda share: "-" if share is None else f"{share:.1%}"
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


def _view(run: StoredRun, name: str, most_cards: int) -> RunView:
    results, summary = run.results, run.results.summary()
    shapes = (entry.given.image_shape for entry in run.entries.values())
    height, width, _ = next(filter(None, shapes), (1, 1, 1))
    unused = [result for result in results if result.status == "skipped" and not result.clean_classes]
    return RunView(
        name,
        summary,
        run.manifest.images,
        dict(summary.rows()),
        _setup(run),
        charts.class_pairs(results),
        charts.positions(results, height, width),
        gallery.cards(run, most_cards),
        unused[:_MOST_UNUSED],
    )


def _setup(run: StoredRun) -> dict[str, str]:
    """No paths: the page is for showing to other people."""
    manifest = run.manifest
    model, settings, inputs = manifest.model, manifest.settings, manifest.inputs
    masked = any(entry.given.mask for entry in run.entries.values())
    target = settings.get("target")
    facts = {
        "Model": model.get("name"),
        "Model SHA-256": model.get("sha256"),
        "Preprocessing": model.get("preprocessing"),
        "Selection": inputs.get("selection"),
        "Input size": "x".join(map(str, inputs.get("image_shape", ()))),
        "Resizing": inputs.get("resize"),
        "Pixels": f"{settings.get('pixels')}" + " at most, seeking the fewest" * bool(settings.get("fewest")),
        "Target": run.results.class_name(target) if isinstance(target, int) else target or "untargeted",
        "Mask": "only some pixels could change" if masked else None,
        "Strategy": settings.get("strategy"),
        "Strategy settings": settings.get("strategy_settings"),
        "Budget": f"{settings.get('budget', 0):,} queries",
        "Stop rule": settings.get("stop"),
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
    return sorted(set(names), key=lambda name: name.zfill(9) if name.isdigit() else name.casefold())
