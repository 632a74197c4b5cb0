from itertools import permutations

import numpy as np
import pytest

from onepixel_kernels.de import Evolution
from tests.support.kernel_references import ReferenceEvolution


@pytest.mark.parametrize(("count", "pixels", "channels"), [(3, 1, 1), (17, 1, 3), (40, 5, 3), (9, 50, 1)])
def test_generations_equal_the_reference(count, pixels, channels):
    rng = np.random.default_rng(count)
    genes = rng.normal(20, 60, (count, pixels, 2 + channels))
    lower, upper = np.zeros(2 + channels), np.array([4, 8, *[255] * channels])
    fast, slow = (kind(genes, lower, upper, 0.5, np.random.default_rng(1)) for kind in (Evolution, ReferenceEvolution))
    for _ in range(12):  # a wrong selection shows in the next generation
        assert np.array_equal(fast.ask(), slow.ask())
        fitness = rng.integers(4, size=count).astype(float)  # with ties, which must keep the parent
        fast.tell(fitness)
        slow.tell(fitness)


def test_each_child_has_three_distinct_parents_and_every_choice_is_as_likely():
    values = np.array([0, 10, 1000, 100_000])
    evolution = Evolution(values[:, None, None] * np.ones(3), -1e7, 1e7, 0.5, np.random.default_rng(0))
    children = []
    for _ in range(1500):
        evolution.tell(np.zeros(4))
        children += evolution.ask()[:, 0, 0].tolist()
    seen, counts = np.unique(children, return_counts=True)
    assert set(seen) == {a + (b - c) // 2 for a, b, c in permutations(values, 3)}
    assert np.abs(counts / 250 - 1).max() < 0.25


def test_equal_bounds_hold_a_gene_still():
    rng = np.random.default_rng(0)
    evolution = Evolution(rng.uniform(0, 255, (8, 1, 3)), [2, 5, 0], [2, 5, 255], 0.5, rng)
    evolution.tell(np.zeros(8))
    edits = evolution.ask()
    assert (edits[..., :2] == [2, 5]).all()
    assert len(np.unique(edits[..., 2])) > 1


def test_bad_shapes_and_bounds_are_refused():
    rng, genes = np.random.default_rng(0), np.zeros((4, 1, 3))
    with pytest.raises(ValueError, match="three or more"):
        Evolution(genes[:2], 0, 1, 0.5, rng)
    with pytest.raises(ValueError, match="lower bound"):
        Evolution(genes, 2, 1, 0.5, rng)
    with pytest.raises(ValueError, match="outside the table"):
        Evolution(genes, 0, 3, 0.5, rng, np.zeros((3, 3, 2), np.int32))
    with pytest.raises(ValueError, match="one fitness per member"):
        Evolution(genes, 0, 3, 0.5, rng).tell(np.zeros(3))
