"""The ranking kernel against its slow reference, and the shortlist that large images need."""

import numpy as np
import pytest

from onepixel_fast.strategies.guided.tuning import RANKING
from onepixel_kernels.ranking import Ranking
from tests.support.ranking_reference import ReferenceRanking


def ranking_of(image, allowed=None):
    order = np.random.default_rng(0).permutation(image[..., 0].size if allowed is None else allowed)
    return Ranking(image, order.astype(np.int32), RANKING, 0)


def as_edits(moves, channels):
    return np.array(moves, np.int32).reshape(-1, 2 + channels)


def drain(ranking):
    return [tuple(move) for moves in iter(lambda: ranking.propose(64).tolist(), []) for move in moves]


@pytest.mark.parametrize("shape", [(5, 9, 3), (19, 6, 1), (2, 3, 3)])
def test_each_pick_is_the_references_best_across_rounds_and_bases(shape):
    rng = np.random.default_rng(1)
    image = rng.integers(0, 256, shape, np.uint8)
    image[0, 0] = 255
    ranking, reference = ranking_of(image), ReferenceRanking(image, RANKING)
    open_moves, picks = reference.moves(), []
    for turn in range(6):
        if turn == 3:
            base, tried = picks[:1], picks[1:3]
            ranking.rebase(as_edits(base, shape[2]), as_edits(tried, shape[2]))
            open_moves = [move for move in reference.moves() if move[:2] != base[0][:2] and move not in tried]
        moves = ranking.propose(7)
        picks = [tuple(move) for move in moves.tolist()]
        assert reference.regrets(picks, open_moves) == pytest.approx([0] * 7, abs=1e-5)
        gains, effects = rng.normal(size=7), rng.random(7)
        ranking.observe(moves, gains, effects)
        for answer in zip(picks, gains, effects, strict=True):
            reference.observe(*answer)
            open_moves.remove(answer[0])


@pytest.mark.parametrize("shape", [(1, 1, 3), (32, 32, 3), (33, 70, 1), (3, 900, 3)])
@pytest.mark.parametrize("share", [0.6, 1])
def test_every_allowed_move_is_proposed_exactly_once(shape, share):
    rng = np.random.default_rng(2)
    image, mask = rng.choice(np.array([0, 70, 255], np.uint8), shape), rng.random(shape[:2]) <= share
    expected = [move for move in ReferenceRanking(image, RANKING).moves() if mask[move[:2]]]
    assert sorted(drain(ranking_of(image, np.flatnonzero(mask)))) == expected


def test_a_new_base_brings_the_best_move_back_onto_the_shortlist():
    ranking = ranking_of(np.zeros((200, 200, 1), np.uint8))
    (best,) = ranking.propose(1)
    ranking.observe(best[None], np.array([1.0]), np.array([1.0]))
    for _ in range(30):
        moves = ranking.propose(64)
        ranking.observe(moves, np.zeros(64), np.full(64, 0.01))
    ranking.rebase(moves[:1], moves[:0])
    assert ranking.propose(1).tolist() == [best.tolist()]


def test_other_colours_than_corners_teach_and_close_nothing():
    image, moves = np.full((4, 4, 3), 9, np.uint8), as_edits([(1, 1, 255, 254, 0)], 3)
    told = ranking_of(image)
    told.observe(moves, np.ones(1), np.ones(1))
    told.rebase(moves[:0], moves)
    assert drain(told) == drain(ranking_of(image))


def test_bad_arguments_are_refused():
    image, one = np.zeros((4, 4, 3), np.uint8), np.ones(1)
    with pytest.raises(ValueError, match="outside the image"):
        ranking_of(image, [16])
    with pytest.raises(ValueError, match="1 or 3 channels"):
        ranking_of(np.zeros((4, 4, 2), np.uint8))
    with pytest.raises(ValueError, match="outside the image"):
        ranking_of(image).observe(as_edits([(0, 4, 0, 0, 0)], 3), one, one)
    with pytest.raises(ValueError, match="one value per channel"):
        ranking_of(image).rebase(as_edits([(0, 0, 0)], 1), as_edits([], 3))
    with pytest.raises(ValueError, match="one gain and one effect"):
        ranking_of(image).observe(as_edits([], 3), one, one)
