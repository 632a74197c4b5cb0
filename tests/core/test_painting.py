import numpy as np
import PIL.Image
import pytest

import onepixel_fast as opf
from onepixel_fast.core.edits import apply_edits
from tests.support.inputs import SHAPE, brightest_channel, save_picture
from tests.support.runs import IMAGES, LABELS, run


@pytest.fixture(scope="module")
def results():
    return run()


def test_apply_takes_what_attack_takes(results, tmp_path):
    result, image = results[0], IMAGES[0]
    expected = apply_edits(image, result.edits)
    path = save_picture(tmp_path / "a.png", image)
    for given in (image, image.astype(int), image[None], image.tolist(), PIL.Image.fromarray(image), path, str(path)):
        np.testing.assert_array_equal(result.apply(given), expected, strict=True)
    np.testing.assert_array_equal(result.apply(image.transpose(2, 0, 1)), expected.transpose(2, 0, 1))


def test_a_tensor_keeps_its_layout_and_is_not_changed(results):
    tensor = pytest.importorskip("torch").tensor(IMAGES).permute(0, 3, 1, 2)
    np.testing.assert_array_equal(results.adversarial(tensor), results.adversarial(IMAGES).transpose(0, 3, 1, 2))
    np.testing.assert_array_equal(results[0].apply(tensor[0]), results.adversarial(tensor)[0])
    np.testing.assert_array_equal(tensor.permute(0, 2, 3, 1), IMAGES)


@pytest.mark.parametrize("given", [None, 3, "nowhere.png", IMAGES, IMAGES[0] / 255, IMAGES[0, 0, 0], {}, [[1], [1, 2]]])
def test_what_is_not_one_image_gets_a_message(results, given):
    with pytest.raises(opf.InputError):
        results[0].apply(given)


def test_adversarial_paints_only_the_successes_and_keeps_every_image():
    results = run(limit=5, target="all")
    painted = results.adversarial(IMAGES)
    assert (brightest_channel(painted).argmax(axis=1) != LABELS).tolist() == [True, False, True, True, True, False]
    assert (painted != IMAGES).any(axis=3).sum(axis=(1, 2)).tolist() == [1, 0, 1, 1, 1, 0]
    for others, cause in ((IMAGES[::-1], "not the one that was attacked"), (IMAGES[:2], "not among the 2")):
        with pytest.raises(opf.InputError, match=cause):
            results.adversarial(others)


def test_a_photo_is_resized_as_the_attack_did(tmp_path):
    rng = np.random.default_rng(0)
    paths = [save_picture(tmp_path / f"photos/{i}.png", rng.integers(99, 104, (20 + i, 30, 3), "u1")) for i in (0, 1)]
    model = opf.load_model(brightest_channel, image_shape=SHAPE, crop_fraction=0.8, filter="bicubic")
    run(tmp_path / "run", model, tmp_path / "photos", None)
    results = opf.load_results(tmp_path / "run")
    saved = [np.asarray(PIL.Image.open(tmp_path / "run" / result.png)) for result in results]
    np.testing.assert_array_equal(results.adversarial(tmp_path / "photos"), saved)
    np.testing.assert_array_equal(results[1].apply(PIL.Image.open(paths[1])), saved[1])


def test_a_notebook_shows_a_result_with_names_as_text():
    results = run(model=opf.load_model(brightest_channel, classes=["<i>", "b", "c"]), labels=[0, 1, 0, 0, 1, 2])
    pages = [result._repr_html_() for result in results[:3]]
    assert ["&lt;i&gt;" in page and "<i>" not in page for page in pages] == [True] * 3
    assert ["<svg" in page for page in pages] == [True, True, False]
    assert f"{results[0].confidence:.1%}" in pages[0]
