import threading
from dataclasses import dataclass

import numpy as np
import pytest

import onepixel_fast as opf
from onepixel_fast.core.rules import TopClasses
from onepixel_fast.engine import Settings
from tests.engine.stand_ins import Scripted, WatchedModel, cases_of, run
from tests.support.exact_models import Linear, Planted, Recording, noise

DARK = np.zeros((1, 4, 4, 1), np.uint8)


def test_images_that_are_not_attacked_say_why():
    model = Recording(Planted([(0, 0)]))
    masks = np.array([True, True, False])[:, None, None] & np.ones((4, 4), bool)
    results = opf.attack(model, DARK.repeat(3, axis=0), [1, 2, 0], target=2, mask=masks, check_accuracy=False)
    assert [result.status for result in results] == ["misclassified", "skipped", "skipped"]
    assert "target" in results[1].reason
    assert "mask" in results[2].reason
    assert {(r.queries, r.predicted, r.edits.shape) for r in results} == {(0, 0, (0, 3))}
    assert len(model.images) == 2 * 3 + 4  # each clean image twice, and four that show whether batches matter


def test_all_targets_give_one_result_per_other_class():
    results = run(WatchedModel(Planted([(0, 0)])), cases_of(DARK, label=1, target="all"))
    assert [(result.target, result.status) for result in results] == [(0, "misclassified"), (2, "misclassified")]


def test_a_tie_is_right_only_for_the_first_class_and_is_never_a_success():
    model = WatchedModel(lambda images: np.zeros((len(images), 3)))
    (result,) = run(model, cases_of(DARK, label=0), strategy="random", budget=30)
    assert (result.status, result.predicted, result.clean_classes[0], result.queries) == ("not_found", 0, 0, 30)
    (result,) = run(model, cases_of(DARK, label=2), strategy="random", budget=30)
    assert (result.status, result.predicted, result.queries) == ("misclassified", 0, 0)


def test_repeats_and_edits_that_change_nothing_are_queries_but_not_evaluations():
    a, b, nothing = [0, 1, 7], [2, 0, 9], [1, 1, 0]
    rounds = [[[a, b], [b, a], [nothing, nothing], [a, nothing]], [[a]], [[[0, 1, 99], a]]]
    (result,) = run(WatchedModel(Planted([(2, 2)])), cases_of(DARK), strategy=Scripted(rounds), pixels=2)
    assert (result.queries, result.evaluations) == (6, 2)


@pytest.mark.parametrize("strategy", ["de", "random"])
def test_never_keeps_the_most_confident_success_and_confirms_few(strategy):
    seen = Recording(Linear())
    (result,) = opf.attack(seen, noise(1), strategy=strategy, pixels=5, stop="never", budget=2000)
    probabilities = TopClasses().probabilities(Linear()(seen.images))
    assert result.confidence == probabilities[probabilities.argmax(axis=1) != result.label].max()
    assert result.queries == 2000
    assert len(seen.images) <= result.evaluations + 2 * 3 + 1


def test_a_success_short_of_the_papers_rule_is_still_a_success():
    (result,) = opf.attack(Planted([(0, 0)]), DARK, strategy="random", stop="paper", budget=300)
    assert (result.status, result.queries) == ("fooled", 300)
    assert result.label_probability > 0.05


def test_a_false_success_is_dropped_and_the_search_goes_on():
    def liar(images):
        return Planted([(0, 0), (2, 2)])(images)

    strategy = Scripted([[[[0, 0, 255]]], [[[0, 0, 255]], [[2, 2, 255]], [[1, 1, 255]]]])
    model = WatchedModel(Planted([(2, 2)]), fast=liar)
    (result,) = run(model, cases_of(DARK), strategy=strategy)
    assert (result.status, result.edits.tolist(), result.queries) == ("fooled", [[2, 2, 255]], 3)
    assert strategy.told[0].argmax() == 0  # the truth, not the claim
    assert model.untouched_calls == [1, 1, 1]  # and the repeat was not checked again


@pytest.mark.parametrize("stop", ["flip", "paper", "never"])
def test_a_fast_path_that_always_lies_gives_no_false_finding(stop):
    model = WatchedModel(lambda x: np.tile([1.0, 0], (len(x), 1)), fast=lambda x: np.tile([0, 9.0], (len(x), 1)))
    (result,) = run(model, cases_of(noise(1)), strategy="de", budget=1200, stop=stop)
    assert (result.status, result.predicted, result.queries) == ("not_found", 0, 1200)
    assert len(model.untouched_calls) <= result.evaluations + 2


def test_a_closest_attempt_that_fools_the_untouched_model_counts():
    model = WatchedModel(Planted([(0, 0)]), fast=Planted([(0, 0)], needed=2))
    (result,) = run(model, cases_of(DARK), strategy="random", budget=200)
    assert (result.status, result.predicted) == ("fooled", 1)


@pytest.mark.parametrize(("shares", "statuses"), [(True, ["fooled", "fooled"]), (False, ["not_found", "not_found"])])
def test_targets_share_a_memo_and_if_the_strategy_allows_their_finds(shares, statuses):
    def two_doors(images):
        return np.stack([np.full(len(images), 100.0), images[:, 0, 1, 0], images[:, 0, 2, 0]], axis=1)

    to_one, to_two, neither = [[0, 1, 200]], [[0, 2, 200]], [[1, 1, 200]]
    strategy = Scripted({1: [[to_two, neither]], 2: [[neither, to_one]]}, shares_answers=shares)
    results = run(WatchedModel(two_doors), cases_of(DARK, target="all"), strategy=strategy, stop="never")
    assert [result.status for result in results] == statuses
    assert [result.evaluations for result in results] == [2, 1]
    assert strategy.known == [[], [to_two, neither]]


def test_fewest_drops_the_edits_that_a_success_does_not_need():
    class Once(Scripted):
        def start(self, task):
            return super().start(task) if task.pixels == 4 else Scripted([]).start(task)

    strategy = Once([[[[0, 0, 255], [0, 1, 255], [1, 1, 255], [2, 2, 255]]]])
    model = WatchedModel(Planted([(0, 1), (2, 2)], needed=2))
    (result,) = run(model, cases_of(DARK), strategy=strategy, pixels=4, fewest=True)
    assert result.edits.tolist() == [[0, 1, 255], [2, 2, 255]]


def test_nan_on_a_clean_image_is_one_clear_error():
    with pytest.raises(opf.InputError, match="NaN"):
        opf.attack(lambda images: np.full((len(images), 3), np.nan), DARK)


@pytest.mark.parametrize("strategy", ["guided", "de", "random", "sparse-rs"])
def test_a_model_that_returns_nan_for_most_edits_is_not_called_unbeaten(strategy):
    def brittle(images):
        return np.where((images != 100).any(axis=(1, 2)), np.nan, [[2.0, 0.0]])

    (result,) = opf.attack(brittle, DARK + 100, strategy=strategy, budget=900)
    assert result.status == "skipped"
    assert "NaN" in result.reason


@pytest.mark.parametrize("fields", [{"label": 3}, {"label": -1}, {"target": 3}])
def test_a_class_that_the_model_lacks_is_refused(fields):
    with pytest.raises(opf.InputError, match="from 0 to 2"):
        run(WatchedModel(Planted([(0, 0)])), cases_of(DARK, **fields))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("pixels", 0), ("pixels", 1.5), ("pixels", 10**6), ("budget", 0), ("budget", 10**12), ("seed", -1)],
        *[("stop", "soon"), ("strategy", "best"), ("strategy", opf.DE), ("fewest", "no")],
    ],
)
def test_bad_settings_are_named(name, value):
    with pytest.raises(opf.InputError, match=f"^{name} is"):
        Settings.of(**{name: value})


def test_default_budgets():
    budgets = {name: Settings.of(strategy=name).budget for name in ("guided", "DE", "random", "Sparse_RS")}
    assert budgets == {"guided": 10_000, "DE": 40_400, "random": 10_000, "Sparse_RS": 10_000}


def test_pixels_binds_a_custom_strategy():
    with pytest.raises(opf.InputError, match=r"2 edits in one candidate, and pixels allows 1"):
        opf.attack(Planted([(0, 0)]), DARK, strategy=Scripted([[[[0, 0, 255], [1, 1, 255]]]]))


@pytest.mark.parametrize("field", ["image", "mask", "clean"])
def test_a_custom_strategy_cannot_change_what_it_is_given(field):
    class Vandal(Scripted):
        def start(self, task):
            getattr(task, field)[0] = 1

    with pytest.raises(ValueError, match="read-only"):
        opf.attack(Planted([(0, 0)]), DARK, strategy=Vandal([]), mask=np.ones((4, 4), bool))


def test_a_custom_strategys_settings_may_hold_anything():
    @dataclass(frozen=True)
    class Odd(opf.Random):
        table: object = None
        lock: object = None

    results = opf.attack(Linear(), noise(2), strategy=Odd(np.arange(2), threading.Lock()), budget=5)
    assert results.setup.settings["strategy_settings"] == {"table": [0, 1], "lock": "lock"}


def in_8_bits(true_gains, shown_gains):
    """Class 1 starts 10 behind, and gains by the level of the brightest pixel."""

    def scores(gains):
        table = np.array([0, *gains]) - 10.0
        return lambda images: np.column_stack(np.broadcast_arrays(0, table[images.max(axis=(1, 2, 3))], -20))

    model = WatchedModel(scores(true_gains), scores(shown_gains))
    model.precision = "8-bit"
    return model, [[[[0, 0, level]] for level in range(1, len(true_gains) + 1)]]


def test_a_miss_within_the_error_of_8_bits_is_confirmed_and_a_far_one_is_not():
    model, rounds = in_8_bits([5, 9.5, 10.1, 9], [5, 9.9, 9.8, 9])
    (result,) = run(model, cases_of(DARK), strategy=Scripted(rounds))
    assert (result.status, result.first_success, result.edits.tolist()) == ("fooled", 3, [[0, 0, 3]])
    assert len(model.untouched_calls) == 1 + 2


def test_confirmed_errors_set_how_near_a_miss_must_be():
    model, rounds = in_8_bits([9.1] * 40 + [10.05], [9] * 40 + [9.9])
    (result,) = run(model, cases_of(DARK), strategy=Scripted(rounds))
    assert (result.status, result.first_success) == ("fooled", 41)
    assert len(model.untouched_calls) == 1 + 8 + 1


def test_a_near_miss_for_another_target_is_confirmed_too():
    model, rounds = in_8_bits([10.1], [9.9])
    results = run(model, cases_of(DARK, target="all"), strategy=Scripted({1: [], 2: rounds}, shares_answers=True))
    assert [result.status for result in results] == ["fooled", "not_found"]
