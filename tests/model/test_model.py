import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from onepixel_fast import load_model
from onepixel_fast.classifiers.cuda import choose_device
from onepixel_fast.classifiers.encoding import Preprocessing
from onepixel_fast.classifiers.runtime import open_session, operators_on_cpu
from onepixel_fast.core.errors import InputError
from onepixel_fast.model.loader import reload_model
from tests.support.exports import Network, assert_edits_agree, pictures

IMAGES = pictures()


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return Network().save(tmp_path_factory.mktemp("model") / "m.onnx")


@pytest.fixture(scope="module")
def model(path):
    return load_model(path)


def test_predict_takes_the_usual_forms_of_pixels(model):
    for form in (list(IMAGES), IMAGES.astype(np.int64), IMAGES.transpose(0, 3, 1, 2)):
        np.testing.assert_array_equal(model.predict(form), model.predict(IMAGES))


@pytest.mark.parametrize(("images", "message"), [(IMAGES / 255, "float"), (IMAGES[:, :8], r"\(n, 9, 7, 3\)")])
def test_predict_refuses_floats_and_other_sizes(model, images, message):
    with pytest.raises(InputError, match=message):
        model.predict(images)


@pytest.mark.parametrize(
    "edit", [[9, 0, 0, 0, 0], [0, 7, 0, 0, 0], [-1, 0, 0, 0, 0], [0, 0, 0, 256, 0], [2**32, 0, 0, 0, 0]]
)
def test_edits_out_of_range(model, edit):
    with pytest.raises(InputError, match=r"Candidate 1 .* out of range"):
        model.predict_edits(IMAGES[0], [[[0] * 5], [edit]])


@pytest.mark.parametrize("edits", [np.zeros((2, 1, 5)), np.zeros((2, 5), int), np.zeros((2, 1, 3), int)])
def test_edits_of_another_type_or_shape(model, edits):
    with pytest.raises(InputError, match=r"integers with shape \(n, pixels, 5\)"):
        model.predict_edits(IMAGES[0], edits)


def test_no_candidates_and_no_edits(model):
    assert model.predict_edits(IMAGES[0], np.zeros((0, 1, 5), int)).shape == (0, 4)
    np.testing.assert_array_equal(
        model.predict_edits(IMAGES[0], np.zeros((2, 0, 5), int))[1:], model.predict(IMAGES[:1])
    )


def test_predict_edits_sees_an_image_changed_in_place(model):
    image = IMAGES[0].copy()
    assert_edits_agree(model, image)
    image[:] = IMAGES[1]
    assert_edits_agree(model, image)


def test_predict_edits_from_many_threads(model):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda image: assert_edits_agree(model, image), pictures(24)))


def test_with_preprocessing_equals_loading_so_and_leaves_the_original(model, path):
    before, options = model.predict(IMAGES), {"scale": 0.01, "mean": (0.1, 0.2, 0.3), "bgr": True}
    twin, fresh = model.classifier.with_preprocessing(Preprocessing.of(**options)), load_model(path, **options)
    np.testing.assert_array_equal(twin.scores(IMAGES), fresh.scores(IMAGES))
    np.testing.assert_array_equal(model.predict(IMAGES), before)


def test_a_description_rebuilds_the_model(path, tmp_path):
    (tmp_path / "names.txt").write_text("a\nb\nc\nd\n")
    model = load_model(path, mean=(0.1, 0.2, 0.3), classes=tmp_path / "names.txt", crop_fraction=0.9, filter="NEAREST")
    description = json.loads(json.dumps(model.describe()))
    assert reload_model(description).describe() == description == model.describe()
    (tmp_path / "moved.onnx").write_bytes(path.read_bytes())
    moved = reload_model(description, tmp_path / "moved.onnx")
    np.testing.assert_array_equal(moved.predict(IMAGES), model.predict(IMAGES))
    assert (moved.classes, moved.resize.mode) == (tuple("abcd"), "crop")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"device": "tpu"}, "auto, cpu or cuda"),
        ({"threads": 0}, "threads"),
        ({"std": 0}, "std must not be 0"),
        ({"mean": (1, 2)}, "mean must be"),
        ({"scale": float("nan")}, "scale must be"),
        ({"scores": "softmax"}, "auto, logits, probabilities"),
        ({"image_shape": (9, 7)}, "height, width and channels"),
        ({"image_shape": (9.5, 7, 3)}, "whole number"),
        ({"classes": ["a", "b"]}, "2 class names, but the model scores 4"),
        ({"resize": "pad"}, "stretch or crop"),
        ({"filter": "sharp"}, "nearest"),
        ({"crop_fraction": 87.5}, "0.1 to 1"),
    ],
)
def test_bad_options(path, options, message):
    with pytest.raises(InputError, match=message):
        load_model(path, **options)


@pytest.mark.parametrize("source", ["alconv", "missing.onnx", 7, None])
def test_unknown_sources_list_what_works(source):
    with pytest.raises(InputError, match=r"\.onnx file.*allconv, nin, vgg16, alexnet"):
        load_model(source)


def test_without_a_gpu_cuda_is_an_error_and_auto_is_silent(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    script = """
import sys, onepixel_fast as opf
print(opf.load_model("nin").device, "torch" in sys.modules)
try:
    opf.load_model("nin", device="cuda")
except ValueError as error:
    print(str(error).partition(":")[0])
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert (done.stdout, done.stderr) == ("cpu False\nThe device is cuda, but no GPU works here\n", "")


def test_the_session_runs_where_the_model_says(model, path):
    assert model.device == choose_device("auto")
    assert ("Conv" in " ".join(operators_on_cpu(open_session(path, model.device, threads=1)))) == (
        model.device == "cpu"
    )
