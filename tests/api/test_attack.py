import json

import numpy as np
import PIL.Image
import pytest

import onepixel_fast as opf
from tests.support.inputs import SHAPE, brightest_channel, save_picture, tinted


def outcome(results):
    return [(r.index, r.target, r.status, r.edits.tolist(), r.queries) for r in results]


def test_every_public_name_is_there():
    assert all(getattr(opf, name).__name__ == name for name in opf.__all__)
    assert not hasattr(opf, "no_such_name")


def test_each_status_in_input_order(model):
    images = tinted([0, 1, 2, 0], lead=[40, 2, 2, 2])
    results = opf.attack(model, images, [0, 1, 0, 0], target=[1, 2, 1, 0], budget=300)
    assert [r.status for r in results] == ["not_found", "fooled", "misclassified", "skipped"]
    assert [r.id for r in results] == ["0", "1", "2", "3"]
    assert model.predict(results[1].apply(images[1])[None]).argmax() == results[1].predicted == 2


def test_edits_found_on_a_resized_image_are_not_painted_on_the_large_one(model, tmp_path):
    large = tinted([1]).repeat(2, axis=1).repeat(2, axis=2)
    (result,) = opf.attack(model, large, [1], budget=300, out=tmp_path / "run")
    assert (result.status, result.image_shape) == ("fooled", SHAPE)
    for each in result, opf.load_results(tmp_path / "run")[0]:
        np.testing.assert_array_equal(each.apply(large[0]), each.apply(tinted([1])[0]), strict=True)
        assert model.predict(each.apply(tinted([1])[0])[None]).argmax() == each.predicted


@pytest.mark.parametrize("count", [0, 1, 2, 130])
def test_any_number_of_images(model, count):
    reports = []
    labels = np.arange(count) % 3
    results = opf.attack(model, tinted(labels), labels, budget=200, progress=lambda *done: reports.append(done))
    assert [(r.index, r.status) for r in results] == [(index, "fooled") for index in range(count)]
    assert reports == [(done, count) for done in range(count + 1)]


def test_an_empty_list_needs_no_shape():
    assert opf.attack(brightest_channel, [], []) == []


def test_a_source_stands_in_for_a_model_and_its_answers_for_labels(model, model_file):
    images = tinted([2, 0])
    expected = opf.attack(model, images, [2, 0], budget=200)
    assert outcome(opf.attack(model_file, images, budget=200)) == outcome(expected)
    by_function = opf.attack(brightest_channel, images, budget=200)
    assert [(r.label, r.status) for r in by_function] == [(2, "fooled"), (0, "fooled")]
    assert expected.setup.labelled
    assert not by_function.setup.labelled


def test_the_mask_and_a_named_target_reach_the_search(model):
    mask = np.zeros(SHAPE[:2], bool)
    mask[4, 7] = True
    (result,) = opf.attack(model, tinted([0]), ["red"], target="blue", mask=mask, budget=100)
    assert (result.status, result.predicted, result.edits[:, :2].tolist()) == ("fooled", 2, [[4, 7]])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"labels": [0, 3]}, "out of range"),
        ({"target": 3}, "out of range"),
        ({"pixels": 0}, "pixels"),
        ({"pixels": 10**6}, "pixels"),
        ({"budget": 10**12}, "budget"),
        ({"limit": 0}, "limit"),
        ({"mask": np.ones((2, 2), bool)}, "mask"),
    ],
)
def test_bad_input_leaves_no_folder(model, tmp_path, options, cause):
    with pytest.raises(opf.InputError, match=cause):
        opf.attack(model, tinted([0, 1]), out=tmp_path / "run", **options)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("options", [{"labels": [0, 3]}, {"labels": [0, -1]}, {"target": 3}, {"target": -1}])
def test_a_function_s_classes_are_checked_too(options):
    with pytest.raises(opf.InputError, match=r"label|target"):
        opf.attack(brightest_channel, tinted([0, 1]), budget=20, **options)


def test_a_folder_in_and_a_run_out(model, tmp_path):
    photos, out = tmp_path / "photos", tmp_path / "run"
    originals = dict(zip(["blue/b.png", "red/a.png"], tinted([2, 0]), strict=True))
    for name, image in originals.items():
        save_picture(photos / name, image.repeat(3, axis=0).repeat(3, axis=1))
    (photos / "red/broken.png").write_text("no picture")

    results = opf.attack(model, photos, budget=200, out=out)
    assert [(r.id, r.label, r.status) for r in results] == [
        ("blue/b.png", 2, "fooled"),
        ("red/a.png", 0, "fooled"),
        ("red/broken.png", 0, "skipped"),
    ]
    for result in results.successes():
        saved = np.asarray(PIL.Image.open(out / result.png))
        assert (saved != originals[result.id]).any(axis=2).sum() == 1
        assert brightest_channel(saved[None]).argmax() != result.label
    assert len((out / "results.jsonl").read_text().splitlines()) == 3
    assert "red/broken.png" in (out / "results.csv").read_text(encoding="utf-8")
    assert (out / "report.html").is_file()
    assert json.loads((out / "run.json").read_text())["inputs"]["resize"]["filter"] == "bilinear"


def test_raising_the_limit_extends_a_run(model, tmp_path):
    images, reports = tinted([0, 1, 2, 0]), []
    assert len(opf.attack(model, images, budget=200, out=tmp_path, limit=2)) == 2
    extended = opf.attack(model, images, budget=200, out=tmp_path, progress=lambda done, _: reports.append(done))
    assert reports == [2, 3, 4]
    assert outcome(extended) == outcome(opf.attack(model, images, budget=200))
