import numpy as np
import PIL.Image
import pytest

from onepixel_fast.core.edits import ImageShape, apply_edits
from onepixel_fast.data.images import view as view_module
from onepixel_fast.data.images.resize import FILTERS, ROUNDINGS, Resize
from onepixel_fast.data.images.view import View


def crowded_edits(rng, photo, count):
    """Near each other, so that their blocks overlap and some name one pixel twice."""
    places = (rng.integers(photo.shape[:2]) + rng.integers(-2, 3, (count, 2))).clip(0, np.array(photo.shape[:2]) - 1)
    colours = rng.integers(-200, 456, (count, photo.shape[2])).clip(0, 255)
    return np.hstack([places, colours]).astype(np.int32)


def random_setup(rng, name):
    channels = int(rng.choice([1, 3]))
    height, width = np.exp(rng.uniform(0, 5.3, 2)).astype(int)
    size = rng.integers(6, 33, 2) if rng.random() < 0.5 else rng.integers(6, 33, 1).repeat(2)
    how = Resize(rng.choice(["crop", "stretch"]), name, rng.choice([1, 0.95, 0.6]), rounding=rng.choice(ROUNDINGS))
    photo = rng.integers(-100, 356, (height, width, channels)).clip(0, 255).astype(np.uint8)
    return View(ImageShape(*size.tolist(), channels), how), photo


@pytest.mark.parametrize("name", FILTERS)
def test_edits_become_the_bytes_that_pillow_gives(name):
    rng, changed = np.random.default_rng(FILTERS.index(name)), 0
    for _ in range(60):
        view, photo = random_setup(rng, name)
        resampler = view.resampler(photo)
        for held in (0, 4, 2, 0):
            edits = crowded_edits(rng, photo, held + 12)
            base, candidates = edits[:held], edits[held:].reshape(4, 3, -1)
            resampler.hold(base)
            painted = apply_edits(photo, base)
            assert np.array_equal(resampler.resized, view(painted))
            for candidate, block in zip(candidates, resampler.translate(candidates), strict=True):
                expected = view(apply_edits(painted, candidate))
                assert np.array_equal(apply_edits(resampler.resized, block), expected)
                differing = (expected != resampler.resized).any(axis=2).sum()
                assert len(np.unique(block, axis=0)) == max(differing, 1) <= 3 * view.block(photo.shape[:2])
                changed += differing > 0
    assert changed > 200


@pytest.mark.parametrize("size", [(3000, 20), (20, 3000), (1, 9000), (375, 500)])
def test_long_sides(size, monkeypatch):
    monkeypatch.setattr(view_module, "_COMB_VALUES", 2**15)
    photo = np.random.default_rng(0).integers(256, size=(*size, 3), dtype=np.uint8)
    for how in (Resize("stretch", "lanczos"), Resize("crop", "bicubic", 0.875)):
        view = View(ImageShape(64, 64, 3), how)
        assert np.array_equal(view.resampler(photo).resized, view(photo))


@pytest.mark.parametrize("name", FILTERS)
def test_pixels_that_are_not_readable_change_nothing(name):
    rng, masked = np.random.default_rng(1), 0
    for _ in range(20):
        view, photo = random_setup(rng, name)
        if (readable := view.readable(photo)) is not None:
            assert np.array_equal(view(np.where(readable[..., None], photo, ~photo)), view(photo))
            masked += 1
    assert masked > 5


def test_nearest_reads_one_pixel_for_each_of_the_input():
    photo, upper = np.zeros((40, 60, 3), np.uint8), np.indices((40, 60))[0] < 20
    view = View(ImageShape(8, 8, 3), Resize(filter="nearest"))
    assert (view.readable(photo).sum(), view.readable(photo, upper).sum()) == (64, 32)
    assert View(view.shape, Resize()).readable(photo) is None


def test_a_photo_of_the_models_size_is_still_cropped():
    photo = np.random.default_rng(0).integers(256, size=(8, 8, 3), dtype=np.uint8)
    expected = PIL.Image.fromarray(photo).resize((16, 16), PIL.Image.Resampling.BILINEAR).crop((4, 4, 12, 12))
    assert np.array_equal(View(ImageShape(8, 8, 3), Resize("crop", crop_fraction=0.5))(photo), expected)
    assert np.array_equal(View(ImageShape(8, 8, 3), Resize())(photo), photo)


@pytest.mark.parametrize("edit", [[5, 0, 0], [0, -1, 0], [0, 0, 256], [0, 0, 0, 0, 0]])
def test_the_kernel_refuses_edits_outside_the_photo(edit):
    resampler = View(ImageShape(4, 4, 1), Resize()).resampler(np.zeros((5, 5, 1), np.uint8))
    with pytest.raises(ValueError, match=r"outside|channel"):
        resampler.translate(np.array([[edit]], np.int32))
