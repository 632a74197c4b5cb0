"""The torch code that defines, trains and exports the bundled networks."""

import numpy as np
import pytest

from onepixel_fast import load_model
from tests.support.exports import pictures
from tests.support.torch_exports import probabilities, tensor, torch

# isort: split
from models_onnx import FOLDER
from models_onnx.export import export, load_in_torch, store_weights_as_int8
from models_onnx.networks import CIFAR10_NETWORKS, AlexNet, Normalized
from models_onnx.train import accuracy, train


@pytest.mark.parametrize("name", CIFAR10_NETWORKS)
def test_bundled_networks_match_their_torch_definitions(name):
    with np.load(FOLDER / "demo_images.npz") as demo:
        images = demo["images"][:3]
    in_torch = load_in_torch(name).requires_grad_(False)
    np.testing.assert_allclose(probabilities(in_torch, images), load_model(name).predict(images), atol=1e-4)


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
