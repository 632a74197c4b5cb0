"""The `preprocessor_config.json` and `config.json` that lie beside a Hugging Face or timm export."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from onepixel_fast.core.errors import InputError
from onepixel_fast.data.images.resize import FILTERS

Options = dict[str, Any]  # keyed as load_model's arguments, and "size" for (height, width)

_KNOWN_STEPS = {
    *("do_resize", "do_center_crop", "do_rescale", "do_normalize", "do_flip_channel_order", "do_convert_rgb"),
    "do_reduce_labels",  # this one touches only segmentation maps
}
# In these processors' older files a lone number is the shorter side; in all others it is a square.
_SHORTER_SIDE = ("CLIP", "ConvNext", "MobileNet", "MobileViT", "Bit", "PoolFormer", "Levit")
_CONVNEXT_WARPS_FROM = 384
_USUAL_CROP = 224 / 256


def read_configs(model: Path, given: Options) -> Options:
    """What the files say. A part that is not understood is an error, unless the user has stated that part."""
    folder = model.parent
    if folder.name == "onnx" and not any(folder.glob("*config.json")):
        folder = folder.parent  # the Hub keeps exports in a subfolder
    config, processor = _read(folder / "config.json"), _read(folder / "preprocessor_config.json")
    found: Options = {}

    def take(part: Callable[[Options], Options], source: Options, file: str, *stated: str) -> None:
        try:
            found.update(part(source))
        except (KeyError, TypeError, ValueError, AttributeError, ZeroDivisionError) as error:
            if not given.keys() >= set(stated):
                cause = f"it has no {error}" if isinstance(error, KeyError) else error
                options = ", ".join(f"{name}= (--{name.replace('_', '-')})" for name in stated)
                raise InputError(f"{folder / file} is not understood: {cause}. Give {options} yourself.") from error

    take(_class_names, config, "config.json", "classes")
    if processor:
        take(_normalisation, processor, "preprocessor_config.json", "mean", "std")
        take(_geometry, processor, "preprocessor_config.json", "resize")
    elif "pretrained_cfg" in config:
        take(_timm, config, "config.json", "mean", "std", "resize")
    if "num_channels" in config:
        found["channels"] = config["num_channels"]
    return found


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


def _normalisation(processor: Options) -> Options:
    scale = float(processor.get("rescale_factor", 1 / 255)) if processor.get("do_rescale", True) else 1.0
    mean, std = np.zeros(1), np.ones(1)
    mobilevit = _kind(processor).startswith("MobileViT")  # it lists a mean that it does not use, and reads BGR
    if processor.get("do_normalize", "image_mean" in processor and not mobilevit):
        mean, std = (np.array(processor[key], dtype=float, ndmin=1) for key in ("image_mean", "image_std"))
    if processor.get("rescale_offset") and processor.get("do_rescale", True):  # EfficientNet subtracts 1
        mean = mean + 1
    if processor.get("include_top"):  # and divides by the deviation a second time
        std = std * processor["image_std"]
    bgr = bool(processor.get("do_flip_channel_order", mobilevit))
    step = -1 if bgr else 1  # the processor flips last, and we flip first
    return {"scale": scale, "mean": mean[::step].tolist(), "std": std[::step].tolist(), "bgr": bgr}


def _geometry(processor: Options) -> Options:
    if unknown := [key for key, on in processor.items() if key.startswith("do_") and on and key not in _KNOWN_STEPS]:
        raise ValueError(f"it asks for {', '.join(unknown)}")
    kind, cropped = _kind(processor), processor.get("do_center_crop")
    if not processor.get("do_resize", True):
        if cropped:
            raise ValueError("it crops without resizing")
        return {}
    scaled, keeps_proportions = _sides(processor["size"], shorter=kind.startswith(_SHORTER_SIDE))
    size = _sides(processor.get("crop_size", scaled), shorter=False)[0] if cropped else scaled
    fraction = size[0] / scaled[0]
    if abs(fraction - size[1] / scaled[1]) > 0.01 or fraction > 1:
        raise ValueError(f"it resizes to {scaled} and then crops to {size}")
    if kind.startswith("ConvNext") or (not kind and "crop_pct" in processor and not cropped):
        keeps_proportions = scaled[0] < _CONVNEXT_WARPS_FROM
        fraction = (processor.get("crop_pct") or _USUAL_CROP) if keeps_proportions else 1.0
    elif kind.startswith("Levit") and keeps_proportions:
        fraction *= _USUAL_CROP
    elif processor.get("crop_pct"):
        fraction *= processor["crop_pct"]
    code = processor.get("resample", FILTERS.index("bilinear"))
    if code not in range(len(FILTERS)):
        raise ValueError(f"its resample is {code!r}")
    mode = "crop" if keeps_proportions else "stretch"
    return {"size": size, "resize": mode, "filter": FILTERS[code], "crop_fraction": fraction}


def _sides(size: Any, *, shorter: bool) -> tuple[tuple[int, int], bool]:
    """Height and width, and whether they are only the least that a picture is scaled to."""
    if isinstance(size, dict):
        size = {key: value for key, value in size.items() if value is not None}
    match size:
        case int(side):
            return (side, side), shorter
        case [int(height), int(width)] | {"height": int(height), "width": int(width)}:
            return (height, width), False
        case {"shortest_edge": int(side), **others} if not others:
            return (side, side), True
    raise ValueError(f"its size is {size!r}")


def _kind(processor: Options) -> str:
    return str(processor.get("image_processor_type") or processor.get("feature_extractor_type") or "")


def _timm(config: Options) -> Options:
    settings = config["pretrained_cfg"]
    channels, height, width = settings["input_size"]
    mode = {"center": "crop", "squash": "stretch"}.get(settings.get("crop_mode", "center"))
    if mode is None or settings["interpolation"] not in FILTERS or settings.get("crop_pct", 1) > 1:
        raise ValueError("its pretrained_cfg pads pictures, or names an unknown interpolation")
    return {
        **{key: settings[key] for key in ("mean", "std")},
        "size": (height, width),
        "channels": channels,
        "resize": mode,
        "filter": settings["interpolation"],
        "crop_fraction": settings.get("crop_pct", _USUAL_CROP),
    }
