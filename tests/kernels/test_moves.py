import numpy as np
import pytest
from scipy.special import logsumexp

from onepixel_fast.core.rules import TopClasses
from onepixel_kernels.moves import Measure, MoveIndex, Rivals, best_per_pixel, mean_distances


@pytest.mark.parametrize("target", [None, 2])
@pytest.mark.parametrize("top", [1, 3])
@pytest.mark.parametrize("named", [5, 8])
def test_rivals_equal_the_reference(target, top, named):
    rng = np.random.default_rng(0)
    scores, clean = rng.normal(size=(20, 9)), rng.normal(size=9)
    scores[3, 4], scores[5, 1] = np.nan, 1e12
    criterion, order = TopClasses(top).criterion(0, target, clean), rng.permutation(8)
    scales = rng.uniform(0.1, 1, 8 - named)
    rivals = Rivals(criterion, order[:named].tolist(), order[named:].tolist(), scales.tolist(), -0.7)
    every = criterion.leads(np.where(np.isnan(scores).any(axis=1, keepdims=True), clean, scores)) / -0.7
    rest = [(every[:, order[named:]] * scales).max(axis=1)] if len(scales) else []
    leads = rivals.leads(scores, clean)
    assert np.array_equal(leads, np.column_stack([every[:, order[:named]], *rest]).clip(-1e9, 1e9))

    counted = np.sort(leads, axis=1)[:, : -criterion.spare] if criterion.spare else leads
    expected = {Measure.MARGIN: counted.max(axis=1), Measure.SOFT: 0.3 * logsumexp(counted / 0.3, axis=1)}
    for focus, values in (expected | {1: counted[:, 1]}).items():
        np.testing.assert_allclose(rivals.values(leads, focus, 0.3), -values if criterion.every else values)
    np.testing.assert_allclose(mean_distances(leads[:9], leads[9:18]), abs(leads[:9] - leads[9:18]).mean(axis=1))


@pytest.mark.parametrize("size", [0, 1, 7, 300])
@pytest.mark.parametrize("count", [0, 1, 5, 1000])
def test_the_best_moves_equal_the_reference(size, count):
    rng = np.random.default_rng(size)
    moves, values = rng.integers(6, size=(size, 5), dtype=np.int32), rng.integers(9, size=size).astype(float)
    firsts = {}
    for row in np.argsort(-values, kind="stable"):
        firsts.setdefault(tuple(moves[row, :2]), row)
    assert best_per_pixel(moves, values, count).tolist() == list(firsts.values())[:count]


@pytest.mark.parametrize("width", [3, 5])
def test_an_index_finds_listed_moves_and_lists_each_new_one_once(width):
    rng, index, listed = np.random.default_rng(0), MoveIndex(), np.empty((0, width), np.int32)
    levels = np.array([0, 1, 255], np.int32)
    for _ in range(30):
        listed = np.concatenate([listed, rng.choice(levels, (2, width))])  # the list also grows by other ways
        moves = rng.choice(levels, (10, width))
        rows, new = index.find(listed, moves)
        assert sorted(map(tuple, new)) == sorted(set(map(tuple, moves)) - set(map(tuple, listed)))
        listed = np.concatenate([listed, new])
        assert np.array_equal(listed[rows], moves)
