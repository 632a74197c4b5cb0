"""Figures 5 to 15, drawn with matplotlib's object interface, which needs no display and keeps no global state."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle
from matplotlib.ticker import MaxNLocator

from onepixel_fast.api.paper import metrics
from onepixel_fast.api.paper.protocols import CURVES, MANY, TARGETED, Protocol
from onepixel_fast.api.paper.study import Study
from onepixel_fast.api.paper.subjects import Subject
from onepixel_fast.core.results import Results
from onepixel_fast.core.summary import by_image
from onepixel_fast.model.zoo import CIFAR10_CLASSES

_SEARCHES = {"de": "DE", "guided": "guided"}
_COLUMNS = 3
_CLASSES = len(CIFAR10_CLASSES)


class Plate(NamedTuple):
    name: str
    caption: str
    figure: Figure


class Panel(NamedTuple):
    subject: Subject
    setting: str
    results: Results

    @property
    def title(self) -> str:
        return f"{self.subject.title}, {self.setting} (images: {len(by_image(self.results))})"


def make_figures(study: Study) -> Iterator[Plate]:
    one_pixel = _panels(study, TARGETED)
    many = [panel for protocol in MANY.values() for panel in _panels(study, protocol)]
    original = [
        Panel(subject, title, results)
        for search, title in _SEARCHES.items()
        for subject in study.subjects
        if (results := study.original_targeted(subject, search))
    ]
    curves = [panel for panel in _panels(study, CURVES) if panel.results.successes()]
    reaching = [panel for panel in one_pixel if panel.results.successes()]
    kaggle, cifar = "Kaggle protocol", "original CIFAR-10"
    for name, caption, draw, panels in (
        ("05-classes-reached", f"Figure 5. Images by how many classes they reach: {kaggle}", _reach, one_pixel + many),
        ("06-class-pairs", f"Figure 6. Successes by class pair, one pixel: {kaggle}", _pairs, one_pixel),
        ("07-class-pairs-more-pixels", f"Figure 7. Successes by class pair, 3 and 5 pixels: {kaggle}", _pairs, many),
        ("08-per-class", f"Figure 8. Successes from and to each class: {kaggle}", _per_class, one_pixel + many),
        ("09-one-image", "Figure 9. One image, sent to every class that it reaches", _one_image, reaching),
        ("10-fitness", "Figure 10. The true class by generation", lambda shown: _curves(shown, study), curves),
        ("11-classes-reached", f"Figure 11. Images by how many classes they reach: {cifar}", _reach, original),
        ("12-13-class-pairs", f"Figures 12 and 13. Successes by class pair: {cifar}", _pairs, original),
        ("14-15-per-class", f"Figures 14 and 15. Successes from and to each class: {cifar}", _per_class, original),
    ):
        if panels:
            yield Plate(f"figure-{name}", caption, draw(panels))


def _panels(study: Study, protocol: Protocol) -> list[Panel]:
    return [
        Panel(subject, f"{protocol.pixels} px, {title}", results)
        for search, title in _SEARCHES.items()
        for subject in study.subjects
        if (results := study.results(subject, protocol, search))
    ]


def _grid(panels: list[Panel], height: float) -> tuple[Figure, list[tuple[Axes, Results]]]:
    columns = min(len(panels), _COLUMNS)
    rows = -(-len(panels) // columns)
    figure = Figure(figsize=(3.8 * columns, height * rows), layout="constrained")
    cells = []
    for number, panel in enumerate(panels, 1):
        axes = figure.add_subplot(rows, columns, number)
        axes.set_title(panel.title, fontsize=10, parse_math=False)
        cells.append((axes, panel.results))
    return figure, cells


def _class_names(results: Results) -> list[str]:
    return [results.class_name(index) for index in range(_CLASSES)]


def _reach(panels: list[Panel]) -> Figure:
    figure, cells = _grid(panels, 2.4)
    for axes, results in cells:
        reached = metrics.classes_reached(results)
        axes.bar(range(_CLASSES), 100 * np.bincount(reached, minlength=_CLASSES) / len(reached))
        axes.set(xticks=range(_CLASSES), xlabel="Other classes reached", ylabel="Images (%)", ylim=(0, 100))
    return figure


def _pairs(panels: list[Panel]) -> Figure:
    figure, cells = _grid(panels, 3.8)
    for axes, results in cells:
        counts, names = metrics.class_pairs(results, _CLASSES), _class_names(results)
        most = max(int(counts.max()), 1)
        axes.imshow(counts, cmap="Reds", vmin=0, vmax=most)
        for (row, column), count in np.ndenumerate(counts):
            if count:
                colour = "white" if count > most / 2 else "black"
                axes.text(column, row, str(count), ha="center", va="center", fontsize=8, color=colour)
        axes.set_xticks(range(_CLASSES), names, rotation=90, fontsize=8, parse_math=False)
        axes.set_yticks(range(_CLASSES), names, fontsize=8, parse_math=False)
        axes.set(xlabel="Adversarial class", ylabel="True class")
    return figure


def _per_class(panels: list[Panel]) -> Figure:
    figure, cells = _grid(panels, 2.8)
    positions = np.arange(_CLASSES)
    for axes, results in cells:
        counts = metrics.class_pairs(results, _CLASSES)
        axes.bar(positions - 0.2, counts.sum(axis=1), 0.4, label="as origin")
        axes.bar(positions + 0.2, counts.sum(axis=0), 0.4, label="as target")
        axes.set_xticks(positions, _class_names(results), rotation=90, fontsize=8, parse_math=False)
        axes.yaxis.set_major_locator(MaxNLocator(integer=True))
        axes.set(ylabel="Successes", ylim=(0, None if counts.any() else 1))
    cells[0][0].legend(fontsize=8)
    return figure


def _curves(panels: list[Panel], study: Study) -> Figure:
    figure, cells = _grid(panels, 2.8)
    for axes, results in cells:
        curves = metrics.label_probability_by_generation(results.successes(), study.de.population, study.de.generations)
        axes.plot(curves.T, color="tab:blue", alpha=0.35, linewidth=0.8)
        axes.plot(curves.mean(axis=0), color="tab:red", linestyle="--", linewidth=2, label="mean")
        axes.set(xlabel="Generation", ylabel="True-class probability", ylim=(0, 1))
    cells[0][0].legend(fontsize=8)
    return figure


def _one_image(panels: list[Panel]) -> Figure:
    panel, successes = max(
        ((panel, image) for panel in panels for image in by_image(panel.results.successes())),
        key=lambda choice: len(choice[1]),
    )
    first, names = successes[0], _class_names(panel.results)
    original = panel.subject.cases[panel.subject.sample[first.index]].image
    assert original is not None
    figure = Figure(figsize=(1.7 * (len(successes) + 1), 2.3), layout="constrained")
    figure.suptitle(f"{panel.subject.title}, {panel.setting}", fontsize=10, parse_math=False)
    for axes, result in zip(figure.subplots(1, len(successes) + 1), (None, *successes), strict=True):
        axes.imshow(original if result is None else result.apply(original), interpolation="nearest", cmap="gray")
        axes.set_axis_off()
        if result is None:
            title = f"{names[first.clean_classes[0]]} {first.clean_probabilities[0]:.0%}\n(original)"
        else:
            title = f"{names[result.predicted or 0]} {result.confidence:.0%}\n"
            for row, column in result.edits[:, :2]:
                axes.add_patch(Circle((column, row), 2.5, fill=False, color="red"))
        axes.set_title(title, fontsize=9, parse_math=False)
    return figure
