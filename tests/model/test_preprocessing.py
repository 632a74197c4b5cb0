"""Our preprocessing against what the libraries themselves were recorded to give."""

import json

import numpy as np
import pytest

from onepixel_fast.core.edits import ImageShape
from onepixel_fast.data.images.resize import resized
from onepixel_fast.model.configs import read_configs, resize_from, timm_options
from tests.model.record_preprocessing import FLAT_COLOUR, PROCESSORS, RECORD, TIMM, TORCHVISION, digest, pictures

RECORDED = json.loads(RECORD.read_text())
PICTURES = pictures()


def pixels(size, resize):
    return digest(resized(picture, ImageShape(*size, 3), resize) for picture in PICTURES)


@pytest.mark.parametrize(("settings", "expected"), list(zip(TIMM, RECORDED["timm"], strict=True)))
def test_timm(settings, expected):
    options = timm_options({**settings, "mean": 0, "std": 1}, {})
    assert pixels(options["size"], resize_from({}, options)) == expected


@pytest.mark.parametrize(("settings", "expected"), list(zip(TORCHVISION, RECORDED["torchvision"], strict=True)))
def test_torchvision(settings, expected):
    scaled, size, name = settings
    assert pixels((size, size), resize_from({"crop_fraction": size / scaled, "filter": name}, {})) == expected


@pytest.mark.parametrize(("processor", "expected"), list(zip(PROCESSORS, RECORDED["transformers"], strict=True)))
def test_transformers(tmp_path, processor, expected):
    name, settings = processor
    content = {"image_processor_type": f"{name}ImageProcessor", **settings}
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(content))
    options = read_configs(tmp_path / "model.onnx", {})
    assert pixels(options["size"], resize_from({}, options)) == expected["pixels"]
    colour = np.array(FLAT_COLOUR)[:: -1 if options["bgr"] else 1]
    fed = (colour * options["scale"] - options["mean"]) / options["std"]
    assert fed == pytest.approx(expected["flat colour"], abs=1e-4)
