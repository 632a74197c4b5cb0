import copy
import gc

import numpy as np
import pytest
from scipy import ndimage

from onepixel_fast import attack, load_model
from onepixel_fast.classifiers.encoding import Preprocessing
from onepixel_fast.classifiers.onnx_classifier import OnnxClassifier
from onepixel_fast.core.errors import InputError
from onepixel_fast.data.images.resize import Resize
from onepixel_fast.model.loader import reload_model
from tests.model.test_contract import assert_is_cured, scaled_by_its_range
from tests.support.exports import assert_edits_agree, pictures
from tests.support.torch_exports import Apply, network, nn, probabilities, tensor, torch

# isort: split
from models_onnx.export import load_in_torch
from onepixel_fast.classifiers import torch_module

NET, IMAGES = network(), pictures()


def assert_answers_as(model, module, images=IMAGES):
    expected = [probabilities(module, image[None])[0] for image in images]
    np.testing.assert_allclose(model.predict(images), expected, atol=1e-4)
    assert_edits_agree(model, images[0])


def test_a_module_in_training_is_exported_for_evaluation_and_left_alone(capfd):
    module = nn.Sequential(nn.BatchNorm2d(3), nn.Dropout(0.5), network()).train()
    module[2].eval()
    before, random_state = copy.deepcopy(module), torch.get_rng_state()
    model = load_model(module)
    description = model.describe()
    assert_answers_as(model, copy.deepcopy(module).eval().requires_grad_(False))
    assert isinstance(model.classifier, OnnxClassifier)
    assert [part.training for part in module.modules()] == [part.training for part in before.modules()]
    assert module[0].weight.requires_grad
    torch.testing.assert_close(module.state_dict(), before.state_dict(), rtol=0, atol=0)
    assert torch.equal(torch.get_rng_state(), random_state)
    assert model.describe() == description == load_model(module).describe()
    assert capfd.readouterr() == ("", "")


def test_a_module_gets_the_cone():
    model = load_model(load_in_torch("nin"), image_shape=(32, 32, 3))
    assert model.plan(model.image_shape, 1).kind == "cone"


@pytest.mark.filterwarnings("ignore:`torch.jit")
def test_a_torchscript_module():
    """torch 2.16 has no public way to make one, and earlier versions do."""
    model = load_model(torch.jit._trace.trace(NET, torch.zeros(1, 3, 9, 7)))
    assert_answers_as(model, NET)
    assert model.files()


def test_the_export_reloads_and_is_removed_with_the_model():
    model = load_model(NET, image_shape=(9, 7, 3), mean=0.1)
    [path] = model.files()
    np.testing.assert_array_equal(reload_model(model.describe(), path).predict(IMAGES), model.predict(IMAGES))
    with pytest.raises(InputError, match="not on disk"):
        reload_model(model.describe())
    del model
    gc.collect()
    assert not path.parent.exists()


def test_a_branch_on_pixels_that_no_probe_takes_is_not_frozen():
    module = Apply(NET, lambda net, x: -net(x) if x[0, 0, 0, 0] == 77 / 255 else net(x))
    images = pictures(1)
    images[0, 0, 0, 0] = 77
    model = load_model(module)
    np.testing.assert_allclose(model.predict(images), probabilities(module, images), atol=1e-4)


def test_a_module_that_cannot_be_exported_runs_in_torch(caplog):
    module = Apply(NET, lambda net, x: net(torch.from_numpy(ndimage.median_filter(x.cpu(), 3, axes=(2, 3))).to(x)))
    model = load_model(module)
    assert_answers_as(model, module)
    assert model.files() == []
    assert "runs in torch" in caplog.text


def test_an_unfaithful_export_is_not_used(monkeypatch):
    write = torch_module._write_onnx
    monkeypatch.setattr(torch_module, "_write_onnx", lambda _, x, path, __: write(network(seed=1), x, path, False))
    model = load_model(NET)
    assert_answers_as(model, NET)
    assert model.classifier.export_problem == "its export gives other scores"


def test_several_outputs_are_asked_about():
    module = Apply(NET, lambda net, x: {"logits": net(x), "features": x.mean((2, 3)), "loss": None})
    with pytest.raises(InputError, match=r"'logits', 'features'.*output="):
        load_model(module).predict(IMAGES)
    assert_answers_as(load_model(module, output="logits"), NET)


def test_float64_and_channels_last():
    module = Apply(network().double(), lambda net, x: net(x.permute(0, 3, 1, 2)))
    assert_answers_as(load_model(module, layout="nhwc"), NET)


def test_images_that_the_module_cannot_take():
    with pytest.raises(InputError, match=r"fails on an input of shape \(1, 1, 9, 7\)"):
        load_model(NET).predict(pictures(shape=(9, 7, 1)))


def test_other_weights_have_another_hash():
    assert load_model(NET).describe()["sha256"] != load_model(network(seed=1)).describe()["sha256"]


def test_a_module_whose_train_returns_nothing():
    class Frozen(nn.Sequential):
        def train(self, mode=True):
            super().train(mode)

    assert_answers_as(load_model(Frozen(*NET)), NET)


def test_a_module_from_torch_export_with_its_batch_fixed():
    program = torch.export.export(NET, (torch.zeros(4, 3, 9, 7),))
    model = load_model(program)
    assert_answers_as(model, NET)
    assert model.files()


def test_torch_s_newer_precision_flags():
    conv, matmul = torch.backends.cudnn.conv, torch.backends.cuda.matmul
    before = conv.fp32_precision, matmul.fp32_precision
    with torch_module._without_tf32("cuda"):
        assert (conv.fp32_precision, matmul.fp32_precision) == ("ieee", "ieee")
        assert_answers_as(load_model(NET), NET)
    assert (conv.fp32_precision, matmul.fp32_precision) == before


def test_batch_norm_that_stays_in_training_keeps_its_hash_and_sees_one_image_at_a_time():
    class Stuck(nn.BatchNorm2d):
        def train(self, mode=True):
            return self

    module = nn.Sequential(Stuck(3), NET).requires_grad_(False)
    model, unused = load_model(module), load_model(module).describe()
    attack(model, IMAGES, budget=2)
    assert_answers_as(model, module)
    assert model.describe() == unused


def test_dropout_left_on_is_refused():
    with pytest.raises(InputError, match=r"different scores.*F\.dropout"):
        attack(Apply(NET, lambda net, x: nn.functional.dropout(net(x))), IMAGES, budget=5)


def test_scaling_by_the_batch_s_range_is_cured():
    assert_is_cured(load_model(Apply(NET, scaled_by_its_range), threads=1))


def test_class_numbers_as_floats_are_labels():
    with pytest.raises(InputError, match="returned labels"):
        load_model(Apply(NET, lambda net, x: net(x).argmax(1).float() + 2)).predict(IMAGES)


def test_sigmoids_are_tags():
    module = Apply(NET, lambda net, x: net(x).sigmoid())
    np.testing.assert_allclose(load_model(module).predict(IMAGES), module(tensor(IMAGES)), atol=1e-4)


def test_predict_takes_a_tensor():
    model = load_model(lambda images: NET(tensor(images)))
    np.testing.assert_array_equal(model.predict(torch.from_numpy(IMAGES)), model.predict(IMAGES))


def test_a_timm_module_brings_its_preprocessing():
    settings = {"input_size": (3, 16, 16), "interpolation": "bicubic", "crop_pct": 0.95, "mean": (0.1, 0.2, 0.3)}
    colour, grey = network(), network(channels=1)
    colour.pretrained_cfg = grey.pretrained_cfg = {**settings, "std": (1, 2, 3)}
    model = load_model(colour, std=4)
    assert (model.image_shape, model.resize) == ((16, 16, 3), Resize("crop", "bicubic", 0.95))
    assert model.preprocessing == Preprocessing.of(mean=(0.1, 0.2, 0.3), std=4)
    assert load_model(colour, configs=False).preprocessing == Preprocessing()
    with pytest.raises(InputError, match=r"grey.*mean="):
        load_model(grey)
    assert load_model(grey, mean=0.5, std=0.5).image_shape == (16, 16, 1)
