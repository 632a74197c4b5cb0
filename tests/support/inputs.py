"""Small images, files of them, and a model whose answers are plain to see."""

import numpy as np
import onnx
import PIL.Image
from onnx import TensorProto, helper, numpy_helper

from onepixel_fast.core.edits import ImageShape
from onepixel_fast.data.cases import open_cases
from onepixel_fast.data.images.resize import Resize

SHAPE = ImageShape(5, 9, 3)
COLOURS = ("red", "green", "blue")  # not in sorted order


def noise(count, shape=SHAPE, seed=0):
    return np.random.default_rng(seed).integers(0, 256, (count, *shape), dtype=np.uint8)


def save_picture(path, image):
    path.parent.mkdir(parents=True, exist_ok=True)
    PIL.Image.fromarray(image[..., 0] if image.shape[-1] == 1 else image).save(path, "PNG")
    return path


def save_folder(folder, names, shape=SHAPE):
    images = noise(len(names), shape)
    for name, image in zip(names, images, strict=True):
        save_picture(folder / name, image)
    return images


def read_cases(images, labels=None, *, shape=SHAPE, resize=None, classes=None, count=3, **options):
    cases = open_cases(
        images, labels, shape=shape, resize=resize or Resize(), classes=classes, class_count=lambda _: count, **options
    )
    cases.check_classes(count)
    return cases


def labels_of(*arguments, **options):
    return [case.label for case in read_cases(*arguments, **options)]


def saved(folder, content, name="labels.csv"):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / name


def tinted(labels, lead=2):
    """Grey images whose label's channel is `lead` levels ahead. One pixel outweighs a lead of 2, but not of 40."""
    images = np.full((len(labels), *SHAPE), 100, np.uint8)
    images[np.arange(len(labels)), :, :, labels] += np.asarray(lead, np.uint8).reshape(-1, 1, 1)
    return images


def brightest_channel(images):
    return images.sum(axis=(1, 2), dtype=np.float64) / 64


def save_brightest_channel(path, shape=SHAPE, order=(0, 1, 2)):
    """The graph of `brightest_channel`, for input from 0 to 1. `order` is the channel that each class reads."""
    return save_linear(path, np.broadcast_to(np.eye(3)[:, list(order)] * 4, (*shape, 3)))


def save_linear(path, weights, bias=0.0, channels_first=True):
    """`weights` is `(H, W, C, classes)`."""
    *sizes, classes = (weights := weights.transpose(2, 0, 1, 3) if channels_first else weights).shape
    constants = {"weights": weights.reshape(-1, classes), "bias": np.broadcast_to(bias, classes)}
    graph = helper.make_graph(
        [helper.make_node("Flatten", ["image"], ["flat"]), helper.make_node("Gemm", ["flat", *constants], ["scores"])],
        "linear",
        [helper.make_tensor_value_info("image", TensorProto.FLOAT, ["n", *sizes])],
        [helper.make_tensor_value_info("scores", TensorProto.FLOAT, ["n", classes])],
        [numpy_helper.from_array(values.astype(np.float32), name) for name, values in constants.items()],
    )
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path)
    return path
