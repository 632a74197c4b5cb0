from dataclasses import replace

import numpy as np
import pytest

import onepixel_fast as opf
from onepixel_fast.core.case import FastPath
from onepixel_fast.core.rates import Rate
from onepixel_fast.core.results import Results
from onepixel_fast.core.rules import TopClasses
from onepixel_fast.core.setup import Setup
from tests.core.test_results import result

AUDIT = Setup(pixels=10, fewest=True, budget=1000)


def fooled(index, pixels, target=None, **fields):
    fields = {"budget": 1000, "queries": 1000, "descent": ((100, pixels),)} | fields
    return replace(result(index, "fooled", target, **fields), edits=np.zeros((pixels, 5), np.int32))


def held(index, target=None, **fields):
    return result(index, "not_found", target, **{"budget": 1000, "queries": 1000} | fields)


def test_the_curve_counts_successes_by_size_among_the_attacked():
    results = Results(
        [fooled(0, 1), fooled(1, 3), fooled(2, 7), held(3), result(4, "misclassified")], setup=AUDIT, planned=9
    )
    curve = results.curve()
    assert [rate.count for rate in curve.values()] == [1, 1, 2, 2, 2, 2, 3, 3, 3, 3]
    assert (curve[10], curve.median, 11 in curve) == (results.summary().success, 3, False)
    assert Results([fooled(0, 1), held(1), held(2)], setup=AUDIT).curve().median_text == "more than 10"
    assert Results([], setup=AUDIT).curve()[3] == Rate(0, 0)
    with pytest.raises(opf.InputError, match=r"^The curve has no point at 0"):
        curve[0]


def test_several_targets_get_the_success_rates_interval():
    results = Results([fooled(i, 2, t) if i % 2 else held(i, t) for i in range(10) for t in range(1, 5)], setup=AUDIT)
    assert results.curve()[2] == results.summary().success == Rate(20, 40, 10)


def test_half_the_effort_is_read_from_the_descent():
    slow = fooled(0, 2, queries=600, descent=((100, 9), (300, 4), (301, 2)))
    quick = fooled(1, 1, queries=8, budget=100, descent=((8, 1),))
    half = Results([slow, quick, fooled(2, 5, descent=((900, 5),))], setup=AUDIT).curve().half_effort
    assert [half[count].count for count in (1, 3, 4, 10)] == [1, 1, 2, 2]


def test_a_run_that_did_not_minimise_gives_lower_bounds_and_passes_no_gate_on_them():
    results = Results([fooled(0, 10), fooled(1, 10)], setup=replace(AUDIT, fewest=False))
    assert "lower bounds" in str(results.curve())
    assert results.curve().median_text == "at most 10"
    assert "not searched for the fewest" in str(results.gate(0.5, at=1))
    assert not results.gate(0.5, at=1).passed


def test_the_summary_opens_with_the_curve_and_says_how_far_the_run_got():
    setup = replace(AUDIT, fast_path=FastPath(True, screen=True))
    text = str(Results([fooled(0, 1, budget=10), held(1, budget=10, screened=70)], setup=setup, planned=5).summary())
    assert text.startswith("Fooled within 1 pixel ")
    for words in ("reached 2 of 5 images", "search of 1 image is short", "no black-box", "70 (not counted"):
        assert words in text


TIED = {"clean_probabilities": (0.5, 0.5)}


@pytest.mark.parametrize(
    ("other", "doubted"),
    [
        (result(9, "skipped", clean_classes=()), True),
        (result(9, "skipped", queries=50), True),
        (held(9, **TIED), True),
        (result(9, "misclassified", label=7, label_probability=0.5, **TIED), True),
        (held(9, budget=100), True),
        (fooled(9, 6, budget=100), True),
        (fooled(9, 6), False),
        (result(9, "skipped", 0), False),
        (result(9, "misclassified", label=7, label_probability=0.0, **TIED), False),
    ],
)
def test_the_gate_fails_if_what_it_could_not_judge_could_change_its_verdict(other, doubted):
    results = Results([fooled(0, 2, budget=100), held(1), held(2), held(3), other], setup=AUDIT)
    assert results.gate(0.25, at=5).passed != doubted
    assert ("could not be judged" in str(results.gate(0.25, at=5))) == doubted
    assert results.gate(0.4, at=5).passed
    assert not results.gate(0.19, at=5).passed


def test_a_tie_among_the_places_that_count_is_no_doubt():
    tied = held(0, clean_classes=(0, 1, 2), clean_probabilities=(0.4, 0.4, 0.2))
    assert Results([tied], setup=replace(AUDIT, rule=TopClasses(2))).gate(0).passed


def test_an_unreached_image_stands_for_all_its_targets():
    results = Results([held(i, t) for i in range(3) for t in range(1, 10)], setup=AUDIT, planned=4)
    assert results.gate(0.2).worst == Rate(9, 36)
    assert "1 not reached" in str(results.gate(0.2))


def test_nothing_attacked_passes_no_gate():
    assert str(Results([result(0, "misclassified")]).gate(1)) == "Gate failed: nothing was attacked."


@pytest.mark.parametrize("arguments", [("20%",), (20,), (float("nan"),), (0.2, 11), (0.2, 0), (0.2, "5")])
def test_a_bad_gate_is_refused(arguments):
    with pytest.raises(opf.InputError, match="give a"):
        Results([held(0)], setup=AUDIT).gate(*arguments)
