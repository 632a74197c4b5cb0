import numpy as np
import pytest

from onepixel_fast.core.rules import TopClasses
from onepixel_kernels.memo import Memo, entry_bytes
from onepixel_kernels.tally import Tally
from tests.support.kernel_references import ReferenceMemo, canonical, random_candidates, reference_fitness

CLEAN = np.array([50.0, 0, 0])
BLACK = np.zeros((4, 5, 1), np.uint8)


def criterion(target):
    return TopClasses().criterion(0, target, CLEAN)


def play(memo, tally, candidates, scores):
    """One round in which the untouched model agrees with the fast path."""
    memo.look_up(np.array(candidates, np.int32))
    memo.store(scores)
    while (row := tally.scan()) is not None:
        memo.correct(row, scores[row])


@pytest.mark.parametrize("shape", [(2, 3, 1), (3, 2, 3), (40, 50, 3)])
@pytest.mark.parametrize("target", [None, 2])
def test_misses_scores_and_fitness_equal_the_reference(shape, target):
    rng = np.random.default_rng(0)
    image = rng.integers(2, size=shape, dtype=np.uint8)
    fast, slow = Memo(image, CLEAN, None, 2**24), ReferenceMemo(image, CLEAN)
    tally = Tally(fast, criterion(target))
    for pixels in rng.integers(1, 7, 40):
        candidates = random_candidates(rng, rng.integers(1, 60), pixels, shape, colours=2)
        misses = fast.look_up(candidates)
        assert np.array_equal(misses, slow.look_up(candidates))
        answers = CLEAN + rng.normal(size=(len(misses), 3))
        fast.store(answers)
        slow.store(answers)
        assert tally.scan() is None
        scores, fitness = tally.answers()
        assert np.array_equal(scores, slow.scores())
        np.testing.assert_allclose(fitness, reference_fitness(scores, 0, target), rtol=1e-11)
    assert len(fast) == len(slow.answers) - 1 < tally.queries
    edits, scores = fast.known()
    assert [canonical(image, candidate) for candidate in edits.tolist()] == list(slow.answers)[1:]
    assert np.array_equal(scores, list(slow.answers.values())[1:])


def test_a_full_memo_starts_afresh_and_keeps_its_leaders():
    memo = Memo(BLACK, CLEAN, None, 10 * entry_bytes(3, 1), [criterion(1), criterion(2)])
    for level in range(1, 100):
        assert len(memo.look_up(np.array([[[1, 2, level]], [[0, 0, 0]]], np.int32))) == 1
        memo.store(np.array([[0, -abs(level - 7) + 3.0, 0]]))
        assert len(memo) <= 10
    assert memo.leader(0).tolist() == [[1, 2, 7]]
    assert memo.leader(1) is None  # it only ever tied


@pytest.mark.parametrize("edit", [[4, 0, 1], [0, 5, 1], [-1, 0, 1], [0, 0, 256], [0, 0, -1], [3, 4, 1]])
def test_edits_outside_the_image_the_mask_or_a_byte_are_refused(edit):
    mask = np.ones((4, 5), bool)
    mask[3, 4] = False
    with pytest.raises(ValueError, match="outside"):
        Memo(BLACK, CLEAN, mask, 2**20).look_up(np.array([[edit]], np.int32))


def test_arrays_of_another_type_or_size_are_refused():
    memo = Memo(BLACK, CLEAN, None, 2**20)
    with pytest.raises(ValueError, match="int32"):
        memo.look_up(np.ones((1, 1, 3), np.int64))
    memo.look_up(np.ones((1, 1, 3), np.int32))
    with pytest.raises(ValueError, match="one row"):
        memo.store(np.zeros((2, 3)))


@pytest.mark.parametrize(
    ("rule", "target", "queries", "level"),
    [("flip", None, 3, 3), ("flip", 1, 4, 4), ("paper", None, 5, 5), ("paper", 1, 6, 6), ("never", 1, 7, 4)],
)
def test_the_scan_stops_at_the_candidate_that_meets_the_rule(rule, target, queries, level):
    probabilities = [[0.4, 0.4, 0.2], [np.nan] * 3, [0.3, 0.3, 0.4], [0.06, 0.6, 0.34], [0.04, 0.89, 0.07]]
    probabilities += [[0.01, 0.91, 0.08], [0.2, 0.7, 0.1]]
    memo = Memo(BLACK, CLEAN, None, 2**20)
    tally = Tally(memo, criterion(target))
    tally.begin(rule)
    play(memo, tally, [[[0, 0, level]] for level in range(1, 8)], np.log(probabilities))
    assert (tally.queries, tally.nan_queries, tally.stopped) == (queries, 1, rule != "never")
    assert tally.first_success == (3 if target is None else 4)
    assert tally.success.tolist() == [[0, 0, level]]
    assert tally.contender.tolist() == [[0, 0, 6]] if rule == "never" else tally.contender is None
