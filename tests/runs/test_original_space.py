"""What is made of a run that edited photos as given, and a map of one."""

import numpy as np
import PIL.Image
import pytest

import onepixel_fast as opf
from onepixel_fast.data.images.view import View
from tests.support.inputs import SHAPE, brightest_channel, save_brightest_channel, save_linear
from tests.support.runs import onepixel, run

PHOTOS = [np.full((*size, 3), (101, 100, 100), np.uint8) for size in ((10, 12), (7, 20), (5, 9))]


@pytest.fixture
def model(tmp_path):
    return opf.load_model(save_brightest_channel(tmp_path / "model.onnx"), crop_fraction=0.8, threads=1)


def test_photos_of_mixed_sizes_verify_report_resume_and_are_painted(model, tmp_path):
    folder, options = tmp_path / "run", {"images": PHOTOS, "labels": [0, 0, 0], "space": "original", "pixels": 3}
    run(folder, model, limit=2, **options)
    results = run(folder, model, **options)
    assert onepixel("verify", folder).stdout == "3 of 3 successes verified.\n"
    assert opf.verify_run(folder, brightest_channel).carried_over.total == 3
    assert opf.verify_run(folder, resize="stretch", crop_fraction=1.0).carried_over is not None
    assert (folder / "report.html").read_text().count('class="edited"') == 3
    for result, photo, painted in zip(results, PHOTOS, results.adversarial(PHOTOS), strict=True):
        np.testing.assert_array_equal(painted, PIL.Image.open(folder / result.png))
        np.testing.assert_array_equal(painted, result.apply(photo))
    with pytest.raises(opf.InputError, match="at that size"):
        results[0].apply(PHOTOS[1])


def test_a_map_of_the_photo_is_what_the_real_resize_gives(model):
    photo, view = PHOTOS[1], View(SHAPE, model.resize)
    found = opf.vulnerability_map(model, photo, space="original")
    expected = np.empty(photo.shape[:2])
    for place in np.ndindex(expected.shape):
        edited = np.repeat(photo[None], 8, axis=0)
        edited[:, *place] = 255 * np.array(list(np.ndindex(2, 2, 2)))
        scores = model.scores(np.stack([view(each) for each in edited]))
        expected[place] = (scores[:, 0] - scores[:, 1:].max(axis=1)).min()
    np.testing.assert_allclose(found.margin, expected, atol=1e-3)
    assert found.weak.any()
    assert not found.weak[:, 0].any()


def test_all_levels_settle_a_grey_photo(tmp_path):
    path = save_linear(tmp_path / "grey.onnx", np.broadcast_to([1.0, 0.0], (2, 2, 1, 2)), channels_first=False)
    photo = np.full((4, 4, 1), 200, np.uint8)
    found = opf.vulnerability_map(opf.load_model(path, threads=1), photo, space="original", all_levels=True)
    assert (found.exhaustive, found.margin.shape, found.weak.any()) == (True, (4, 4), False)
