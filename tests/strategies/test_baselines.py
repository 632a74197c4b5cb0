"""The DE, random search and Sparse-RS do what their papers say."""

import numpy as np
import pytest
from scipy.stats import chisquare, norm

import onepixel_fast as opf
from onepixel_fast.core.case import Goal
from onepixel_fast.core.rules import TopClasses
from onepixel_fast.strategies.base import Task
from tests.support.exact_models import Linear, noise


def start(strategy, pixels=1, shape=(5, 9, 3), target=None, budget=10_000):
    image, rng = np.zeros(shape, np.uint8), np.random.default_rng(0)
    criterion = TopClasses().criterion(0, target, np.zeros(3))
    return strategy.start(Task(image, Goal(0, target), criterion, pixels, None, budget, np.zeros(3), rng, list))


def is_even(values, count):
    counts = np.bincount(values.ravel())
    return len(counts) == count and chisquare(counts).pvalue > 1e-3


def test_the_de_starts_evenly_over_the_image_with_clipped_normal_colours():
    edits = start(opf.DE(population=30_000)).ask()
    assert is_even(edits[..., 0] * 9 + edits[..., 1], 45)
    for level in (0, 64, 128, 254):
        assert (edits[..., 2:] <= level).mean() == pytest.approx(norm.cdf(level + 0.5, 128, 127), abs=0.01)


@pytest.mark.parametrize(("strategy", "queries"), [("de", 40_400), (opf.DE(population=20, generations=7), 160)])
def test_the_de_runs_all_its_generations_and_the_memo_spares_repeats(strategy, queries):
    (result,) = opf.attack(Linear(), noise(1), strategy=strategy, stop="never")
    assert result.queries == queries
    assert result.evaluations < queries or queries == 160


def test_the_de_ends_with_its_generations_whatever_the_budget():
    (result,) = opf.attack(Linear(), noise(1), strategy=opf.DE(10, 3), budget=1000, stop="never")
    assert result.queries == 40


@pytest.mark.parametrize("settings", [{"population": 2}, {"generations": -1}, {"scale": 0}, {"scale": float("nan")}])
def test_impossible_de_settings_are_refused(settings):
    with pytest.raises(opf.InputError, match=next(iter(settings))):
        opf.DE(**settings)


def test_random_search_draws_positions_and_colours_evenly():
    search = start(opf.Random(), pixels=2)
    edits = np.concatenate([search.ask() for _ in range(300)])
    assert is_even(edits[..., 0] * 9 + edits[..., 1], 45)
    assert is_even(edits[..., 2:], 256)


def pixels_of(edits):
    return {tuple(edit) for edit in edits[0].tolist()}


@pytest.mark.parametrize(
    ("target", "budget", "swaps"),
    [
        (None, 10_000, {1: 15, 50: 15, 51: 7, 200: 7, 201: 6, 501: 5, 1001: 3, 4001: 2, 8001: 1}),
        (1, 10_000, {50: 5, 51: 2, 501: 1, 8001: 1}),
        (None, 1000, {5: 15, 6: 7, 21: 6}),
    ],
)
def test_sparse_rs_swaps_corner_pixels_on_its_schedule(target, budget, swaps):
    search = start(opf.SparseRS(), pixels=100, shape=(900, 900, 3), target=target, budget=budget)
    kept = search.ask()
    assert set(kept[..., 2:].ravel()) == {0, 255}
    for step in range(1, max(swaps) + 1):
        search.tell(np.zeros((1, 3)), np.zeros(1))  # never an improvement
        trial = search.ask()
        if step in swaps:
            assert len(pixels_of(trial) - pixels_of(kept)) == swaps[step]
            assert len({edit[:2] for edit in pixels_of(trial)}) == 100


@pytest.mark.parametrize(("target", "kept_step"), [(None, 1), (1, 2)])
def test_sparse_rs_follows_the_margin_or_else_the_targets_probability(target, kept_step):
    search, trials = start(opf.SparseRS(), pixels=4, shape=(99, 99, 3), target=target), []
    for scores, fitness in [([5, 0, 0], 0), ([5, -9, 3], -1), ([5, 2, 2], 1)]:
        trials.append(pixels_of(search.ask()))
        search.tell(np.array([scores], float), np.array([fitness], float))
    later = [pixels_of(search.ask()) for _ in range(20)]
    assert all(len(trial - trials[kept_step]) == 1 for trial in later)


@pytest.mark.parametrize("shape", [(1, 2, 1), (5, 9, 3), (30, 30, 3)])
def test_sparse_rs_at_one_pixel_takes_the_same_steps_in_rounds_as_one_by_one(shape):
    def gain(position, corner):
        return np.sin(position * 8.0 + corner)

    rng, (height, width, channels) = np.random.default_rng(0), shape
    kept, best, expected = None, -np.inf, []
    for _ in range(600):
        rng.random()
        while (position := int(rng.random() * height * width)) == kept:
            pass
        expected.append((position, corner := int(rng.random() * 2**channels)))
        if gain(position, corner) > best:
            kept, best = position, gain(position, corner)

    search, steps, rounds = start(opf.SparseRS(), pixels=1, shape=shape, target=1), [], 0
    while len(steps) < len(expected):
        edits, rounds = search.ask()[:, 0], rounds + 1
        positions, corners = edits[:, 0] * width + edits[:, 1], edits[:, 2:] // 255 @ 2 ** np.arange(channels)
        steps += zip(positions.tolist(), corners.tolist(), strict=True)
        search.tell(np.zeros((len(edits), 3)), gain(positions, corners))
    assert steps[: len(expected)] == expected
    assert rounds < 200 or height == 1
