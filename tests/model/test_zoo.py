import huggingface_hub
import numpy as np
import pytest

from models_onnx import FOLDER
from onepixel_fast import load_model
from onepixel_fast.classifiers.runtime import open_session
from onepixel_fast.core.errors import InputError
from onepixel_fast.model import zoo
from tests.support.exports import Network, assert_edits_agree, pictures
from tests.support.zoo_graphs import seeded_zoo_graph


@pytest.mark.parametrize("name", ["allconv", "nin", "vgg16"])
def test_bundled_networks_know_cifar10(name):
    with np.load(FOLDER / "demo_images.npz") as demo:
        images, labels = demo["images"], demo["labels"]
    model = load_model(name.upper())
    answers = model.predict(images)
    assert (answers.argmax(1) == labels).sum() >= 17
    assert (model.image_shape, model.classes[3]) == ((32, 32, 3), "cat")


@pytest.fixture
def hub(monkeypatch):
    """Stands in for the download."""
    monkeypatch.delenv(zoo.ALEXNET_VARIABLE, raising=False)
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_: None)
    return lambda download: monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)


def test_alexnet_is_downloaded_and_fed_as_caffe_fed_it(hub, tmp_path):
    path = seeded_zoo_graph("bvlc_alexnet", tmp_path / "alexnet.onnx")
    hub(lambda *wanted: {("onnxmodelzoo/bvlcalexnet-12", "bvlcalexnet-12.onnx"): str(path)}[wanted])
    model, images = load_model("alexnet"), pictures(2, (224, 224, 3))
    fed = (images[..., ::-1] - [104.007, 116.669, 122.679]).astype(np.float32).transpose(0, 3, 1, 2)
    plain = open_session(path, "cpu", threads=1)
    expected = [plain.run(None, {"data_0": image[None]})[0][0] for image in fed]
    np.testing.assert_allclose(model.predict(images), expected, rtol=1e-3)
    assert model.classes[1] == "n01443537 goldfish, Carassius auratus"
    assert_edits_agree(model, images[0], tolerance=1e-5)


def test_a_refused_download_says_how_to_give_the_file_by_hand(hub, monkeypatch, tmp_path):
    def refuse(*_):
        raise OSError("403 Forbidden")

    hub(refuse)
    with pytest.raises(InputError, match=r"403 Forbidden.*huggingface.co/onnxmodelzoo.*ONEPIXEL_ALEXNET"):
        load_model("alexnet")
    Network(classes=1000).save(tmp_path / "by_hand.onnx", image="float[n,3,224,224]")
    monkeypatch.setenv("ONEPIXEL_ALEXNET", str(tmp_path / "by_hand.onnx"))
    assert load_model("alexnet").files() == [tmp_path / "by_hand.onnx"]
