"""The paper's four networks, by name."""

import os
from pathlib import Path
from typing import Any

from models_onnx import FOLDER
from onepixel_fast.classifiers.runtime import brief
from onepixel_fast.core.errors import InputError

NAMES = ("allconv", "nin", "vgg16", "alexnet")
CIFAR10_CLASSES = ("airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck")

ALEXNET_REPOSITORY, ALEXNET_FILE = "onnxmodelzoo/bvlcalexnet-12", "bvlcalexnet-12.onnx"
ALEXNET_VARIABLE = "ONEPIXEL_ALEXNET"
_CAFFE_MEANS = (104.007, 116.669, 122.679)  # blue, green, red


def named_model(name: str) -> tuple[Path, dict[str, Any]]:
    """The network's file, and its own values for `load_model`'s options."""
    if name != "alexnet":
        return FOLDER / f"{name}.onnx", {"classes": CIFAR10_CLASSES}
    classes = (FOLDER / "imagenet_classes.txt").read_text(encoding="utf-8").splitlines()
    return _alexnet_file(), {"scale": 1, "mean": _CAFFE_MEANS, "bgr": True, "classes": classes}


def _alexnet_file() -> Path:
    if by_hand := os.environ.get(ALEXNET_VARIABLE):
        return Path(by_hand).expanduser().absolute()
    import huggingface_hub

    cached = huggingface_hub.try_to_load_from_cache(ALEXNET_REPOSITORY, ALEXNET_FILE)
    try:
        return Path(
            cached if isinstance(cached, str) else huggingface_hub.hf_hub_download(ALEXNET_REPOSITORY, ALEXNET_FILE)
        )
    except Exception as error:  # the hub, its HTTP client and its storage each have their own errors
        raise InputError(
            f"AlexNet could not be downloaded ({brief(error)}). Fetch {ALEXNET_FILE} from "
            f"https://huggingface.co/{ALEXNET_REPOSITORY} and set {ALEXNET_VARIABLE} to its path."
        ) from error
