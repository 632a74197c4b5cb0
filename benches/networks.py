"""The networks that the benches time: the bundled ones, some with seeded weights, and the files in ONEPIXEL_MODELS."""

import functools
import os
import tempfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from onnxruntime.quantization import QuantType, quantize_static

from benches.support import DEVICE, QUICK, THREADS, cifar10
from models_onnx import FOLDER
from onepixel_fast.core.edits import Image
from onepixel_fast.model import Model
from onepixel_fast.model.loader import load_model
from tests.support import zoo_graphs
from tests.support.graphs import Net, narrow_resnet

BUNDLED = ("allconv", "nin", "vgg16")
_SCRATCH = tempfile.TemporaryDirectory(prefix="onepixel-bench-")


def _tiny_mnist(path: Path) -> Path:
    net = Net(0, (28, 28, 1))
    x = net.image
    for channels, pool in (8, 2), (16, 3):
        x = net.pool("MaxPool", net.same("Relu", net.conv(x, channels, (5, 5))), [pool] * 2, strides=[pool] * 2)
    return net.save(net.flat_head(x, 10), path)


def _flat_head(path: Path) -> Path:
    """The network of many tutorials: three convolutions, then a large fully connected layer."""
    net = Net(0, (150, 150, 3), nhwc=True)
    x = net.image
    for channels in 32, 64, 128:
        x = net.pool("MaxPool", net.same("Relu", net.conv(x, channels)), [2, 2], strides=[2, 2])
    return net.save(net.linear(net.op("Relu", net.flat_head(x, 512)), 512, 10), path)


def _int8_resnet18(path: Path) -> Path:
    """The given ResNet-18, quantised with unsigned activations, which ONNX Runtime runs fastest on x86."""
    model = load_model(_GIVEN["resnet18"], device="cpu")
    batch = model.classifier.encoding(model.image_shape)(images_for(model, 8))

    calibration = SimpleNamespace(get_next=functools.partial(next, iter([{"image": batch}]), None))
    quantize_static(_GIVEN["resnet18"], path, calibration, per_channel=True, activation_type=QuantType.QUInt8)
    return path


_MADE = {
    "resnet32": narrow_resnet,
    "flat-head": _flat_head,
    "tiny-mnist": _tiny_mnist,
    **{f"zoo-{name}": functools.partial(zoo_graphs.seeded_zoo_graph, name, narrow=False) for name in zoo_graphs.NAMES},
}
_GIVEN = {path.stem: path for path in sorted(Path(os.environ.get("ONEPIXEL_MODELS", _SCRATCH.name)).glob("*.onnx"))}
if "resnet18" in _GIVEN:
    _MADE["resnet18-int8"] = _int8_resnet18
_QUICK = (*BUNDLED, "resnet18", "resnet32", "tiny-mnist")
ALL = tuple(name for name in (*BUNDLED, *_GIVEN, *_MADE) if name in _QUICK or not QUICK)
MAIN = tuple(name for name in ALL if not name.startswith("zoo-"))


@functools.cache
def file_of(name: str) -> Path:
    if name in _MADE:
        return _MADE[name](Path(_SCRATCH.name) / f"{name}.onnx")
    return _GIVEN.get(name, FOLDER / f"{name}.onnx")


@functools.lru_cache(maxsize=1)  # some hold gigabytes
def network(name: str, threads: int = THREADS) -> Model:
    return load_model(file_of(name), device=DEVICE, threads=threads)


def images_for(model: Model, count: int) -> Image:
    """CIFAR-10 images, repeated and resampled to fit. Speed depends on their size alone."""
    assert model.image_shape is not None
    height, width, channels = model.image_shape
    images = np.resize(cifar10()[0], (count, 32, 32, 3))[..., :channels]
    return np.ascontiguousarray(images[:, np.arange(height) * 32 // height][:, :, np.arange(width) * 32 // width])
