import os
import re
import subprocess
import sys
from ctypes.util import find_library
from importlib import metadata
from importlib.util import find_spec
from unittest import mock

import numpy as np
import pytest

import onepixel_fast as opf
from onepixel_fast.classifiers import cuda
from tests.cuda import stand_in
from tests.evaluate.test_screen import NARROWED, small_resnet
from tests.support.graphs import Net


def small(path, **options):
    net = Net(0, **options)
    return net.save(net.average_head(net.conv(net.image, 4)), path)


def assert_refused(card, path, words):
    """With auto, one line and the CPU's answers. With cuda, an error that says the same."""
    model = opf.load_model(path)
    images = np.full((1, *model.image_shape), 9, np.uint8)
    assert model.device == "cpu"
    np.testing.assert_allclose(model.predict(images), opf.load_model(path, device="cpu").predict(images), atol=1e-6)
    (line,) = card.lines
    assert re.fullmatch(f"Running on the CPU.*{words}.*", line), line
    with pytest.raises(opf.InputError, match=f"The device is cuda.*{words}"):
        opf.load_model(path, device="cuda")


def test_a_card_that_works_is_used_in_silence_and_in_full_precision(card, tmp_path):
    before = card.launches, card.plans, card.full_products, card.tf32_products
    assert cuda.choose_device("auto") == "cuda"
    after = card.launches, card.plans, card.full_products, card.tf32_products
    assert np.greater(after, before).tolist() == [True, True, True, False]
    assert (opf.load_model(small(tmp_path / "net.onnx")).device, card.lines) == ("cuda", [])
    assert card.tf32_products == before[-1]


def test_with_no_card_auto_is_silent(card):
    card.cards = 0
    assert (cuda.choose_device("auto"), card.lines) == ("cpu", [])


def test_a_card_that_gets_the_trial_wrong(card, tmp_path):
    card.be_honest()
    assert_refused(card, small(tmp_path / "net.onnx"), "other scores than the CPU")


def test_a_card_that_gets_only_the_model_wrong(card, tmp_path):
    card.be_honest()
    with mock.patch.object(cuda, "_trial_problem", return_value=None):
        assert_refused(card, small(tmp_path / "net.onnx"), "other scores than the CPU")


def test_a_model_of_open_size_is_compared_when_it_meets_its_images(card, tmp_path):
    net = Net(0)
    net.dims[1:] = "height", "width"
    model = opf.load_model(net.save(net.average_head(net.conv(net.image, 4)), tmp_path / "net.onnx"))
    card.be_honest()
    assert np.ptp(model.predict(np.zeros((1, 8, 9, 3), np.uint8))) > 0
    assert (model.device, len(card.lines)) == ("cpu", 1)


def test_an_unsupported_card(card, tmp_path):
    card.unsupported = 1
    assert_refused(card, small(tmp_path / "net.onnx"), "no code for this card.*cuda12")


@pytest.mark.parametrize("room", [0, 3 * 2**20], ids=["for the trial", "for the weights"])
def test_a_card_that_is_too_full(card, room):
    card.limit = card.held + room
    assert_refused(card, "allconv", "too full.*CUDA_VISIBLE_DEVICES")


def test_a_graph_whose_work_cuda_cannot_run(card, tmp_path):
    NARROWED["QOperator"](small_resnet(tmp_path / "float.onnx"), tmp_path / "net.onnx")
    assert_refused(card, tmp_path / "net.onnx", "cannot run .*QLinearConv")


def test_wheels_that_have_overwritten_each_other(card, tmp_path):
    with (
        mock.patch.object(cuda.ort, "get_available_providers", return_value=["CPUExecutionProvider"]),
        mock.patch.object(metadata, "version", return_value="1.32.0"),
    ):
        assert_refused(card, small(tmp_path / "net.onnx"), "overwritten each other.*pip uninstall")


@pytest.mark.parametrize("missing", ["libcublasLt.so.13", stand_in.CUDNN])
def test_a_missing_library_is_named_on_one_line(libraries, missing):
    if find_spec("nvidia") or find_library(missing[3:].partition(".")[0]) or os.environ.get("LD_LIBRARY_PATH"):
        pytest.skip("this machine may have the real library")
    script = f"""
from tests.cuda import stand_in
stand_in.load({str(libraries)!r}, without=[{missing!r}])
from onepixel_fast.classifiers.cuda import choose_device
print(choose_device("auto"))
"""
    ran = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, cwd=stand_in.SOURCE.parents[2])
    assert ran.stdout == "cpu\n", ran.stderr
    assert re.fullmatch(r"Running on the CPU.*libcu\S+ is missing.*`cuda` extra.*\n", ran.stderr), ran.stderr


def test_workers_are_counted_by_the_driver_and_share_all_the_threads(card, tmp_path):
    card.cards = 2
    model = opf.load_model(small(tmp_path / "net.onnx"), threads=16)
    with (
        mock.patch.dict(os.environ, PATH="", CUDA_VISIBLE_DEVICES=""),
        mock.patch("onepixel_fast.engine.cluster.client.local_cluster", side_effect=InterruptedError) as start,
        pytest.raises(InterruptedError),
    ):
        opf.attack(model, np.zeros((1, *model.image_shape), np.uint8), workers=8)
    start.assert_called_once_with([{"CUDA_VISIBLE_DEVICES": gpu} for gpu in "01"], 8)
