"""Tables IV to IX: the paper's figure, then ours for each search."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from onepixel_fast.api.paper import metrics, published
from onepixel_fast.api.paper.metrics import Mean
from onepixel_fast.api.paper.protocols import (
    IMAGENET,
    MANY,
    RANDOM_BRIEF,
    RANDOM_FULL,
    TARGETED,
    UNTARGETED,
    Protocol,
)
from onepixel_fast.api.paper.study import Study
from onepixel_fast.api.paper.subjects import Subject
from onepixel_fast.core.rates import Rate
from onepixel_fast.core.results import Results

Figure = Rate | Mean
Measure = Callable[[Subject, str], Figure | None]  # of a network and a search; None where that was not run

SEARCH_TITLES = {"de": "Our DE", "guided": "Guided"}


class Row(NamedTuple):
    name: str
    network: str
    paper: float | None
    ours: Sequence[Figure | None]  # one per column
    percent: bool = True


@dataclass(frozen=True)
class Table:
    number: str
    title: str
    columns: Sequence[str]
    rows: list[Row]
    note: str


def make_tables(study: Study) -> list[Table]:
    tables = (make(study) for make in (_table_iv, _table_v, _table_vi, _table_vii, _table_viii, _table_ix))
    return [table for table in tables if table.rows]


def _table_iv(study: Study) -> Table:
    one_pixel = _one_pixel_runs(study)
    rows = [
        *(
            Row("Accuracy", subject.title, published.IV_ACCURACY.get(subject.network), [subject.accuracy, None])
            for subject in study.subjects
            if subject.cases.labels is not None
        ),
        *_rows(study, "Targeted", published.IV_TARGETED, _measure(_runs(study, TARGETED), _success)),
        *_rows(study, "Untargeted", published.IV_UNTARGETED, _measure(one_pixel, _any_success)),
        *_rows(study, "Confidence", published.IV_CONFIDENCE, _measure(one_pixel, metrics.confidence)),
    ]
    note = (
        "The paper's CIFAR-10 figures here are from Kaggle's altered images, and ours from the unaltered test images, "
        "so compare Table VIII instead. The model's own answer is the label, and an image counts as untargeted if any "
        "of its nine targets succeeds. ImageNet runs are untargeted, on correctly classified images; where no accuracy "
        "is shown, they had no labels and the model's own answers were taken."
    )
    return Table("IV", "One pixel: the Kaggle protocol, and ImageNet", list(SEARCH_TITLES.values()), rows, note)


def _table_v(study: Study) -> Table:
    rows: list[Row] = []
    for pixels, protocol in MANY.items():
        runs = _runs(study, protocol)
        rows += _rows(study, f"Targeted, {pixels} pixels", published.V_TARGETED, _measure(runs, _success))
        rows += _rows(study, f"Untargeted, {pixels} pixels", published.V_UNTARGETED, _measure(runs, _any_success))
        rows += _rows(study, f"Confidence, {pixels} pixels", published.V_CONFIDENCE, _measure(runs, metrics.confidence))
    return Table("V", "Three and five pixels", list(SEARCH_TITLES.values()), rows, "The protocol is Table IV's.")


def _table_vi(study: Study) -> Table:
    one_pixel = _one_pixel_runs(study)

    def evaluations(subject: Subject, search: str) -> Mean | None:
        results = one_pixel(subject, search)
        return metrics.evaluations(results, study.de.population if search == "de" else 1) if results else None

    distortion = _measure(one_pixel, metrics.distortion)
    rows = [
        *_rows(study, "Evaluations", published.VI_EVALUATIONS, evaluations, percent=False),
        *_rows(study, "Distortion", published.VI_DISTORTION, distortion, percent=False),
    ]
    note = (
        "Means over Table IV's successes. Evaluations are queries up to the paper's stop rule, in whole generations "
        "for the DE; a success that never meets the rule spends the budget. Distortion is per channel, out of 255."
    )
    return Table("VI", "The cost of a success", list(SEARCH_TITLES.values()), rows, note)


def _table_vii(study: Study) -> Table:
    protocols = {protocol.name: protocol for protocol in (RANDOM_BRIEF, RANDOM_FULL)}

    def runs(subject: Subject, column: str) -> Results | None:
        return study.results(subject, protocols[column], "random")

    rows = [
        *_rows(study, "Untargeted", published.VII_SUCCESS, _measure(runs, _success), protocols),
        *_rows(study, "Confidence", published.VII_CONFIDENCE, _measure(runs, metrics.confidence), protocols),
    ]
    columns = [f"{RANDOM_BRIEF.budget} tries", f"{study.de.default_budget:,} tries"]
    note = "The paper gives both 100 tries and 80,000 evaluations; ours are at 100 and at the DE's budget."
    return Table("VII", "Random search", columns, rows, note)


def _table_viii(study: Study) -> Table:
    targeted, direct = study.original_targeted, _runs(study, UNTARGETED)
    first_confidence = _measure(targeted, metrics.confidence_at_first_success)
    rows = [
        *_rows(study, "Targeted", published.VIII_TARGETED, _measure(targeted, _success)),
        *_rows(study, "Untargeted, from targeted", published.VIII_FROM_TARGETED, _measure(targeted, _any_success)),
        *_rows(study, "Confidence, targeted", published.VIII_TARGETED_CONFIDENCE, first_confidence),
        *_rows(study, "Untargeted, direct", published.VIII_DIRECT, _measure(direct, _success)),
        *_rows(study, "Confidence, direct", published.VIII_DIRECT_CONFIDENCE, _measure(direct, metrics.confidence)),
    ]
    note = (
        "Correctly classified test images. Our searches go on until the target really wins, whereas the paper stops "
        "once it passes the true class, even while a third class leads; so ours may find a few more. The targeted rows "
        "are Table IV's runs on those images, with confidence read at the end of the first successful round."
    )
    return Table("VIII", "One pixel: the original CIFAR-10", list(SEARCH_TITLES.values()), rows, note)


def _table_ix(study: Study) -> Table:
    direct = _runs(study, UNTARGETED)
    rows = [
        *_rows(study, "One pixel: success", published.VIII_DIRECT, _measure(direct, _success)),
        *_rows(study, "One pixel: confidence", published.VIII_DIRECT_CONFIDENCE, _measure(direct, metrics.confidence)),
    ]
    for method, network, success, confidence, pixels in published.IX_QUOTED if rows else ():
        title = published.NETWORK_TITLES[network]
        rows.append(Row(f"{method}, {pixels:,} pixels: success", title, success, [None, None]))
        rows.append(Row(f"{method}, {pixels:,} pixels: confidence", title, confidence, [None, None]))
    note = "The paper quotes LSA and FGSM from other work; they are not run here."
    return Table("IX", "Beside attacks that change more pixels", list(SEARCH_TITLES.values()), rows, note)


Runs = Callable[[Subject, str], Results | None]


def _runs(study: Study, protocol: Protocol) -> Runs:
    return lambda subject, search: study.results(subject, protocol, search)


def _one_pixel_runs(study: Study) -> Runs:
    return lambda subject, search: study.results(subject, IMAGENET if subject.resize else TARGETED, search)


def _measure(runs: Runs, metric: Callable[[Results], Figure]) -> Measure:
    return lambda subject, search: metric(results) if (results := runs(subject, search)) else None


def _success(results: Results) -> Rate:
    return results.summary().success


def _any_success(results: Results) -> Rate:
    return results.summary().images_fooled


def _rows(
    study: Study,
    name: str,
    printed: published.Printed,
    measure: Measure,
    columns: Iterable[str] = SEARCH_TITLES,
    percent: bool = True,
) -> Iterator[Row]:
    for subject in study.subjects:
        ours = [measure(subject, column) for column in columns]
        if any(ours):
            yield Row(name, subject.title, printed.get(subject.network), ours, percent)
