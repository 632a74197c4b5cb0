"""What holds whichever strategy searches."""

import numpy as np
import pytest

import onepixel_fast as opf
from onepixel_fast.strategies import STRATEGIES
from tests.support.exact_models import Linear, Planted, Recording, noise, outcomes

pytestmark = [pytest.mark.parametrize("strategy", STRATEGIES), pytest.mark.filterwarnings("error")]


def dark(shape):
    return np.zeros((1, *shape), np.uint8)


@pytest.mark.parametrize("shape", [(5, 9, 3), (9, 5, 1)])
@pytest.mark.parametrize("corner", [(0, 0), (0, -1), (-1, 0), (-1, -1)])
def test_the_defaults_find_a_weak_pixel_in_each_corner(strategy, shape, corner):
    (result,) = opf.attack(Planted([corner]), dark(shape), strategy=strategy)
    assert (result.status, result.predicted) == ("fooled", 1)
    assert result.edits[:, :2].tolist() == [[corner[0] % shape[0], corner[1] % shape[1]]]


@pytest.mark.parametrize("stop", ["flip", "paper", "never"])
@pytest.mark.parametrize(("pixels", "target"), [(1, None), (3, None), (2, "all")])
def test_every_field_is_true_of_the_untouched_model(strategy, stop, pixels, target):
    model, images = opf.load_model(Linear()), noise(8)
    results = opf.attack(model, images, strategy=strategy, pixels=pixels, target=target, stop=stop, budget=450)
    assert {result.status for result in results} <= {"fooled", "not_found"}
    assert any(result.status == "fooled" for result in results)
    for result in results:
        image = images[result.index]
        changed = np.argwhere((result.apply(image) != image).any(axis=-1))
        assert changed.tolist() == result.edits[:, :2].tolist()
        assert len(changed) <= pixels
        assert np.array_equal(result.replaced[:, 2:], image[tuple(changed.T)])
        probabilities = model.predict(result.apply(image)[None])[0]
        assert result.confidence == pytest.approx(probabilities.max())
        assert result.predicted == probabilities.argmax()
        reached = result.predicted != result.label if target is None else result.predicted == result.target
        assert reached == (result.status == "fooled") == (result.first_success is not None)
        assert max(result.queries, result.evaluations) <= 450
        assert [fitness for _, fitness in result.history] == sorted({fitness for _, fitness in result.history})


def test_counts_agree_with_a_counting_model(strategy):
    counting = Recording(Linear())
    results = opf.attack(counting, noise(10), strategy=strategy, pixels=2, budget=333)
    # Beyond the search: each clean image and each success twice, and four images that show whether batches matter.
    assert len(counting.images) == 4 + sum(
        result.evaluations + 2 + 2 * (result.status == "fooled") for result in results
    )


def test_only_pixels_in_the_mask_are_ever_changed(strategy):
    masks = np.random.default_rng(0).random((3, 6, 7)) < 0.2
    masks[2] = False
    masks[2, 4, 1] = True  # fewer than `pixels`
    for image, mask in zip(noise(3), masks, strict=True):
        seen = Recording(Linear())
        opf.attack(seen, image[None], strategy=strategy, pixels=3, mask=mask, budget=900, stop="never")
        assert np.array_equal((seen.images != image).any(axis=(0, 3)), mask)


@pytest.mark.parametrize("scores", [[1.0, 0.0, 0.0], [900.0, -900.0, -900.0], [0.0, 0.0, 0.0]])
def test_a_constant_or_saturated_model_gives_full_records(strategy, scores):
    results = opf.attack(lambda x: np.tile(scores, (len(x), 1)), noise(2), [0, 0], strategy=strategy, budget=500)
    for result in results:
        assert (result.status, result.predicted, result.edits.shape) == ("not_found", 0, (1, 5))
        assert 0 < result.queries <= 500
        assert result.confidence >= 1 / 3


def test_a_third_class_winning_is_no_targeted_success(strategy):
    (result,) = opf.attack(Planted([(1, 1)]), dark((4, 4, 1)), strategy=strategy, target=2, budget=800)
    assert result.status == "not_found"


def test_a_nan_is_never_a_success_and_does_not_derail_the_search(strategy):
    def holed(images):
        return np.where(images[:, :1, 0, 0] > 0, np.nan, Planted([(2, 2)])(images))

    (result,) = opf.attack(holed, dark((4, 4, 1)), strategy=strategy, stop="never", budget=800)
    assert (result.status, result.edits[0, :2].tolist()) == ("fooled", [2, 2])


def test_a_seed_gives_the_same_results_alone_or_among_others(strategy):
    options = {"strategy": strategy, "pixels": 2, "budget": 420, "target": "all"}
    whole = outcomes(opf.attack(Linear(), noise(6), seed=5, **options))
    assert outcomes(opf.attack(Linear(), noise(6)[:2], seed=5, **options)) == whole[:6]
    if strategy != "guided":  # which needs little chance
        assert outcomes(opf.attack(Linear(), noise(6), seed=6, **options)) != whole


def test_fewest_returns_the_three_pixels_that_a_model_needs(strategy):
    weak = [(0, 0), (1, 2), (2, 1)]
    (result,) = opf.attack(Planted(weak, needed=3), dark((4, 4, 1)), strategy=strategy, pixels=6, fewest=True)
    assert result.status == "fooled"
    assert result.edits[:, :2].tolist() == [list(pixel) for pixel in weak]


@pytest.mark.parametrize("stop", ["flip", "never"])
def test_fewest_loses_no_success_and_keeps_to_the_budget(strategy, stop):
    options = {"strategy": strategy, "pixels": 6, "budget": 600}
    plain = opf.attack(Linear(), noise(12), **options)
    fewest = opf.attack(Linear(), noise(12), fewest=True, stop=stop, **options)
    assert [result.status for result in fewest] == [result.status for result in plain]
    for before, after in zip(plain, fewest, strict=True):
        assert len(after.edits) <= len(before.edits)
        assert max(after.queries, after.evaluations) <= 600
        assert after.first_success == before.first_success
    assert any(len(result.edits) == 1 for result in fewest)
