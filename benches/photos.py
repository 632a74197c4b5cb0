"""ImageNet photos for the real networks, and the figure by which searches for the fewest pixels are compared."""

import csv
import os
from collections.abc import Iterator
from itertools import islice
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


def labelled_photos(rows: slice) -> Iterator[tuple[np.ndarray, int]]:
    """These rows of ONEPIXEL_PHOTOS/labels.csv."""
    folder = Path(os.environ["ONEPIXEL_PHOTOS"])
    for row in list(csv.DictReader((folder / "labels.csv").read_text().splitlines()))[rows]:
        with PIL.Image.open(folder / row["file"]) as photo:
            yield (
                np.asarray(ImageOps.fit(photo.convert("RGB"), (224, 224), PIL.Image.Resampling.BICUBIC)),
                int(row["label"]),
            )


def correct_photos(name: str, rows: slice, count: int) -> dict[str, np.ndarray]:
    """The first of those that the network gets right."""
    model = opf.load_model(model_path(name), **normalisation(name))
    right = ((image, label) for image, label in labelled_photos(rows) if model.predict(image[None]).argmax() == label)
    images, labels = zip(*islice(right, count), strict=True)
    return {"images": np.stack(images), "labels": np.array(labels)}


def mean_pixels(pixels: list[int | None]) -> float:
    return geometric_mean(count or MISS for count in pixels)
