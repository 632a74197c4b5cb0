import pytest

import onepixel_fast as opf
from tests.support.inputs import COLOURS, save_brightest_channel


@pytest.fixture(scope="session")
def model_file(tmp_path_factory):
    return save_brightest_channel(tmp_path_factory.mktemp("model") / "colours.onnx")


@pytest.fixture(scope="session")
def model(model_file):
    return opf.load_model(model_file, classes=COLOURS, device="cpu", threads=1)
