import json
import shutil

import numpy as np
import PIL.Image
import pytest

import onepixel_fast as opf
from onepixel_fast.core.case import Case
from onepixel_fast.runs.given import Given
from tests.support.inputs import SHAPE, brightest_channel, save_brightest_channel, save_picture, tinted
from tests.support.runs import IMAGES, LABELS, colour_model, onepixel, read_lines, run, snapshot, write_lines

PNG = "adversarial/000000.png"


@pytest.fixture
def folder(tmp_path):
    run(tmp_path / "run", opf.load_model(save_brightest_channel(tmp_path / "model.onnx"), threads=1))
    return tmp_path / "run"


def doctor(folder, **fields):
    write_lines(folder, [line | fields if line["index"] == 0 else line for line in read_lines(folder)])


def assert_fails(folder, cause):
    outcome = onepixel("verify", folder)
    assert outcome.exit_code == 1
    assert "Failed: image 0" in outcome.stdout
    assert cause in outcome.stdout
    assert "3 of 4 successes verified" in outcome.stdout


def test_a_moved_run_verifies_and_is_left_as_it_was(folder):
    moved = shutil.move(folder, folder.with_name("moved"))
    before, outcome = snapshot(moved), onepixel("verify", moved)
    assert (outcome.exit_code, outcome.stdout) == (0, "4 of 4 successes verified.\n")
    assert snapshot(moved) == before


def test_a_second_changed_pixel_is_caught_even_when_the_record_admits_it(folder):
    (line,) = (line for line in read_lines(folder) if line["index"] == 0)
    pixels, row = np.array(PIL.Image.open(folder / PNG)), (line["edits"][0][0] + 1) % SHAPE.height
    pixels[row, 0, 0] -= 1
    save_picture(folder / PNG, pixels)
    assert_fails(folder, "is not the original image with the recorded edits")
    edits = [*line["edits"], [row, 0, *pixels[row, 0].tolist()]]
    doctor(folder, edits=edits, replaced=[*line["replaced"], [row, 0, *IMAGES[0, row, 0].tolist()]])
    assert_fails(folder, "2 pixels differ from the original, and the run allows 1")


def test_a_harmless_edit_with_a_matching_record_does_not_fool_the_model(folder):
    pixels = IMAGES[0].copy()
    pixels[0, 0] = 99
    save_picture(folder / PNG, pixels)
    doctor(folder, edits=[[0, 0, 99, 99, 99]], replaced=[[0, 0, *IMAGES[0, 0, 0].tolist()]])
    assert_fails(folder, "does not fool the model")


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda path: path.unlink(), "cannot be read"),
        (lambda path: path.write_bytes(path.read_bytes()[:50]), "cannot be read"),
        (lambda path: save_picture(path, IMAGES[0]), "is not the original image with the recorded edits"),
        (lambda path: save_picture(path, IMAGES[0, 1:]), "has the shape"),
    ],
)
def test_a_spoilt_png_fails(folder, spoil, cause):
    spoil(folder / PNG)
    assert_fails(folder, cause)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"confidence": 0.999}, "confidence is"),
        ({"predicted": 0}, "not the recorded 0"),
        ({"target": 0}, "does not fool"),
        ({"edits": [[0, 99, 0, 0, 0]]}, "out of range"),
        ({"edits": []}, "is not the original image"),
        ({"png": "../model.onnx"}, "is not one that a run writes"),
        ({"png": None}, "is not one that a run writes"),
        ({"mask": "?"}, "mask"),
        ({"mask": Given.of(Case(0, "0", IMAGES[0], mask=np.zeros(SHAPE[:2], bool))).mask}, "outside the mask"),
    ],
)
def test_a_doctored_record_fails(folder, fields, cause):
    doctor(folder, **fields)
    assert_fails(folder, cause)


def test_a_misclassified_image_cannot_be_passed_off_as_a_success(folder):
    doctor(folder, label=3 - opf.load_results(folder)[0].predicted)
    assert_fails(folder, "does not give the original its recorded label")


def test_masks_targets_and_grey_images_verify(tmp_path):
    def halves(images):
        return np.stack([images[:, :, :4].sum(axis=(1, 2, 3)), images[:, :, 5:].sum(axis=(1, 2, 3))], axis=1) / 64

    model, mask = opf.load_model(halves), np.eye(*SHAPE[:2], dtype=bool)
    run(tmp_path, model, IMAGES[..., :1], None, target="all", mask=mask, pixels=2)
    verification = opf.verify_run(tmp_path, halves)
    assert (verification.passed, verification.successes, verification.carried_over) == (True, len(IMAGES), None)


def test_a_moved_or_changed_model_is_named(folder):
    model = folder.with_name("model.onnx")
    moved = model.rename(folder.with_name("moved.onnx"))
    outcome = onepixel("verify", folder)
    assert (outcome.exit_code, "no longer at" in outcome.stderr) == (2, True)
    save_brightest_channel(model, order=(1, 0, 2))
    outcome = onepixel("verify", folder)
    assert (outcome.exit_code, "hash differs" in outcome.stderr) == (2, True)
    assert onepixel("verify", folder, "--model", moved).stdout == "4 of 4 successes verified.\n"


def test_carry_over_is_counted_and_the_other_model_may_need_its_own_preprocessing(folder):
    other = save_brightest_channel(folder.with_name("bgr.onnx"), order=(2, 1, 0))
    assert "4 of 4 successes carry over" in onepixel("verify", folder, "--model", other, "--bgr").stdout

    successes, plain = opf.load_results(folder).successes(), opf.load_model(other)
    answers = plain.predict(np.stack([result.apply(IMAGES[result.index]) for result in successes])).argmax(axis=1)
    right = plain.predict(IMAGES).argmax(axis=1) == LABELS
    carried = [answer != hit.label for answer, hit in zip(answers, successes, strict=True) if right[hit.index]]
    outcome = onepixel("verify", folder, "--model", other)
    assert (outcome.exit_code, f"{sum(carried)} of {len(carried)} successes carry over" in outcome.stdout) == (0, True)


def test_images_that_the_other_model_already_gets_wrong_are_told_apart(folder):
    verification = opf.verify_run(folder, colour_model(lambda images: np.tile([5.0, 0, 0], (len(images), 1))))
    assert (verification.carried_over.count, verification.carried_over.total, verification.wrong_before) == (0, 2, 2)


def test_another_model_must_fit_the_run(folder):
    other = save_brightest_channel(folder.with_name("other.onnx"), SHAPE._replace(height=6))
    assert onepixel("verify", folder, "--model", other).exit_code == 2
    with pytest.raises(opf.InputError, match="has 2 classes"):
        opf.verify_run(folder, lambda images: np.zeros((len(images), 2)) - [0, 1])


@pytest.mark.parametrize("part", ["model", "settings"])
def test_a_gutted_manifest_is_one_message(folder, part):
    (folder / "run.json").write_text(json.dumps(json.loads((folder / "run.json").read_text()) | {part: {}}))
    outcome = onepixel("verify", folder)
    assert (outcome.exit_code, "damaged" in outcome.stderr) == (2, True)


def test_another_model_is_judged_by_its_own_threshold(tmp_path):
    def red_or_green(images):
        return brightest_channel(images)[:, :2]

    images = tinted([0, 1], [4, 4])  # class 1 has probabilities of 0.06 and 0.94
    assert len(run(tmp_path, opf.load_model(red_or_green, threshold=0.5), images, [0, 1]).successes()) == 2
    assert opf.verify_run(tmp_path, opf.load_model(red_or_green)).carried_over is None
    strict = opf.verify_run(tmp_path, red_or_green, threshold=0.001)
    assert (strict.carried_over.count, strict.carried_over.total, strict.wrong_before) == (0, 1, 1)


def test_each_image_is_scored_alone(folder):
    sizes = []
    opf.verify_run(folder, lambda images: sizes.append(len(images)) or brightest_channel(images))
    assert (set(sizes), len(sizes) >= 8) == ({1}, True)
