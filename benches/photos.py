"""ImageNet photos for the real networks, and the figure by which searches for the fewest pixels are compared."""

import csv
import os
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import PIL.Image
from PIL import ImageOps

import onepixel_fast as opf

MOST_PIXELS, MISS = 64, 128


def model_path(name: str) -> Path:
    return Path(os.environ.get("ONEPIXEL_MODELS", "."), f"{name}.onnx")


def normalisation(name: str) -> dict[str, list[float]]:
    if name == "vit":
        return {"mean": [0.5] * 3, "std": [0.5] * 3}
    return {"mean": [0.485, 0.456, 0.406], "std": [0.229, 0.224, 0.225]}


def correct_photos(name: str, rows: slice, count: int) -> dict[str, np.ndarray]:
    """The first photos, among these rows of ONEPIXEL_PHOTOS/labels.csv, that the network gets right."""
    folder, model = Path(os.environ["ONEPIXEL_PHOTOS"]), opf.load_model(model_path(name), **normalisation(name))
    images, labels = [], []
    for row in list(csv.DictReader((folder / "labels.csv").read_text().splitlines()))[rows]:
        with PIL.Image.open(folder / row["file"]) as photo:
            image = np.asarray(ImageOps.fit(photo.convert("RGB"), (224, 224), PIL.Image.Resampling.BICUBIC))
        if len(images) < count and model.predict(image[None]).argmax() == int(row["label"]):
            images.append(image)
            labels.append(int(row["label"]))
    return {"images": np.stack(images), "labels": np.array(labels)}


def mean_pixels(pixels: list[int | None]) -> float:
    return geometric_mean(count or MISS for count in pixels)
