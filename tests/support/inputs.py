"""Small images, files of them, and a model whose answers are plain to see."""

import numpy as np
import onnx
import PIL.Image
from onnx import TensorProto, helper, numpy_helper

from onepixel_fast.core.edits import ImageShape
from onepixel_fast.core.resize import Resize
from onepixel_fast.data.cases import open_cases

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


def tinted(labels, lead=2):
    """Grey images whose label's channel is `lead` levels ahead. One pixel outweighs a lead of 2, but not of 40."""
    images = np.full((len(labels), *SHAPE), 100, np.uint8)
    images[np.arange(len(labels)), :, :, labels] += np.asarray(lead, np.uint8).reshape(-1, 1, 1)
    return images


def brightest_channel(images):
    return images.sum(axis=(1, 2), dtype=np.float64) / 64


def save_brightest_channel(path, shape=SHAPE, order=(0, 1, 2)):
    """The graph of `brightest_channel`, for input from 0 to 1. `order` is the channel that each class reads."""
    weights = (np.eye(3, dtype=np.float32)[:, list(order)] * 4).repeat(shape.height * shape.width, axis=0)
    graph = helper.make_graph(
        [helper.make_node("Flatten", ["image"], ["flat"]), helper.make_node("MatMul", ["flat", "weights"], ["scores"])],
        "brightest_channel",
        [helper.make_tensor_value_info("image", TensorProto.FLOAT, ["n", 3, shape.height, shape.width])],
        [helper.make_tensor_value_info("scores", TensorProto.FLOAT, ["n", 3])],
        [numpy_helper.from_array(weights, "weights")],
    )
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path)
    return path
