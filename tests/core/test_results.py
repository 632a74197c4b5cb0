import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from onepixel_fast.core.rates import Rate, sign_test
from onepixel_fast.core.result import Result
from onepixel_fast.core.results import Results
from onepixel_fast.core.setup import Setup

NO_EDITS = np.empty((0, 5), np.int32)
EDIT = np.array([[1, 2, 255, 0, 0]], np.int32)


def result(index, status, target=None, **fields):
    edits = EDIT if status in ("fooled", "not_found") else NO_EDITS
    fields = {"id": str(index), "label": 0, "confidence": 0.75, "clean_classes": (0, 1)} | fields
    fields["clean_right"] = status != "misclassified" if fields["clean_classes"] else None
    return Result(index=index, target=target, status=status, edits=edits, replaced=edits, **fields)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.integers(1, 5000).flatmap(lambda total: st.tuples(st.integers(0, total), st.just(total))))
def test_the_interval_is_scipys_wilson_interval(counts):
    assert Rate(*counts).interval == pytest.approx(stats.binomtest(*counts).proportion_ci(method="wilson"), abs=1e-9)


def test_targets_that_fall_together_count_as_one_image():
    together, apart = Rate.of_groups([(9, 9), (0, 9)] * 10), Rate.of_groups([(4, 9), (5, 9)] * 10)
    assert (together.count, together.total) == (apart.count, apart.total) == (90, 180)
    assert together.interval == pytest.approx(Rate(10, 20).interval)
    assert apart.interval == pytest.approx(Rate(90, 180).interval)


def test_the_grouped_interval_covers_the_true_rate_where_the_plain_one_does_not():
    rng = np.random.default_rng(0)
    samples = rng.binomial(9, rng.beta(0.2, 0.8, (400, 60))).tolist()  # the true rate is 0.2

    def coverage(rates):
        return np.mean([rate.interval[0] <= 0.2 <= rate.interval[1] for rate in rates])

    assert coverage(Rate.of_groups((hits, 9) for hits in sample) for sample in samples) > 0.92
    assert coverage(Rate(sum(sample), 540) for sample in samples) < 0.7


def test_each_figure_has_its_own_denominator():
    summary = Results(
        [
            result(0, "fooled", queries=900, first_success=7),
            result(1, "not_found", queries=100),
            result(2, "not_found"),
            result(3, "misclassified"),
            result(4, "skipped", clean_classes=(), reason="damaged"),
        ]
    ).summary()
    assert (summary.success, summary.clean_accuracy, summary.attacked_accuracy) == (Rate(1, 3), Rate(3, 4), Rate(2, 4))
    assert (summary.images, summary.skipped, summary.queries, summary.median_queries) == (5, 1, 1000, 7)
    assert "33.3% (1 of 3; 95% interval 6.1% to 79.2%)" in str(summary)
    assert "not proof" in str(summary)


def test_accuracy_counts_images_and_success_counts_targets():
    statuses = {(0, 1): "fooled", (0, 2): "fooled", (1, 1): "not_found", (1, 2): "not_found"}
    summary = Results(result(index, status, target) for (index, target), status in statuses.items()).summary()
    assert (summary.success.count, summary.success.total) == (2, 4)
    assert summary.images_fooled == summary.attacked_accuracy == Rate(1, 2)


@pytest.mark.parametrize("results", [[], [result(0, "misclassified")]])
def test_nothing_attacked_has_no_success_rate(results):
    summary = Results(results).summary()
    assert summary.success_rate is None
    assert "nothing was attacked" in str(summary)


def test_the_models_own_answers_give_no_accuracy():
    assert (
        "unknown"
        in dict(Results([result(0, "fooled")], setup=Setup(labelled=False)).summary().rows())["Clean accuracy"]
    )


def test_results_are_a_sequence_in_input_order():
    results = Results([result(1, "fooled", 2), result(1, "fooled", 0), result(0, "not_found", 1)], ["a", "b", "c"])
    assert [(each.index, each.target) for each in results] == [(0, 1), (1, 0), (1, 2)]
    assert results[-1] == result(1, "fooled", 2) != result(1, "not_found", 2)
    assert results[1:].summary().fooled == 2
    assert list(results[::-1]) == list(results)[::-1]


def test_records_are_strict_json_and_come_back_equal():
    odd = result(np.int64(3), "fooled", confidence=np.float32("nan"), history=((1, -np.inf), (400, np.float64(2))))
    (record,) = json.loads(json.dumps(Results([odd]).records(), allow_nan=False))
    assert (record["confidence"], record["history"], record["edits"]) == (None, [[400, 2.0]], EDIT.tolist())
    assert Result.from_record(record) == odd


def test_a_notebook_shows_a_short_table_with_names_as_text():
    results = Results((result(i, "fooled", id="<b>x</b>", predicted=1) for i in range(1000)), ["<i>", "dog"])
    page = results._repr_html_()
    assert "&lt;b&gt;x" in page
    assert "<b>" not in page
    assert "<i>" not in page
    assert "10 of 1,000" in page
    assert len(page) < 10_000


@pytest.mark.parametrize(("more", "fewer"), [(1, 0), (7, 1), (3, 3), (2, 9), (1100, 1000)])
def test_the_sign_test_is_scipy_s(more, fewer):
    assert sign_test(more, fewer) == pytest.approx(stats.binomtest(more, more + fewer, alternative="greater").pvalue)
