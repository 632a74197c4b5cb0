import huggingface_hub
import numpy as np
import pytest
import torch

from models_onnx import FOLDER
from models_onnx.export import export, load_in_torch, store_weights_as_int8
from models_onnx.networks import CIFAR10_NETWORKS, AlexNet, Normalized
from models_onnx.train import accuracy, train
from onepixel_fast import load_model
from onepixel_fast.classifiers.runtime import open_session
from onepixel_fast.core.errors import InputError
from onepixel_fast.model import zoo
from tests.support.exports import assert_edits_agree, network, pictures, probabilities, tensor
from tests.support.zoo_graphs import seeded_zoo_graph


@pytest.mark.parametrize("name", CIFAR10_NETWORKS)
def test_bundled_networks_know_cifar10_and_match_their_torch_definitions(name):
    with np.load(FOLDER / "demo_images.npz") as demo:
        images, labels = demo["images"], demo["labels"]
    model = load_model(name.upper())
    answers = model.predict(images)
    assert (answers.argmax(1) == labels).sum() >= 17
    assert (model.image_shape, model.classes[3]) == ((32, 32, 3), "cat")
    in_torch = load_in_torch(name).requires_grad_(False)
    np.testing.assert_allclose(probabilities(in_torch, images[:3]), answers[:3], atol=1e-4)


def test_training_learns_and_its_packed_export_agrees(tmp_path):
    images = pictures(64, (32, 32, 3))
    labels = torch.from_numpy(images.mean((1, 2)).argmax(1))
    torch.manual_seed(0)
    net = Normalized(torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(3072, 4), torch.nn.BatchNorm1d(4)))
    train(net, tensor(images), labels, epochs=40)
    assert accuracy(net, tensor(images), labels) > 0.85
    export(net, tmp_path / "m.onnx", side=32)
    size = (tmp_path / "m.onnx").stat().st_size
    store_weights_as_int8(tmp_path / "m.onnx")
    assert (tmp_path / "m.onnx").stat().st_size < size / 3
    expected = probabilities(net.requires_grad_(False), images)
    np.testing.assert_allclose(load_model(tmp_path / "m.onnx").predict(images), expected, atol=0.01)


def test_alexnet_has_torchvisions_weight_names_and_sizes():
    with torch.device("meta"):
        net = AlexNet()
        assert net(torch.empty(1, 3, 224, 224)).shape == (1, 1000)
    layers = [f"features.{n}" for n in (0, 3, 6, 8, 10)] + [f"classifier.{n}" for n in (1, 4, 6)]
    assert list(net.state_dict()) == [f"{layer}.{part}" for layer in layers for part in ("weight", "bias")]
    assert sum(part.numel() for part in net.parameters()) == 61_100_840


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
    export(network(classes=1000), tmp_path / "by_hand.onnx", side=224)
    monkeypatch.setenv("ONEPIXEL_ALEXNET", str(tmp_path / "by_hand.onnx"))
    assert load_model("alexnet").files() == [tmp_path / "by_hand.onnx"]
