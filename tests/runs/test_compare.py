import numpy as np
import pytest
from scipy import stats

import onepixel_fast as opf
from onepixel_fast.core.rates import Rate
from tests.support.inputs import brightest_channel, tinted
from tests.support.runs import IMAGES, LABELS, colour_model, onepixel, run

LEADS = [1, 1, 1, 1, 1, 1, 20, 2, 2]
CLASSES = [0, 0, 0, 0, 0, 0, 1, 2, 1]
SAMPLE = tinted(CLASSES, LEADS) + np.arange(9, dtype=np.uint8)[:, None, None, None]


def changed_model(images):
    """Red is safe, image 6 is now a close call, and image 8 is wrong."""
    scores, lead = brightest_channel(images), np.median(images, axis=(1, 2))
    scores[:, 0] += 50 * (lead.argmax(axis=1) == 0)
    scores[:, 1] -= 13 * (lead.argmax(axis=1) == 1)
    return scores


def test_runs_are_paired_by_image_in_any_order(tmp_path):
    before = run(tmp_path / "before", images=SAMPLE, labels=CLASSES)
    after = run(tmp_path / "after", colour_model(changed_model), SAMPLE[::-1], CLASSES[::-1])
    for change in (opf.compare(before, after), opf.compare(tmp_path / "before", str(tmp_path / "after"))):
        assert (change.fixed, change.broken, change.lost) == (list("012345"), ["6"], ["8"])
        assert change.success == (Rate(7, 8), Rate(2, 8)) == tuple(curve[1] for curve in change.curves)
        assert change.clean_accuracy_change == pytest.approx(-1 / 9)
        assert change.p_value == stats.binomtest(1, 7).pvalue == 0.125
        assert change.differences == []
    outcome = onepixel("report", tmp_path / "before", tmp_path / "after")
    for text in (outcome.stdout, (tmp_path / "before/report.html").read_text(), change._repr_html_()):
        assert "fell from 87.5% to 25.0%, which is within chance" in text


def test_every_other_difference_is_marked(tmp_path):
    mask = np.ones(IMAGES.shape[1:3], bool)
    change = opf.compare(run(tmp_path / "a"), run(tmp_path / "b", budget=5, top=2, mask=mask, limit=4))
    for words in ("budget was 200 and is now 5", "top was 1", "mask differs", "2 images that could not be paired"):
        assert words in str(change)
    page = opf.write_report([tmp_path / "a", tmp_path / "b"]).read_text()
    assert "Not like for like: budget was 200" in page


def test_other_images_under_the_same_ids_are_not_in_common(tmp_path):
    run(tmp_path / "a")
    run(tmp_path / "b", images=IMAGES[:5] + 1, labels=LABELS[:5])
    with pytest.raises(opf.InputError, match="no image in common"):
        opf.compare(tmp_path / "a", tmp_path / "b")
    assert onepixel("report", tmp_path / "a", tmp_path / "b").exit_code == 0
    assert "no image in common" in (tmp_path / "a/report.html").read_text()


def test_audits_are_compared_by_their_pixels():
    def tougher(images):
        return brightest_channel(np.clip(images, 70, 130))

    options = {"images": tinted([0, 1, 2]), "labels": [0, 1, 2], "pixels": 8, "fewest": True, "budget": 1000}
    before, after = run(**options), run(model=colour_model(tougher), **options)
    change = opf.compare(before, after)
    assert (change.fixed, change.harder, change.pixels_p_value) == ([], ["0", "1", "2"], 0.25)
    assert opf.compare(before, after, at=1).fixed == ["0", "1", "2"]


def test_bad_input_gets_a_message():
    results = run(pixels=2)
    for other, at in ((None, None), (list(results), None), ("nowhere", None), (results, 3), (results, 1)):
        with pytest.raises(opf.InputError):
            opf.compare(results, other, at=at)


def test_results_in_memory_know_as_much_as_a_folder(tmp_path):
    large = IMAGES.repeat(2, axis=1).repeat(2, axis=2)
    model = opf.load_model(brightest_channel, image_shape=IMAGES.shape[1:])
    kept, stored = (run(out, model, large, top=2) for out in (None, tmp_path))
    assert (kept.setup, kept.hashes) == (stored.setup, stored.hashes)
    np.testing.assert_array_equal(kept[0].apply(large[0]), stored[0].apply(large[0]))
    assert "budget was 200 and is now 5" in opf.compare(run(), run(budget=5)).differences
    with pytest.raises(opf.InputError, match="no image in common"):
        opf.compare(run(), run(images=IMAGES[:5] + 1, labels=LABELS[:5]))
