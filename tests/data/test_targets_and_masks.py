import numpy as np
import pytest

from onepixel_fast.core.errors import InputError
from tests.support.inputs import COLOURS, noise, read_cases, save_picture

MASK = noise(1)[0, ..., 0] > 127


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        (2, [2, 2]),
        (np.int64(0), [0, 0]),
        ("2", [2, 2]),
        ("Blue", [2, 2]),
        ("ALL", ["all", "all"]),
        (["green", 0], [1, 0]),
        (np.array([1, 2]), [1, 2]),
    ],
)
def test_targets_by_index_or_name(target, expected):
    assert [case.target for case in read_cases(noise(2), classes=COLOURS, target=target)] == expected


@pytest.mark.parametrize("target", [3, -1, 0.5, "purple", [1], [0, 3], [0, None]])
def test_bad_targets(target):
    with pytest.raises(InputError, match="target"):
        read_cases(noise(2), classes=COLOURS, target=target)


def test_a_mask_is_the_same_in_every_form(tmp_path):
    levels = MASK.astype(np.uint8)
    np.save(tmp_path / "a.npy", MASK)
    np.savez(tmp_path / "a.npz", mask=MASK, other=[1])
    white = np.full((*MASK.shape, 3), 255, np.uint8)
    pictures = [levels, levels * 255, np.dstack([levels * 250 + 3] * 3), np.dstack([white, levels * 255])]
    files = [save_picture(tmp_path / f"{number}.png", picture) for number, picture in enumerate(pictures)]
    for mask in (MASK, MASK.tolist(), levels, levels * 255, tmp_path / "a.npy", str(tmp_path / "a.npz"), *files):
        assert np.array_equal([case.mask for case in read_cases(noise(2), mask=mask)], [MASK, MASK])


def test_each_image_may_have_its_own_mask():
    assert np.array_equal([case.mask for case in read_cases(noise(2), mask=[MASK, ~MASK])], [MASK, ~MASK])


@pytest.mark.parametrize("mask", [MASK.T, [MASK] * 3, MASK * 0.5, MASK & False, "gone.png", "gone.npy"])
def test_bad_masks(mask):
    with pytest.raises(InputError, match=r"mask|gone"):
        read_cases(noise(2), mask=mask)
