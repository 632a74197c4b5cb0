import numpy as np
import pytest

from onepixel_fast.core.edits import apply_edits
from onepixel_kernels.edits import differences, first_outside
from tests.support.kernel_references import random_candidates


@pytest.mark.parametrize("shape", [(3, 4, 1), (5, 3, 3)])
def test_differences_paint_the_same_picture_over_the_base(shape):
    rng = np.random.default_rng(0)
    image = rng.integers(2, size=shape, dtype=np.uint8)
    for _ in range(30):
        base = random_candidates(rng, 1, 4, shape, colours=3)[0]
        base = base[np.unique(base[:, :2], axis=0, return_index=True)[1]]
        candidates = random_candidates(rng, 9, rng.integers(1, 6), shape, colours=3)
        for candidate, edits in zip(candidates, differences(image, base, candidates)[0], strict=True):
            assert np.array_equal(apply_edits(apply_edits(image, base), edits), apply_edits(image, candidate))


def test_leaving_out_one_edit_of_the_base_is_one_difference():
    base = np.array([[0, 0, 9], [1, 1, 9], [2, 2, 9]], np.int32)
    edits, counts = differences(np.zeros((3, 3, 1), np.uint8), base, np.stack([base[[0, 2, 2]], base[::-1]]))
    assert (edits.tolist(), counts.tolist()) == ([[[1, 1, 0]], [[0, 0, 9]]], [1, 0])


@pytest.mark.parametrize("edit", [[3, 0, 0], [0, -1, 0], [0, 0, 256], [2**32, 0, 0]])
def test_the_first_edit_outside_is_found(edit):
    assert first_outside(np.array([[[2, 3, 255], edit]]), (3, 4, 1)) == 1
    assert first_outside(np.array([[[2, 3, 255]]], np.uint8), (3, 4, 1)) is None
