import weakref
from concurrent.futures import CancelledError
from threading import Event

import numpy as np
import pytest

from onepixel_fast.core.case import Case
from onepixel_fast.engine import Settings, run_cases
from onepixel_fast.strategies import STRATEGIES
from tests.engine.stand_ins import Scripted, WatchedModel, cases_of, run
from tests.support.exact_models import Linear, Planted, noise, outcomes


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_results_do_not_depend_on_the_batch_the_order_or_the_painted_base(strategy):
    cases, options = cases_of(noise(7)), {"strategy": strategy, "pixels": 3, "budget": 420, "stop": "paper"}
    alone = outcomes(run(WatchedModel(Linear(), slots=1), cases, **options))
    assert outcomes(run(WatchedModel(Linear(), slots=3, batch=999, sparse=True), cases[::-1], **options)) == alone
    assert outcomes(run(WatchedModel(Linear(), batch=999), cases, **options)) == alone


@pytest.mark.parametrize("count", [0, 1, 2, 5])
def test_each_case_finishes_once(count):
    results = run(WatchedModel(Linear(), slots=4), cases_of(noise(count)), strategy="sparse-rs", budget=20)
    assert [result.index for result in results] == list(range(count))


def test_one_candidate_rounds_are_batched_across_images():
    model = WatchedModel(Linear(), slots=16)
    run(model, cases_of(noise(48)), strategy="sparse-rs", pixels=2, budget=50, stop="never")
    assert np.mean([len(slots) for slots in model.fast_calls]) > 12
    assert set(model.untouched_calls) == {1}  # an answer that counts is given to that image alone


def test_searches_that_keep_much_are_run_a_few_at_a_time(monkeypatch):
    monkeypatch.setattr("onepixel_fast.engine.batcher.LIVE_BYTES", 3 * 100 * 1024)
    model = WatchedModel(Linear(), slots=16, batch=999)
    run(model, cases_of(noise(12)), strategy="guided", budget=200, stop="never")
    assert max(len(set(slots)) for slots in model.fast_calls) == 2


def test_cases_are_read_as_needed_and_then_let_go():
    alive = weakref.WeakSet()

    def endless():
        for index in range(10**9):
            alive.add(case := Case(index, str(index), noise(1, seed=index)[0]))
            yield case

    stream = run_cases(WatchedModel(Linear(), batch=8), endless(), Settings.of(strategy="random", budget=16))
    assert max(len(alive) for _ in zip(range(200), stream, strict=False)) <= 6


def test_images_of_different_sizes_and_unreadable_ones_can_share_a_run():
    images = [np.zeros((3, 4, 1), np.uint8), None, np.zeros((5, 2, 1), np.uint8)]
    cases = [Case(at, str(at), image, problem=None if at != 1 else "damaged") for at, image in enumerate(images)]
    results = run(WatchedModel(Planted([(1, 1)])), cases, strategy="random")
    assert [(r.status, r.reason) for r in results] == [("fooled", None), ("skipped", "damaged"), ("fooled", None)]


def test_a_shared_base_is_painted_in_once_and_other_candidates_undo_it():
    def sweep(base, levels):
        return [[base, [2, 2, level]] for level in levels]

    first, second = [0, 0, 9], [0, 1, 9]
    rounds = [sweep(first, range(1, 9)), sweep(first, [9]), sweep(second, range(1, 9)), [[[1, 1, 5]]]]
    image, function = np.zeros((3, 3, 1), np.uint8), Linear((3, 3, 1))
    model, strategy = WatchedModel(function, sparse=True), Scripted(rounds, moves_one_pixel=True)
    run(model, cases_of([image]), strategy=strategy, pixels=2, stop="never")
    assert model.planned_pixels == 1
    assert [np.argwhere(held[..., 0]).tolist() for held in model.loads] == [[[0, 0]], [[0, 1]]]
    image[1, 1] = 5
    assert np.array_equal(strategy.told[-1], function(image[None]))


def test_a_cancelled_run_stops_in_the_middle_of_an_image():
    cancelled = Event()
    model = WatchedModel(Linear(), fast=lambda images: cancelled.set() or Linear()(images))

    def pulse(live):
        if cancelled.is_set():
            raise CancelledError

    with pytest.raises(CancelledError):
        list(run_cases(model, cases_of(noise(1)), Settings.of(strategy="de", stop="never"), pulse))
    assert len(model.fast_calls) == 1
