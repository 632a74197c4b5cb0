"""The preprocessing and class names that come with a model: in files beside it, in its metadata, or on a module."""

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from onepixel_fast.core.errors import InputError
from onepixel_fast.data.images.resize import FILTERS, Resize
from onepixel_fast.data.labels.classes import printed_names, read_classes
from onepixel_fast.model import processors
from onepixel_fast.model.processors import USUAL_CROP, Options

Part = Callable[[Options], Options]

_PIXEL_RANGES: dict[str, Options] = {
    "nominalrange_0_255": {"scale": 1.0},
    "normalized_0_1": {"scale": 1 / 255},
    "normalized_1_1": {"scale": 1 / 255, "mean": 0.5, "std": 0.5},
}
_CUSTOM_VISION = "customvision.preprocess."


def read_configs(model: Path, given: Options) -> Options:
    """What the model's file and those beside it say.

    A part that is not understood is an error, unless the user has stated that part.
    """
    folder = model.parent
    if folder.name == "onnx" and not any(folder.glob("*config.json")):
        folder = folder.parent  # the Hub keeps exports in a subfolder
    config_file, processor_file = folder / "config.json", folder / "preprocessor_config.json"
    config, processor = _read(config_file), _read(processor_file)
    found = metadata_options(_metadata(model), given, f"The metadata of {model.name}")
    found |= _take(_class_names, config, config_file, given, "classes")
    if processor:
        processor = processors.completed(processor, config)
        found |= _take(processors.normalisation, processor, processor_file, given, "mean", "std")
        found |= _take(processors.geometry, processor, processor_file, given, "resize")
    elif "pretrained_cfg" in config:
        found |= timm_options(config["pretrained_cfg"], given, config_file)
    elif metadata := _read(metadata_file := model.parent / "metadata_properties.json"):  # a Custom Vision export
        found |= metadata_options(metadata, given, metadata_file)
        if "classes" not in given and (names := model.parent / "labels.txt").is_file():
            found["classes"] = read_classes(names)
    if "num_channels" in config:
        found["channels"] = config["num_channels"]
    if config.get("problem_type") == "multi_label_classification":
        found["multilabel"] = True
    return found


def module_options(module: Any, given: Options) -> Options:
    """What a timm module says of itself. A module that merely holds one may preprocess in its own way."""
    if type(module).__name__.endswith("DataParallel"):
        module = module.module
    if not isinstance(settings := getattr(module, "pretrained_cfg", None), Mapping) or not settings:
        return {}
    found = timm_options(settings, given)
    # timm leaves the settings as they were when a model is built with another in_chans or img_size.
    channels = next((part.in_channels for part in module.modules() if type(part).__name__ == "Conv2d"), None)
    if channels == 1 != found.get("channels", 1):
        if not given.keys() >= {"mean", "std"}:
            raise InputError("The module takes grey images, but its pretrained_cfg is for colour. Give mean= and std=.")
        found["channels"] = 1
    if size := getattr(getattr(module, "patch_embed", None), "img_size", None):
        found["size"] = (size, size) if isinstance(size, int) else tuple(size)
    if (names := settings.get("label_names")) and len(names) == getattr(module, "num_classes", None):
        found["classes"] = names
    return found


def timm_options(pretrained_cfg: Any, given: Options, source: object = "The module's pretrained_cfg") -> Options:
    found = _take(lambda cfg: {key: cfg[key] for key in ("mean", "std")}, pretrained_cfg, source, given, "mean", "std")
    return found | _take(_timm_geometry, pretrained_cfg, source, given, "resize")


def metadata_options(metadata: Mapping[str, str], given: Options, source: object = "The model's metadata") -> Options:
    """What an ONNX file says of itself: ONNX's own image keys, Custom Vision's, and Ultralytics'."""
    entries = {key.lower(): str(value) for key, value in metadata.items()}
    found = _take(_pixel_format, entries, source, given, "bgr") | _take(_pixel_range, entries, source, given, "scale")
    found |= _take(_custom_vision_normalisation, entries, source, given, "mean", "std")
    found |= _take(_custom_vision_geometry, entries, source, given, "resize")
    if entries.get("customvision.postprocess.method", "").lower() == "classificationmultilabel":
        found["multilabel"] = True
    if entries.get("task") == "classify" and "imgsz" in entries:
        found |= _take(_ultralytics, entries, source, given, "resize")
    for key in entries.keys() & {"names"} or sorted(entries.keys() & {"class_names", "classes", "id2label", "labels"}):
        with suppress(InputError):  # these keys are anyone's, and may hold something else
            if len(names := printed_names(entries[key], key)) > 1:
                found["classes"] = names
    return found


def resize_from(given: Options, usual: Options) -> Resize:
    """The user's options, completed by the model's own."""
    options = {"resize": "crop" if "crop_fraction" in given else "stretch", "filter": "bilinear", **usual, **given}
    mode = str(options["resize"]).lower()
    if mode != usual.get("resize") and "crop_fraction" not in given:
        options["crop_fraction"] = 1.0  # the configured one belongs to the configured mode
    return Resize(
        mode,
        str(options["filter"]).lower(),
        options.get("crop_fraction", 1.0),
        stated=bool((usual | given).keys() & {"resize", "filter", "crop_fraction"}),
        rounding=options.get("rounding", Resize.rounding),
    )


def _take(part: Part, settings: Any, source: object, given: Options, *stated: str) -> Options:
    try:
        return part(settings)
    except (KeyError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
        if given.keys() >= set(stated):
            return {}
        cause = f"it has no {error}" if isinstance(error, KeyError) else error
        options = ", ".join(f"{name}= (--{name.replace('_', '-')})" for name in stated)
        raise InputError(f"{source} is not understood: {cause}. Give {options} yourself.") from error


def _metadata(model: Path) -> dict[str, str]:
    import onnx
    from google.protobuf.message import DecodeError

    try:
        entries = onnx.load(model, "protobuf", load_external_data=False).metadata_props
    except OSError, DecodeError:
        return {}  # loading the graph says what is wrong with the file
    return {entry.key: entry.value for entry in entries}


def _read(path: Path) -> Options:
    if not path.is_file():
        return {}
    try:
        values = json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(f"{path}, beside the model, is not valid JSON ({error}). Mend it or move it away.") from error
    return values if isinstance(values, dict) else {}


def _class_names(config: Options) -> Options:
    if labels := config.get("id2label"):
        names = [labels[str(index)] for index in range(len(labels))]
    else:
        names = config.get("label_names") or []
    return {"classes": names} if len(names) > 1 else {}  # a lone output's name does not name two classes


def _timm_geometry(settings: Options) -> Options:
    channels, height, width = settings["input_size"]
    mode = {"center": "crop", "squash": "stretch"}.get(settings.get("crop_mode") or "center")
    fraction, interpolation = settings.get("crop_pct") or USUAL_CROP, settings.get("interpolation") or "bicubic"
    if mode is None or fraction > 1 or interpolation not in FILTERS:
        raise ValueError("it pads pictures, or names an unknown interpolation")
    shape = {"size": (height, width), "channels": channels}
    return shape | {"resize": mode, "filter": interpolation, "crop_fraction": fraction}


def _pixel_format(entries: Options) -> Options:
    if (name := entries.get("image.bitmappixelformat")) is None:
        return {}
    if name.lower() not in ("bgr8", "rgb8", "gray8"):
        raise ValueError(f"its pixel format is {name}")
    return {"bgr": name.lower() == "bgr8"}


def _pixel_range(entries: Options) -> Options:
    if (name := entries.get("image.nominalpixelrange")) is None:
        # ONNX's pixel formats are 8-bit, and their range is that unless another is named.
        return {"scale": 1.0} if "image.bitmappixelformat" in entries else {}
    if name.lower() not in _PIXEL_RANGES:
        raise ValueError(f"its pixel range is {name}")
    return dict(_PIXEL_RANGES[name.lower()])


def _custom_vision_normalisation(entries: Options) -> Options:
    mean, std = (json.loads(entries.get(f"{_CUSTOM_VISION}normalize{key}") or "null") or [] for key in ("mean", "std"))
    if set(mean) - {0} or set(std) - {1}:
        raise ValueError(f"it lists mean {mean} and deviation {std}, which the graph may or may not apply itself")
    return {}


def _custom_vision_geometry(entries: Options) -> Options:
    if (method := entries.get(f"{_CUSTOM_VISION}resizemethod")) is None:
        return {}

    def sides(name: str) -> tuple[int, int]:
        height, width = (int(entries.get(f"{_CUSTOM_VISION}{name}{side}", 0)) for side in ("height", "width"))
        return height, width

    crop_method = entries.get(f"{_CUSTOM_VISION}cropmethod", "NoCrop")
    mode = "stretch" if method == "Stretch" else "crop"
    if not (method == "Stretch" or method.startswith("ByShorterSide")) or "Longer" in crop_method:
        raise ValueError(f"it resizes {method} and crops {crop_method}")
    scaled = sides("target")
    size = sides("crop") if all(sides("crop")) and crop_method != "NoCrop" else scaled
    if crop_method == "FullImageShorterSide":
        mode, scaled = "crop", size
    return {"size": size, "resize": mode, "crop_fraction": processors.crop_fraction(size, scaled)}


def _ultralytics(entries: Options) -> Options:
    size = json.loads(entries["imgsz"].replace("(", "[").replace(")", "]"))
    height, width = (size, size) if isinstance(size, int) else size
    shape = {"size": (height, width), "channels": int(entries.get("channels", 3))}
    return shape | {"resize": "crop" if height == width else "stretch", "filter": "bilinear"}
