"""Hugging Face's and timm's files beside an export."""

import json

import onnx
import pytest

from onepixel_fast import load_model
from onepixel_fast.classifiers.encoding import Preprocessing
from onepixel_fast.core.errors import InputError
from onepixel_fast.data.images.resize import Resize
from onepixel_fast.model.configs import metadata_options, read_configs
from onepixel_fast.model.loader import reload_model
from tests.support.exports import Network

HALVES = {"do_normalize": True, "image_mean": [0.5] * 3, "image_std": [0.5] * 3}
LABELS = {"id2label": {"2": "c", "0": "a", "3": "d", "1": "b"}}


@pytest.fixture(scope="module")
def graph(tmp_path_factory):
    return Network().save(tmp_path_factory.mktemp("graph") / "m.onnx", image="float[n,c,h,w]").read_bytes()


@pytest.fixture
def load(graph, tmp_path):
    def with_files(processor, config=LABELS, at="model.onnx", **options):
        (tmp_path / at).parent.mkdir(exist_ok=True)
        (tmp_path / at).write_bytes(graph)
        for name, content in (("preprocessor_config.json", processor), ("config.json", config)):
            (tmp_path / name).write_text(content if isinstance(content, str) else json.dumps(content))
        return load_model(tmp_path / at, **options)

    return with_files


@pytest.mark.parametrize("at", ["model.onnx", "onnx/model.onnx"])
def test_size_normalisation_and_names_are_used(load, at, tmp_path):
    model = load({**HALVES, "size": {"height": 12, "width": 8}, "resample": 3}, at=at)
    assert (model.image_shape, model.classes) == ((12, 8, 3), ("a", "b", "c", "d"))
    assert model.preprocessing == Preprocessing.of(mean=0.5, std=0.5)
    assert (model.resize, model.resize.stated) == (Resize("stretch", "bicubic"), True)
    assert load_model(tmp_path).describe() == model.describe()


def test_arguments_beat_the_files_even_when_they_equal_the_defaults(load):
    processor = {**HALVES, "size": {"shortest_edge": 16}, "do_center_crop": True, "crop_size": 14}
    model = load(processor, mean=0, image_shape=(9, 7, 3), classes=list("wxyz"), resize="stretch")
    assert model.preprocessing == Preprocessing.of(std=0.5)
    assert (model.image_shape, model.classes, model.resize) == ((9, 7, 3), tuple("wxyz"), Resize())
    bare = load(processor, configs=False)
    assert (bare.preprocessing, bare.classes, bare.resize.stated) == (Preprocessing(), None, False)


@pytest.mark.parametrize(
    ("kind", "processor", "side", "mode", "fraction"),
    [
        ("ViTFeatureExtractor", {"size": 224}, 224, "stretch", 1),
        ("DeiTFeatureExtractor", {"size": 256, "do_center_crop": True, "crop_size": 224}, 224, "stretch", 0.875),
        ("CLIPFeatureExtractor", {"size": 224, "do_center_crop": True, "crop_size": 224}, 224, "crop", 1),
        ("ConvNextFeatureExtractor", {"size": 224, "crop_pct": 0.875}, 224, "crop", 0.875),
        ("ConvNextImageProcessor", {"size": {"shortest_edge": 384}, "crop_pct": 0.875}, 384, "stretch", 1),
        ("PoolFormerFeatureExtractor", {"size": 224, "crop_pct": 0.9}, 224, "crop", 0.9),
        ("LevitFeatureExtractor", {"size": 224, "do_center_crop": True}, 224, "crop", 0.875),
    ],
)
def test_geometry(load, kind, processor, side, mode, fraction):
    model = load({"image_processor_type": kind, "resample": 2, **processor})
    assert model.image_shape == (side, side, 3)
    assert model.resize.describe().items() >= {"mode": mode, "filter": "bilinear", "crop_fraction": fraction}.items()


@pytest.mark.parametrize(
    ("processor", "expected"),
    [
        ({**HALVES, "do_normalize": False, "do_rescale": False}, {"scale": 1}),
        ({"image_processor_type": "MobileViTImageProcessor", "crop_size": 8, **HALVES}, {"bgr": True}),
        ({"image_processor_type": "MobileViTFeatureExtractor", "crop_size": 8, "do_flip_channels": False}, {}),
        ({"do_flip_channel_order": True}, {"bgr": True}),
        ({**HALVES, "rescale_factor": 2 / 255, "rescale_offset": True}, {"scale": 2 / 255, "mean": 1.5, "std": 0.5}),
        ({**HALVES, "include_top": True}, {"mean": 0.5, "std": 0.25}),
    ],
)
def test_normalisation(load, processor, expected):
    assert load({"size": 8, **processor}).preprocessing == Preprocessing.of(**expected)


def test_timm(load):
    settings = {"input_size": [3, 16, 16], "interpolation": "bicubic", "crop_pct": 0.95, "mean": [0.1, 0.2, 0.3]}
    model = load({}, {"pretrained_cfg": {**settings, "std": [1, 2, 3]}})
    assert (model.image_shape, model.resize) == ((16, 16, 3), Resize("crop", "bicubic", 0.95))
    assert model.preprocessing == Preprocessing.of(mean=(0.1, 0.2, 0.3), std=(1, 2, 3))


@pytest.mark.parametrize(
    ("processor", "config", "cause", "cure"),
    [
        ({"size": 8, "do_pad": True}, {}, "do_pad", {"resize": "crop"}),
        ({"size": {"longest_edge": 8}}, {}, "longest_edge", {"resize": "stretch"}),
        ({"size": 8, "do_normalize": True}, {}, "image_mean", {"mean": 0, "std": 1}),
        ({}, {"id2label": {"1": "a", "2": "b"}}, "config.json", {"classes": list("abcd")}),
    ],
)
def test_what_is_not_understood_is_asked_for(load, processor, config, cause, cure):
    with pytest.raises(InputError, match=f"{cause}.*--{next(iter(cure))}"):
        load(processor, config)
    assert load(processor, config, image_shape=(8, 8, 3), **cure).image_shape == (8, 8, 3)


def test_damaged_json_is_named(load):
    with pytest.raises(InputError, match=r"preprocessor_config\.json.*not valid JSON"):
        load('{"size": 8')


def test_a_file_that_names_no_processor_takes_its_model_s_defaults(load):
    model = load({"size": 16}, {"model_type": "resnet"})
    assert (model.resize.crop_fraction, model.resize.filter) == (0.875, "bicubic")


def test_the_problem_type_says_multi_label(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps({"problem_type": "multi_label_classification"}))
    assert read_configs(tmp_path / "model.onnx", {}) == {"multilabel": True}


def custom_vision(**settings):
    settings = {"TargetHeight": "224", "TargetWidth": "224", "CropHeight": "0", "CropWidth": "0", **settings}
    return {f"CustomVision.Preprocess.{key}": value for key, value in settings.items()}


@pytest.mark.parametrize(
    ("metadata", "expected"),
    [
        ({"producer": "me", "labels": "see the manual", "task": "detect", "imgsz": "[8, 8]"}, {}),
        (
            {"Image.BitmapPixelFormat": "Bgr8", "Image.NominalPixelRange": "NominalRange_0_255"},
            {"bgr": True, "scale": 1},
        ),
        ({"image.nominalpixelrange": "Normalized_1_1"}, {"scale": 1 / 255, "mean": 0.5, "std": 0.5}),
        ({"CustomVision.Postprocess.Method": "ClassificationMultiLabel"}, {"multilabel": True}),
        (
            custom_vision(ResizeMethod="Stretch", CropMethod="NoCrop", NormalizeMean="[0.0, 0.0, 0.0]"),
            {"size": (224, 224), "resize": "stretch", "crop_fraction": 1},
        ),
        (
            custom_vision(ResizeMethod="ByShorterSide", CropMethod="Center", CropHeight="196", CropWidth="196"),
            {"size": (196, 196), "resize": "crop", "crop_fraction": 0.875},
        ),
        (
            {"task": "classify", "imgsz": "[8, 8]", "names": "{1: \"hen's egg\", 0: 'a, b'}"},
            {"size": (8, 8), "channels": 3, "resize": "crop", "filter": "bilinear", "classes": ("a, b", "hen's egg")},
        ),
    ],
)
def test_metadata(metadata, expected):
    assert metadata_options(metadata, {}) == expected


@pytest.mark.parametrize(
    ("metadata", "cure"),
    [
        ({"Image.NominalPixelRange": "NominalRange_16_235"}, {"scale": 1}),
        (custom_vision(ResizeMethod="ByLongerSide"), {"resize": "crop"}),
        (custom_vision(NormalizeMean="[0.5, 0.5, 0.5]"), {"mean": 0, "std": 1}),
    ],
)
def test_metadata_that_is_not_understood_is_asked_for(metadata, cure):
    with pytest.raises(InputError, match=f"metadata.*--{next(iter(cure))}"):
        metadata_options(metadata, {})
    assert metadata_options(metadata, cure) == {}


def test_custom_vision_s_files_beside_the_model(load, tmp_path):
    (tmp_path / "metadata_properties.json").write_text(json.dumps({"Image.BitmapPixelFormat": "Bgr8"}))
    (tmp_path / "labels.txt").write_text("w\nx\nzed\nwhy")
    model = load({}, {})
    assert (model.preprocessing, model.classes) == (Preprocessing.of(scale=1, bgr=True), ("w", "x", "zed", "why"))


def test_a_file_s_metadata_is_used(graph, tmp_path):
    model = onnx.load_from_string(graph)
    metadata = {"task": "classify", "imgsz": "[8, 8]", "names": str(dict(enumerate("wxyz")))}
    onnx.helper.set_model_props(model, metadata | {"Image.BitmapPixelFormat": "Bgr8"})
    onnx.save(model, tmp_path / "m.onnx")
    loaded = load_model(tmp_path / "m.onnx", image_shape=(8, 8, 3))
    assert (loaded.classes, loaded.resize, loaded.preprocessing.bgr) == (tuple("wxyz"), Resize("crop"), True)
    assert load_model(tmp_path / "m.onnx", configs=False).classes is None


def test_a_reloaded_model_resizes_as_recorded(load):
    description = load({"image_processor_type": "ConvNextImageProcessor", "size": 16}).describe()
    assert description["resize"]["rounding"] == "transformers"
    for resize in (description["resize"], {"mode": "crop", "filter": "box", "crop_fraction": 0.95}):
        assert reload_model(description | {"resize": resize}).describe()["resize"] == resize
