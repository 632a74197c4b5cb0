"""What a Hugging Face image processor does, read from its settings."""

import math
import re
from typing import Any

import numpy as np

from onepixel_fast.data.images.resize import FILTERS

Options = dict[str, Any]  # keyed as load_model's arguments; "size" is (height, width), "rounding" is Resize's

USUAL_CROP = 224 / 256
_CONVNEXT_WARPS_FROM = 384
_KNOWN_STEPS = {
    *("do_resize", "do_center_crop", "do_rescale", "do_normalize", "do_flip_channel_order", "do_convert_rgb"),
    "do_reduce_labels",  # this one touches only segmentation maps
}
_OLDER_KEYS = {
    "do_flip_channels": ("do_flip_channel_order",),
    "do_resize_and_center_crop": ("do_resize", "do_center_crop"),
}

_HALVES = {"do_normalize": True, "image_mean": 0.5, "image_std": 0.5}
_IMAGENET = {"do_normalize": True, "image_mean": (0.485, 0.456, 0.406), "image_std": (0.229, 0.224, 0.225)}
_CLIP = {
    "do_normalize": True,
    "image_mean": (0.48145466, 0.4578275, 0.40821073),
    "image_std": (0.26862954, 0.26130258, 0.27577711),
}
_BICUBIC = {"resample": FILTERS.index("bicubic")}
_CROPPED = {"do_center_crop": True, "crop_size": 224}
_SHORTER = {"default_to_square": False}  # a lone number is the shorter side
# What each processor does about a key that its file omits.
_DEFAULTS: dict[str, Options] = {
    "beit": _HALVES | _BICUBIC | {"size": 224, "crop_size": 224},
    "bit": _CLIP | _BICUBIC | _CROPPED | _SHORTER | {"size": 224},
    "clip": _CLIP | _BICUBIC | _CROPPED | _SHORTER | {"size": 224},
    "convnext": _HALVES | _BICUBIC | _SHORTER | {"size": 384, "crop_pct": USUAL_CROP},
    "deit": _HALVES | _BICUBIC | _CROPPED | {"size": 256},
    "dinov3vit": _IMAGENET | {"size": 224},
    "efficientnet": _HALVES | _BICUBIC | {"size": 346, "crop_size": 289, "include_top": True},
    "levit": _IMAGENET | _BICUBIC | _CROPPED | _SHORTER | {"size": 224},
    "mobilenetv1": _HALVES | _CROPPED | _SHORTER | {"size": 256},
    "mobilenetv2": _HALVES | _CROPPED | _SHORTER | {"size": 256},
    "mobilevit": _BICUBIC
    | _CROPPED
    | _SHORTER
    | {"size": 224, "crop_size": 256, "do_normalize": False, "do_flip_channel_order": True},
    "perceiver": _IMAGENET | _BICUBIC | _CROPPED | {"size": 224, "crop_size": 256},
    "poolformer": _IMAGENET | _BICUBIC | _CROPPED | _SHORTER | {"size": 224, "crop_pct": 0.9},
    "pvt": _IMAGENET | _BICUBIC | {"size": 224},
    "segformer": _IMAGENET | {"size": 512},
    "siglip": _HALVES | _BICUBIC | {"size": 224},
    "vit": _HALVES | {"size": 224},
}
# For a file that names no processor: the models that use another's.
_BORROWED = {
    **dict.fromkeys(("resnet", "regnet", "cvt", "convnextv2"), "convnext"),
    **dict.fromkeys(("swin", "swinv2", "vitmsn", "swiftformer"), "vit"),
    **dict.fromkeys(("dinov2", "focalnet", "hiera"), "bit"),
    "mobilevitv2": "mobilevit",
    "pvtv2": "pvt",
}


def completed(processor: Options, config: Options) -> Options:
    """The settings under today's keys, with the processor's defaults, and its name as "kind"."""
    name = processor.get("image_processor_type") or processor.get("feature_extractor_type") or config.get("model_type")
    kind = re.sub(r"_|(imageprocessor|featureextractor).*", "", str(name or "").lower())
    kind = _BORROWED.get(kind, kind)
    stated = {key: value for key, value in processor.items() if value is not None}
    renamed = {key: stated[old] for old, keys in _OLDER_KEYS.items() if old in stated for key in keys}
    current = {key: value for key, value in stated.items() if key not in _OLDER_KEYS}
    return {**_DEFAULTS.get(kind, {}), **renamed, **current, "kind": kind}


def normalisation(processor: Options) -> Options:
    scale = float(processor.get("rescale_factor", 1 / 255)) if processor.get("do_rescale", True) else 1.0
    mean, std = np.zeros(1), np.ones(1)
    if processor.get("do_normalize", "image_mean" in processor) and processor["kind"] != "mobilevit":
        mean, std = (np.array(processor[key], dtype=float, ndmin=1) for key in ("image_mean", "image_std"))
    if processor.get("rescale_offset") and processor.get("do_rescale", True):  # EfficientNet subtracts 1
        mean = mean + 1
    if processor.get("include_top"):  # and divides by the deviation a second time
        std = std * processor["image_std"]
    bgr = bool(processor.get("do_flip_channel_order"))
    step = -1 if bgr else 1  # the processor flips last, and we flip first
    return {"scale": scale, "mean": mean[::step].tolist(), "std": std[::step].tolist(), "bgr": bgr}


def geometry(processor: Options) -> Options:
    if unknown := [key for key, on in processor.items() if key.startswith("do_") and on and key not in _KNOWN_STEPS]:
        raise ValueError(f"it asks for {', '.join(unknown)}")
    kind, cropped = processor["kind"], processor.get("do_center_crop")
    if not processor.get("do_resize", True):
        if cropped:
            raise ValueError("it crops without resizing")
        return {}
    scaled, keeps_proportions = _sides(processor["size"], shorter=not processor.get("default_to_square", True))
    size = _sides(processor.get("crop_size", scaled), shorter=False)[0] if cropped else scaled
    share = processor.get("crop_pct")
    if kind == "convnext" or (not kind and share and not cropped):
        keeps_proportions = scaled[0] < _CONVNEXT_WARPS_FROM
        scaled = _enlarged(scaled, share if keeps_proportions else 1)
    elif kind == "levit" and keeps_proportions:
        scaled = (int(256 / 224 * scaled[0]),) * 2
    elif share and (kind == "poolformer" or kind not in _DEFAULTS):
        keeps_proportions |= kind == "poolformer" and scaled[0] == scaled[1]
        scaled = _enlarged(scaled, share)
    code = processor.get("resample", FILTERS.index("bilinear"))
    if code not in range(len(FILTERS)):
        raise ValueError(f"its resample is {code!r}")
    return {
        "size": size,
        "resize": "crop" if keeps_proportions else "stretch",
        "filter": FILTERS[code],
        "crop_fraction": crop_fraction(size, scaled, share),
        "rounding": "transformers",
    }


def crop_fraction(size: tuple[int, int], scaled: tuple[int, int], stated: float | None = None) -> float:
    """The fraction from which a resize gets exactly this scaled size."""
    largest = min(kept / whole for kept, whole in zip(size, scaled, strict=True))
    for fraction in (stated or largest, largest, math.nextafter(largest, 0)):
        if fraction <= 1 and _enlarged(size, fraction) == scaled:
            return fraction
    raise ValueError(f"it resizes to {scaled} and then crops to {size}")


def _enlarged(size: tuple[int, int], fraction: Any) -> tuple[int, int]:
    return math.floor(size[0] / fraction), math.floor(size[1] / fraction)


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
