"""A torch `Dataset` or `DataLoader`, whose items are read when their turn comes."""

import hashlib
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from onepixel_fast.core.edits import Image
from onepixel_fast.core.errors import InputError
from onepixel_fast.data.images.arrays import to_numpy
from onepixel_fast.data.images.pictures import UnreadableImageError, is_picture
from onepixel_fast.data.images.sources import PicturePixels, Source, spread

_IMAGE_KEYS = ("image", "img", "images", "pixel_values", "x")
_LABEL_KEYS = ("label", "labels", "target", "targets", "y")
_ITEMS_TO_SAMPLE = 4


def is_dataset(value: object) -> bool:
    data = sys.modules.get("torch.utils.data")
    return data is not None and isinstance(value, data.Dataset | data.DataLoader)


def open_dataset(given: Any) -> Source:
    data = sys.modules["torch.utils.data"]
    dataset = given.dataset if isinstance(given, data.DataLoader) else given
    if isinstance(dataset, data.IterableDataset):
        items = []
        for item in dataset:
            items.append(item)
            _check_type(_image_and_label(items[0])[0])  # before a whole set of floats is read
        dataset, positions = items, list(range(len(items)))
    elif not hasattr(dataset, "__len__"):
        raise InputError(f"The {type(dataset).__name__} has no length; give it __len__, or give its images in a list.")
    else:
        positions = _positions(given, data) if given is not dataset else list(range(len(dataset)))
    pixels = DatasetPixels(dataset, positions)
    samples = pixels.samples()
    if all(label is None for _, label in samples.values()):
        return Source(pixels, "torch dataset")

    base, within = dataset, positions
    while isinstance(base, data.Subset):
        base, within = base.dataset, [int(base.indices[position]) for position in within]
    listed = _listed_labels(base, within, {index: label for index, (_, label) in samples.items()})
    names = getattr(base, "classes", None) if listed is not None else None
    names = [str(name) for name in names] if isinstance(names, list | tuple) else None
    labels = pixels.labels if listed is None else listed
    return Source(pixels, "torch dataset", None, labels, "the dataset", label_names=names)


class DatasetPixels(PicturePixels):
    def __init__(self, dataset: Any, positions: Sequence[int]) -> None:
        super().__init__([str(position) for position in positions], positions)
        self._dataset, self._digest = dataset, hashlib.sha256(super().fingerprint().encode())

    def read(self, index: int, channels: int | None) -> Image:
        return self._pixels(self._item(index)[0], channels)

    def fingerprint(self) -> str:
        return self._digest.hexdigest()

    def samples(self) -> dict[int, tuple[Image, Any]]:
        """A few items. They show whether the dataset can be attacked, and are what identifies it."""
        samples, problem = {}, None
        for index in spread(len(self.ids), _ITEMS_TO_SAMPLE):
            try:
                image, label = self._item(index)
                _check_type(image)
                pixels = self._pixels(image, None)
                if not np.array_equal(pixels, self.read(index, None)):
                    raise InputError(
                        "The dataset gives another image each time that an item is read, so a finding could not be "
                        "repeated. Remove its random transforms."
                    )
            except UnreadableImageError as error:
                problem = error
                continue
            samples[index] = pixels, label
            self._digest.update(pixels.tobytes())
        if problem and not samples:
            raise InputError(f"The dataset's items cannot be read ({problem}); each should be (image, label).")
        return samples

    def labels(self) -> list[Any]:
        """One pass over every item, since nothing else tells its label."""
        labels: list[Any] = [None] * len(self.ids)
        for index in range(len(labels)):
            try:
                labels[index] = self._item(index)[1]
            except UnreadableImageError:
                continue
        return labels

    def _item(self, index: int) -> tuple[Any, Any]:
        try:
            return _image_and_label(self._dataset[self._items[index]])
        except Exception as error:  # the user's own code, which may raise anything
            raise UnreadableImageError(f"{type(error).__name__}: {error}") from error


def _positions(loader: Any, data: Any) -> list[int]:
    """The items that a loader draws, in the dataset's order whatever the shuffling."""
    batches = loader.batch_sampler
    sampler = loader.sampler if batches is None else getattr(batches, "sampler", None)
    if isinstance(sampler, data.SequentialSampler | data.RandomSampler | data.WeightedRandomSampler):
        return list(range(len(loader.dataset)))
    if isinstance(sampler, data.SubsetRandomSampler):
        return sorted(set(map(int, sampler.indices)))

    def drawn() -> set[int]:
        return {int(position) for batch in (batches if sampler is None else [sampler]) for position in batch}

    if (positions := drawn()) != drawn():
        raise InputError("The DataLoader draws other images each time; give its dataset, or a Subset of that.")
    return sorted(positions)


def _image_and_label(item: Any) -> tuple[Any, Any]:
    if isinstance(item, Mapping):
        image, label = (next((item[key] for key in keys if key in item), None) for keys in (_IMAGE_KEYS, _LABEL_KEYS))
        if image is None:
            raise ValueError(f"an item has the keys {list(item)}, and none is 'image'")
    else:
        image, label, *_ = (*item, None) if isinstance(item, tuple | list) else (item, None)
    return image, _plain(label)


def _plain(label: Any) -> Any:
    return label.tolist() if hasattr(label, "tolist") else label


def _check_type(image: Any) -> None:
    if not is_picture(image) and "float" in str(getattr(image, "dtype", None) or to_numpy(image, "image").dtype):
        raise InputError(
            "The dataset's images are floats, as ToTensor and Normalize make them, so their 8-bit pixels cannot be "
            "known. End its transform before those two steps, or with PILToTensor(), and give the normalisation to "
            "the model: load_model(net, mean=..., std=...)."
        )


def _listed_labels(dataset: Any, positions: list[int], samples: dict[int, Any]) -> list[Any] | None:
    """Labels that the dataset keeps in a list, as torchvision's do, so that no image need be decoded for them."""
    if getattr(dataset, "target_transform", None) is not None:
        return None
    kept = [getattr(dataset, name, None) for name in ("targets", "labels")] + [*getattr(dataset, "tensors", ())[1:2]]
    for values in map(_plain, kept):
        if isinstance(values, list) and len(values) == len(dataset):
            labels = [_plain(values[position]) for position in positions]
            if all(labels[index] == label for index, label in samples.items()):
                return labels
    return None
