"""Records what timm, torchvision and transformers make of some seeded pictures, for test_preprocessing.py.

Run it from the repository's root where all three are installed: python -m tests.model.record_preprocessing
"""

import hashlib
import json
from pathlib import Path

import numpy as np
import PIL.Image

RECORD = Path(__file__).with_name("recorded_preprocessing.json")
SIZES = [(375, 500), (500, 333), (301, 302), (97, 131), (233, 640)]
FLAT_COLOUR = (200, 90, 30)

TIMM = [
    {"input_size": [3, 224, 224], "crop_pct": 0.95, "interpolation": "bicubic"},
    {"input_size": [3, 224, 224], "crop_pct": 0.875, "interpolation": "bilinear"},
    {"input_size": [3, 240, 240], "crop_pct": 0.882, "interpolation": "bicubic"},
    {"input_size": [3, 224, 224], "crop_pct": 0.96, "interpolation": "bicubic", "crop_mode": "squash"},
    {"input_size": [3, 192, 256], "crop_pct": 0.9, "interpolation": "lanczos"},
]
TORCHVISION = [(256, 224, "bilinear"), (232, 224, "bilinear"), (342, 299, "bicubic"), (224, 224, "nearest")]
# Each processor with every key omitted, and then files as they are found on the Hub.
PROCESSORS = [
    *((name, {}) for name in ("Beit", "Bit", "CLIP", "ConvNext", "DeiT", "EfficientNet", "Levit", "MobileNetV1")),
    *((name, {}) for name in ("MobileNetV2", "PoolFormer", "Pvt", "Segformer", "Siglip", "ViT")),
    ("ConvNext", {"size": 224, "crop_pct": 0.95}),
    ("ConvNext", {"size": {"shortest_edge": 256}}),
    ("CLIP", {"size": 336, "crop_size": 336}),
    ("DeiT", {"size": {"height": 235, "width": 235}}),
    ("EfficientNet", {"size": 240, "resample": 0, "rescale_offset": True, "rescale_factor": 2 / 255}),
    ("Levit", {"size": 200, "crop_size": 200}),
    ("MobileNetV2", {"size": 203, "crop_size": 160}),
    ("MobileViT", {"size": 288, "do_flip_channels": True, "resample": 2}),
    ("MobileViT", {"size": 288, "do_normalize": True, "image_mean": [0.5] * 3, "image_std": [0.5] * 3}),
    ("PoolFormer", {"size": 224, "crop_pct": 0.95, "do_resize_and_center_crop": True}),
    ("PoolFormer", {"size": {"height": 224, "width": 224}}),
]


def pictures():
    return [np.random.default_rng(0).integers(0, 256, (*size, 3), dtype=np.uint8) for size in SIZES]


def digest(images):
    return hashlib.sha256(b"".join(np.ascontiguousarray(image, np.uint8).tobytes() for image in images)).hexdigest()[
        :16
    ]


def record():
    import timm
    import torchvision
    import transformers
    from torchvision import transforms

    photos = [PIL.Image.fromarray(picture) for picture in pictures()]

    def processed(name, settings):
        processor = getattr(transformers, f"{name}ImageProcessorPil").from_dict(dict(settings))
        switches = ("include_top", "do_flip_channel_order")
        raw = {key: False for key in ("do_rescale", "do_normalize", *switches) if getattr(processor, key, False)}
        flat = processor(PIL.Image.new("RGB", (300, 300), FLAT_COLOUR))["pixel_values"][0]
        return {
            "pixels": digest(np.moveaxis(processor(photo, **raw)["pixel_values"][0], 0, -1) for photo in photos),
            "flat colour": [round(float(value), 5) for value in flat[:, 0, 0]],
        }

    def by_timm(settings):
        transform = timm.data.create_transform(**settings, normalize=False)
        return digest(transform(photo).permute(1, 2, 0) for photo in photos)

    def by_torchvision(scaled, size, name):
        scale = transforms.Resize(scaled, transforms.InterpolationMode(name))
        return digest(transforms.CenterCrop(size)(scale(photo)) for photo in photos)

    return {
        "versions": {library.__name__: library.__version__ for library in (timm, torchvision, transformers, PIL)},
        "timm": [by_timm(settings) for settings in TIMM],
        "torchvision": [by_torchvision(*settings) for settings in TORCHVISION],
        "transformers": [processed(*processor) for processor in PROCESSORS],
    }


if __name__ == "__main__":
    RECORD.write_text(json.dumps(record(), indent=1) + "\n")
