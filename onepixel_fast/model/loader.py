"""`load_model`: from a name, a file, a torch module or a function to a `Model`."""

import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from onepixel_fast.classifiers.base import Classifier
from onepixel_fast.classifiers.encoding import PerChannel, Preprocessing
from onepixel_fast.classifiers.function import FunctionClassifier
from onepixel_fast.classifiers.runtime import usable_cpus
from onepixel_fast.core.edits import ImageShape
from onepixel_fast.core.errors import InputError
from onepixel_fast.core.limits import check_count, check_shape
from onepixel_fast.data.images.arrays import to_numpy
from onepixel_fast.data.images.resize import Resize
from onepixel_fast.data.labels.classes import class_names
from onepixel_fast.model import zoo
from onepixel_fast.model.classes import lookup, positions, refuse_other_order, stated_classes
from onepixel_fast.model.configs import Options, module_options, read_configs, resize_from
from onepixel_fast.model.model import Model, Provenance

ModelSource = str | os.PathLike[str] | Callable[..., Any]

_PREPROCESSING = ("scale", "mean", "std", "bgr")
_MAX_THREADS = 1024


def load_model(
    source: ModelSource,
    *,
    device: str = "auto",
    scale: float | None = None,
    mean: PerChannel | None = None,
    std: PerChannel | None = None,
    bgr: bool | None = None,
    image_shape: Sequence[int] | None = None,
    scores: str = "auto",
    output: str | None = None,
    classes: str | os.PathLike[str] | Iterable[str] | int | None = None,
    threads: int | None = None,
    layout: str | None = None,
    resize: str | None = None,
    filter: str | None = None,
    crop_fraction: float | None = None,
    configs: bool = True,
    threshold: float | Sequence[float] | None = None,
    multilabel: bool | None = None,
    batch_size: int | None = None,
) -> Model:
    """Load "allconv", "nin", "vgg16", "alexnet", an ONNX file, a torch module, or a function of uint8 images.

    A graph or module is fed `(pixel * scale - mean) / std`, by default with scale 1/255, mean 0 and std 1. With
    `bgr` the channels are swapped first. An option left as None takes a named model's own value, or the one in the
    model's configuration files, metadata or timm `pretrained_cfg` (unless `configs` is false), or else its default.

    With `threshold`, a two-class model answers class 1 when its probability is above it. With `multilabel`, each
    output is a tag of its own; a graph that ends in several sigmoids is read so unless it is false.

    `batch_size` is the most images in one call. A function may return a dict of its top scores for each image, or
    only a label; it then needs `classes`, as names or a count.
    """
    stated = {"scale": scale, "mean": mean, "std": std, "bgr": bgr, "classes": classes}
    stated |= {"resize": resize, "filter": filter, "crop_fraction": crop_fraction}
    given: Options = {name: value for name, value in stated.items() if value is not None}
    scores = _one_of("scores", scores, ("auto", "logits", "probabilities"))
    layout = None if layout is None else _one_of("layout", layout, ("nchw", "nhwc"))
    device = str(device).lower()
    shared: Options = {
        "threads": usable_cpus() if threads is None else check_count("threads", threads, 1, _MAX_THREADS),
        "image_shape": None if image_shape is None else _image_shape(image_shape),
        "score_kind": None if scores == "auto" else scores,
        "multilabel": multilabel,
        "most_images": None if batch_size is None else check_count("batch_size", batch_size, 1),
    }
    if multilabel not in (None, True, False):
        raise InputError(f"multilabel is {multilabel!r}; give True or False.")
    deciding: Options = {"threshold": None if threshold is None else _thresholds(threshold), "multilabel": multilabel}
    names = None if classes is None else stated_classes(classes)
    answering: Options = {"classes": names and lookup(names), "thresholds": deciding["threshold"]}
    feeding: Options = {"device": device, "layout": layout, "output": output}
    preprocessing = _pick(given, _PREPROCESSING)

    torch = sys.modules.get("torch")  # importing it would take seconds, and a module's owner already has
    if torch and isinstance(source, torch.export.ExportedProgram):
        source = source.module()
    usual: Options = {}
    classifier: Classifier
    if isinstance(source, str | os.PathLike):
        from onepixel_fast.classifiers.onnx_classifier import OnnxClassifier

        name, kind = os.fspath(source).lower(), "named"
        if name in zoo.NAMES:
            path, usual = zoo.named_model(name)
        else:
            path = _model_file(Path(source).expanduser().absolute())
            name, kind, usual = path.name, "file", read_configs(path, given) if configs else {}
        shared["multilabel"] = usual.get("multilabel") if multilabel is None else multilabel
        classifier = OnnxClassifier(
            path,
            preprocessing=preprocessing,
            usual_preprocessing=_pick(usual, _PREPROCESSING),
            usual_shape=_usual_shape(usual),
            reorder=partial(positions, names or ()),
            has_threshold=threshold is not None,
            **shared,
            **feeding,
        )
        if classifier.class_count:
            scores = "logits" if classifier.score_kind == "logits" else "probabilities"
        provenance = Provenance(path, name, kind, scores, **feeding, **deciding)
    elif torch and isinstance(source, torch.nn.Module):
        from onepixel_fast.classifiers.torch_module import TorchClassifier

        usual = module_options(source, given) if configs else {}
        preprocessing = _pick(usual, _PREPROCESSING) | preprocessing
        shared["image_shape"] = shared["image_shape"] or _usual_shape(usual)
        classifier = TorchClassifier(
            source, preprocessing=Preprocessing.of(**preprocessing), **shared, **feeding, **answering
        )
        provenance = Provenance(classifier.module, type(source).__name__, "module", scores, **feeding, **deciding)
    elif callable(source):
        _check_function_options(Preprocessing.of(**preprocessing), **feeding)
        classifier = FunctionClassifier(source, **shared, **answering)
        provenance = Provenance(
            source, getattr(source, "__name__", type(source).__name__), "function", scores, **feeding, **deciding
        )
    else:
        raise InputError(
            f"A {type(source).__name__} is not a model. Give the path of an .onnx file, a torch.nn.Module, a function "
            f"from images to scores, or one of {', '.join(zoo.NAMES)}."
        )
    if "classes" in usual:
        own = class_names(usual["classes"])
        refuse_other_order(names or (), own)
        names = names or own
    return Model(classifier, provenance, names, resize_from(given, usual))


def reload_model(
    description: Mapping[str, Any],
    source: ModelSource | None = None,
    *,
    device: str = "auto",
    threads: int | None = None,
    **overrides: Any,
) -> Model:
    """A fresh model from `Model.describe()`. `source` stands in for the recorded one, which may have moved."""
    if source is None:
        source = description["name"] if description["kind"] == "named" else description["location"]
    if source is None:
        raise InputError(
            f"The model was a Python {description['kind']}, {description['name']}, and is not on disk. "
            "Export it to ONNX, and give that file (--model)."
        )
    resize = description["resize"]
    options = {
        **_pick(description, ("image_shape", "layout", "scores", "output", "classes", "threshold", "multilabel")),
        **(description["preprocessing"] or {}),
        "resize": resize["mode"],
        **_pick(resize, ("filter", "crop_fraction")),
    }
    if description["kind"] == "module" and not callable(source):  # its export has one output, already chosen
        options |= {"output": None, "layout": options["layout"] or "nchw"}
    model = load_model(source, device=device, threads=threads, configs=False, **(options | overrides))
    model.resize = replace(model.resize, rounding=Resize.from_description(resize).rounding)
    return model


def _model_file(path: Path) -> Path:
    if path.is_file():
        return path
    if not path.is_dir():
        raise InputError(f"There is no model at {path}. Give an .onnx file, or one of {', '.join(zoo.NAMES)}.")
    found = sorted([*path.glob("*.onnx"), *path.glob("onnx/*.onnx")])
    if len(found) != 1:
        raise InputError(f"The folder {path} holds {len(found)} .onnx files. Give the path of the model's file.")
    return found[0]


def _thresholds(given: float | Sequence[float]) -> tuple[float, ...]:
    values = to_numpy(given, "threshold").ravel()
    if values.dtype.kind != "f" or not values.size or not ((values > 0) & (values < 1)).all():
        raise InputError(f"threshold is {given!r}; give a probability above 0 and below 1, or one for each tag.")
    return tuple(values.tolist())


def _usual_shape(usual: Options) -> ImageShape | None:
    return _image_shape((*usual["size"], usual.get("channels", 3))) if "size" in usual else None


def _image_shape(sizes: Sequence[int]) -> ImageShape:
    if isinstance(sizes, str) or not isinstance(sizes, Iterable) or len(sizes) != 3:
        raise InputError(f"image_shape is {sizes!r}; give height, width and channels, such as 224,224,3.")
    return check_shape(ImageShape(*(check_count("A size in image_shape", size, 1) for size in sizes)))


def _check_function_options(preprocessing: Preprocessing, device: str, layout: str | None, output: str | None) -> None:
    if preprocessing != Preprocessing() or layout == "nchw" or output is not None:
        raise InputError(
            "A function is given the uint8 pixels, (n, H, W, C), and returns the scores. Leave out scale, mean, std, "
            "bgr, layout and output, and do that work inside it."
        )
    if device not in ("auto", "cpu"):
        raise InputError(f"device is {device!r}, but a function runs wherever its own code puts it. Leave out device.")


def _one_of(name: str, value: str, allowed: tuple[str, ...]) -> str:
    if str(value).lower() not in allowed:
        raise InputError(f"{name} is {value!r}; give one of {', '.join(allowed)}.")
    return value.lower()


def _pick(options: Mapping[str, Any], names: Iterable[str]) -> Options:
    return {name: options[name] for name in names if name in options}
