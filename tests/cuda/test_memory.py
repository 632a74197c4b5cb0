"""Memory runs out at each stage, and the work goes on."""

from unittest import mock

import numpy as np
import pytest

import onepixel_fast as opf
from onepixel_fast.classifiers.runtime import open_session
from onepixel_fast.evaluate.checks import random_edits
from tests.cuda.test_traffic import loaded, noise, wide

MEGABYTE = 2**20


@pytest.fixture
def path(tmp_path):
    return wide(tmp_path / "net.onnx")


def test_predict_takes_smaller_batches(card, path):
    model = opf.load_model(path)
    card.limit, refusals = card.held + 20 * MEGABYTE, card.refusals
    assert model.predict(noise(model, 300)).shape == (300, 5)
    assert card.refusals > refusals
    refusals = card.refusals
    model.predict(noise(model, 300))
    assert (card.refusals, card.lines) == (refusals, [])


def test_a_confirmation_that_does_not_fit_is_made_on_the_cpu(card, path):
    model = opf.load_model(path)
    images, on_card = noise(model, 1), model.classifier._card
    on_card._session = open_session(path, "cuda", threads=1)  # with no buffers left over from loading
    card.limit = card.held
    np.testing.assert_allclose(model.scores_alone(images), opf.load_model(path, device="cpu").scores(images), atol=1e-5)
    (line,) = card.lines
    assert "too full" in line


def test_the_pool_holds_fewer_images_and_runs_take_fewer_candidates(card, path):
    model = opf.load_model(path, threads=1)
    plan = model.plan(model.image_shape, 1)
    card.limit = card.held + 40 * MEGABYTE
    evaluator = loaded(plan.evaluator(), model)
    assert 1 < evaluator.slots < plan.path.usual_slots
    refusals = card.refusals
    assert len(evaluator.scores(np.zeros(3000, np.int32), random_edits(model.image_shape, 3000, 1))) == 3000
    assert (card.refusals > refusals, card.lines) == (True, [])


def test_a_search_goes_on_where_not_even_one_candidate_fits(card, path):
    model = opf.load_model(path, threads=1)
    evaluator = loaded(model.plan(model.image_shape, 1).evaluator(1), model)
    card.limit = card.held
    assert len(evaluator.scores(np.zeros(5, np.int32), random_edits(model.image_shape, 5, 1))) == 5
    assert "through the untouched model" in card.lines[0], card.lines


@pytest.mark.parametrize("stage", ["planning", "pool"])
def test_a_search_ends_even_if_nothing_more_fits(card, path, stage):
    model = opf.load_model(path, threads=1)
    if stage != "planning":
        model.plan(model.image_shape, 1)
    card.limit = card.held
    assert [result.status for result in opf.attack(model, noise(model, 2), budget=40)] == ["not_found"] * 2
    assert not any("bug" in line for line in card.lines), card.lines
    said = model.plan(model.image_shape, 1).reason if stage == "planning" else card.lines[0]
    assert "too full" in said, said


def test_a_screen_that_does_not_fit_is_answered_exactly(card, path):
    model = opf.load_model(path, threads=1)
    with mock.patch("onepixel_fast.evaluate.planner._SCREEN_GAIN", 0.01):
        plan = model.plan(model.image_shape, 1, screened=True)
    evaluator = loaded(plan.evaluator(1), model)
    card.limit = card.held
    for level in reversed(range(len(plan.screen_costs))):
        assert len(evaluator.screen(level, np.zeros(5, np.int32), random_edits(model.image_shape, 5, 1))) == 5
    assert {"too full" in line for line in card.lines} == {True}, card.lines
