"""`space="original"`, held against Pillow's own resize and a plain run of the model."""

from itertools import product

import numpy as np
import PIL.Image
import pytest
from typer.testing import CliRunner

import onepixel_fast as opf
from onepixel_fast.cli.app import app
from onepixel_fast.core.case import Case
from onepixel_fast.core.edits import ImageShape, apply_edits
from onepixel_fast.data import cases as cases_module
from onepixel_fast.data.images.resize import Resize
from onepixel_fast.data.images.view import View
from onepixel_fast.engine import batcher
from onepixel_fast.evaluate import photos as photos_module
from onepixel_fast.evaluate.photos import PhotoEvaluator
from tests.engine.stand_ins import WatchedModel, run
from tests.support.exact_models import Linear, Recording, noise, outcomes
from tests.support.graphs import narrow_resnet
from tests.support.inputs import save_picture

SHAPE = ImageShape(8, 8, 3)
CROP = {"resize": "crop", "crop_fraction": 0.8, "filter": "bicubic"}
LINEAR = Linear(SHAPE)
PHOTOS = [noise(1, (*size, 3), seed)[0] for seed, size in enumerate([(12, 18), (20, 10), (8, 8), (5, 6), (14, 14)])]


def served(photo, side=8):
    """torchvision's Resize and CenterCrop."""
    (height, width), short = photo.shape[:2], min(photo.shape[:2])
    rows, columns = (int(side / 0.8) * length // short for length in (height, width))
    top, left = round((rows - side) / 2), round((columns - side) / 2)
    scaled = PIL.Image.fromarray(photo).resize((columns, rows), PIL.Image.Resampling.BICUBIC)
    return np.asarray(scaled)[top : top + side, left : left + side]


def answer(photo):
    return LINEAR(served(photo)[None]).argmax()


def attack(images=PHOTOS, function=LINEAR, **options):
    model = opf.load_model(function, image_shape=SHAPE, **CROP)
    return opf.attack(model, images, **{"space": "original", "pixels": 3, "budget": 300} | options)


@pytest.mark.parametrize("fewest", [False, True])
@pytest.mark.parametrize("strategy", ["guided", "screened", "random", "sparse-rs", opf.DE(population=20)])
def test_successes_fool_the_model_after_the_resize(strategy, fewest):
    results = attack(strategy=strategy, fewest=fewest)
    assert len(results.successes()) >= 3
    for result, photo in zip(results, PHOTOS, strict=True):
        assert (result.label, result.image_shape) == (answer(photo), photo.shape)
        assert (answer(apply_edits(photo, result.edits)) != result.label) == (result.status == "fooled")


def test_the_fast_path_is_shown_pillows_bytes_and_photos_share_its_batches(monkeypatch):
    translated, resamplers = [], []
    scores, resampler = PhotoEvaluator.scores, View.resampler

    def watched(self, slots, edits):
        translated.append(len(slots))
        return scores(self, slots, edits)

    monkeypatch.setattr(PhotoEvaluator, "scores", watched)
    monkeypatch.setattr(View, "resampler", lambda *given: resamplers.append(1) or resampler(*given))
    model = WatchedModel(LINEAR, sparse=True)
    model.resize = Resize("crop", "bicubic", 0.8)
    cases = [Case(index, str(index), photo, input_shape=SHAPE) for index, photo in enumerate(PHOTOS)]
    settings = {"pixels": 3, "budget": 200, "stop": "never"}
    results = run(model, cases, space="original", **settings)
    assert sum(translated) == sum(result.evaluations for result in results)
    assert max(len(set(slots.tolist())) for slots in model.fast_calls) > 1
    assert len(resamplers) == len(PHOTOS) < len(model.loads) / 4

    view = View(SHAPE, model.resize)
    for case, result in zip(cases, results, strict=True):  # the same search, on a model that resizes for itself
        whole = WatchedModel(lambda images: LINEAR(np.stack([served(image) for image in images])))
        plain = Case(case.index, case.id, case.image, mask=view.readable(case.image))
        assert run(whole, [plain], **settings) == [result]


def test_no_query_goes_to_a_pixel_that_the_model_never_reads():
    photo, function = noise(1, (40, 200, 3))[0], Recording(LINEAR)
    model = opf.load_model(function, image_shape=SHAPE, resize="crop", filter="nearest")
    opf.attack(model, [photo], space="original", strategy="random", budget=100, stop="never")
    clean = View(SHAPE, model.resize)(photo)
    assert ((function.images != clean).any(axis=3).sum(axis=(1, 2)) == 1).sum() >= 100

    outside = np.indices((40, 200))[1] < 50
    (result,) = opf.attack(model, [photo], space="original", mask=outside)
    assert (result.status, result.queries) == ("skipped", 0)
    assert "no pixel that the model reads" in result.reason


def test_the_cone_and_the_screen_score_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr("onepixel_fast.evaluate.planner.faster", lambda cone, rival: True)
    model = opf.load_model(narrow_resnet(tmp_path / "net.onnx"), threads=1, **CROP)
    photos = [noise(1, size)[0] for size in [(50, 70, 3), (33, 21, 3)]]
    plan = model.plan(model.image_shape, 1, screened=True)
    assert plan.kind == "cone"
    assert plan.screen
    evaluator, inner = PhotoEvaluator(plan, View(model.image_shape, model.resize), 2), plan.evaluator(1)
    base = np.array([[22, 17, 255, 0, 0]], np.int32)
    moves = np.array([[[22, 18, 0, 0, 255]], [[25, 18, 0, 0, 0]], [[22, 17, 255, 0, 0]]] * 2, np.int32)
    slots = np.repeat(np.int32([0, 1]), 3)
    for slot, photo in enumerate(photos):
        evaluator.load(slot, photo)
        evaluator.paint(slot, base)
    held = [apply_edits(photo, base) for photo in photos]
    edited = np.stack([served(apply_edits(held[slot], move), 32) for slot, move in zip(slots, moves, strict=True)])
    probabilities = model.rule().probabilities
    np.testing.assert_allclose(probabilities(evaluator.scores(slots, moves)), model.predict(edited), atol=1e-5)
    np.testing.assert_allclose(probabilities(evaluator.held_scores(slots[2:4])), model.predict(edited[2::3]), atol=1e-5)

    inner.load(0, edited[2])
    changed = (edited[1] != edited[2]).any(axis=2)
    block = np.hstack([np.argwhere(changed), edited[1][changed]]).astype(np.int32)
    monkeypatch.setattr(photos_module, "_MOST_EDITS", 1)
    screened = evaluator.screen(0, slots, moves)[1]
    np.testing.assert_allclose(screened, inner.screen(0, slots[:1], block[None])[0], rtol=0, atol=1e-6)

    results = opf.audit(model, photos, space="original", pixels=10, budget=30, strategy="screened")
    assert all(result.screened for result in results)


def test_large_photos_are_not_live_together(monkeypatch):
    monkeypatch.setattr(batcher, "BYTES_PER_PIXEL", batcher.LIVE_BYTES // 20)
    model = WatchedModel(LINEAR)
    model.resize = Resize()
    cases = [Case(index, str(index), photo, input_shape=SHAPE) for index, photo in enumerate(PHOTOS)]
    assert len(run(model, cases, space="original", budget=40, stop="never")) == len(PHOTOS)
    assert {slot for slots in model.fast_calls for slot in slots.tolist()} == {0}


def test_the_side_limit_binds_only_the_models_input(monkeypatch):
    wide = noise(1, (9, 2100, 3))[0]
    for images in ([wide, PHOTOS[0]], wide[None], [PIL.Image.fromarray(wide)]):
        assert attack(images, budget=20)[0].image_shape == wide.shape
    monkeypatch.setattr(cases_module, "MAX_PHOTO_PIXELS", 10_000)
    large, small = attack([wide, PHOTOS[0]], budget=20)
    assert (large.status, small.attacked) == ("skipped", True)
    assert "10,000 pixels" in large.reason


def test_a_run_saves_photos_resumes_and_takes_a_higher_budget(tmp_path):
    attack(out=tmp_path, budget=5, limit=3)
    results = attack(out=tmp_path)
    assert [result.status for result in results] == [result.status for result in attack()]
    for result in results.successes():
        saved = np.asarray(PIL.Image.open(tmp_path / result.png))
        assert 1 <= (saved != PHOTOS[result.index]).any(axis=2).sum() <= 3
        assert answer(saved) == result.predicted != result.label
    with pytest.raises(opf.InputError, match='space was "original" and is now "input"'):
        attack(out=tmp_path, space="input")


def test_photos_that_finish_early_wait_on_disk(tmp_path, monkeypatch):
    model, saved, save = opf.load_model(LINEAR, image_shape=SHAPE, **CROP), [], np.save
    expected = opf.audit(model, PHOTOS * 3, space="original", budget=300)
    monkeypatch.setattr("onepixel_fast.api.job._LARGE_BYTES", 0)
    monkeypatch.setattr(np, "save", lambda *given: saved.append(1) or save(*given))
    results = opf.audit(model, PHOTOS * 3, space="original", budget=300, out=tmp_path)
    assert saved
    assert outcomes(results) == outcomes(expected)
    for result in results.successes():
        assert np.array_equal(
            PIL.Image.open(tmp_path / result.png), apply_edits(PHOTOS[result.index % 5], result.edits)
        )


def test_results_say_their_space_and_paint_the_photos(tmp_path):
    results = attack(out=tmp_path)
    for each in (results, opf.load_results(tmp_path), attack()):
        assert {result.space for result in each} == {"original"}
        assert "as given" in str(each.summary())
    assert {result.space for result in attack(space="input")} == {"input"}
    assert "as it was given" in (tmp_path / "report.html").read_text()
    painted = results.adversarial(PHOTOS)
    for result in results.successes():
        assert answer(painted[result.index]) == result.predicted
        assert np.array_equal(result.apply(PHOTOS[result.index]), painted[result.index])


def test_verify_resizes_as_the_run_did(tmp_path):
    count = len(attack(out=tmp_path).successes())
    for model in (LINEAR, opf.load_model(LINEAR)):
        verified = opf.verify_run(tmp_path, model)
        assert (verified.successes, verified.failures, verified.carried_over) == (count, [], None)
    other = opf.verify_run(tmp_path, LINEAR, filter="nearest").carried_over
    assert other.count < count

    manifest = tmp_path / "run.json"
    manifest.write_text(manifest.read_text().replace('"bicubic"', '"nearest"'))
    assert not opf.verify_run(tmp_path, LINEAR).passed


def test_a_map_of_a_photo_equals_trying_each_edit():
    photo, done = PHOTOS[0][:7, :13], []
    model = opf.load_model(LINEAR, image_shape=SHAPE, **CROP)
    found = opf.vulnerability_map(model, photo, space="original", progress=lambda _, total: done.append(total))
    edits = np.array([(*at, *corner) for at in np.ndindex(7, 13) for corner in product((0, 255), repeat=3)])
    scores = LINEAR(np.stack([served(apply_edits(photo, edit[None])) for edit in edits]))
    margins = scores[:, found.label] - np.delete(scores, found.label, axis=1).max(axis=1)
    assert np.array_equal(found.margin, margins.reshape(7, 13, 8).min(axis=2))
    assert done[-1] == View(SHAPE, model.resize).readable(photo).sum() < 7 * 13
    assert found.space == "original"
    with pytest.raises(opf.InputError, match="4,194,304"):
        opf.vulnerability_map(model, np.zeros((2000, 2100, 3), np.uint8), space="original")


@pytest.mark.parametrize("options", [{"top": 2}, {"target": "all"}, {"multilabel": True}])
def test_other_rules(options, tmp_path):
    model = opf.load_model(LINEAR, image_shape=SHAPE, multilabel=options.pop("multilabel", None), **CROP)
    assert opf.attack(model, PHOTOS, space="original", pixels=5, budget=100, out=tmp_path, **options).successes()
    assert opf.verify_run(tmp_path, model).passed


def halves():
    return [np.indices(photo.shape[:2])[0] < len(photo) // 2 for photo in PHOTOS]


def test_masks_come_as_a_list_or_a_folder(tmp_path):
    masks = halves()
    for index, (photo, mask) in enumerate(zip(PHOTOS, masks, strict=True)):
        save_picture(tmp_path / "photos" / f"{index}.bmp", photo)
        save_picture(tmp_path / "masks" / f"{index}.png", mask.astype(np.uint8) * 255)
    files = sorted((tmp_path / "masks").iterdir())
    expected = attack(tmp_path / "photos", mask=masks)
    assert all(masks[result.index][tuple(result.edits[:, :2].T)].all() for result in expected)
    for mask in (tmp_path / "masks", files, list(map(PIL.Image.open, files))):
        assert outcomes(attack(tmp_path / "photos", mask=mask)) == outcomes(expected)

    files[1].rename(files[0].with_suffix(".gif"))
    with pytest.raises(opf.InputError, match=r"both 0\.gif and 0\.png for image 0\.bmp"):
        attack(tmp_path / "photos", mask=tmp_path / "masks")
    files[0].unlink()
    with pytest.raises(opf.InputError, match=r"no mask for image 1\.bmp"):
        attack(tmp_path / "photos", mask=tmp_path / "masks")


def test_a_mask_of_another_size_is_refused_before_any_query(tmp_path):
    for index, photo in enumerate(PHOTOS):
        save_picture(tmp_path / f"{index}.png", photo)
    function = Recording(LINEAR)
    with pytest.raises(opf.InputError, match=r"image 1\.png .* own size, \(20, 10\)"):
        attack(tmp_path, function, mask=halves()[0])
    assert not function.calls


@pytest.mark.parametrize(
    "options",
    [
        {"space": "photo"},
        {"space": None},
        {"mask": halves()[:2]},
        {"mask": halves()[::-1]},
        {"mask": [1, 0]},
        {"mask": 1},
    ],
)
def test_bad_options(options):
    with pytest.raises(opf.InputError, match=next(iter(options))):
        attack(**options)


def test_the_command(tmp_path):
    for index, size in enumerate([(40, 50, 3), (64, 36, 3)]):
        save_picture(tmp_path / "photos" / f"{index}.png", noise(1, size)[0])
    words = ["attack", narrow_resnet(tmp_path / "net.onnx"), tmp_path / "photos", "--out", tmp_path / "run"]
    ran = CliRunner().invoke(app, [*map(str, words), "--space", "original", "--budget", "20", "--threads", "1"])
    assert ran.exit_code == 0, ran.output
    assert "every image, after its edits" in ran.output
    assert [result.image_shape[:2] for result in opf.load_results(tmp_path / "run")] == [(40, 50), (64, 36)]
