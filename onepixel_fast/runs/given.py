"""What each line records of the input behind it, so that a changed image or a doctored PNG shows."""

import base64
import hashlib
import zlib
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from onepixel_fast.core.case import Case, Label
from onepixel_fast.core.edits import Image, Mask
from onepixel_fast.core.errors import InputError
from onepixel_fast.core.words import shown
from onepixel_fast.runs.files import JOURNAL


class Given(NamedTuple):
    image_sha256: str | None  # of the unedited pixels that the edits count in; None if they could not be read
    image_shape: tuple[int, ...] | None
    given_label: Label | None  # None: the model's own answer was taken
    given_target: int | str | None
    mask: str | None  # base64 of the deflated bits, row by row

    @classmethod
    def of(cls, case: Case) -> Self:
        return cls(
            None if case.image is None else pixel_hash(case.image),
            None if case.image is None else case.image.shape,
            case.label if case.label is None or isinstance(case.label, tuple) else int(case.label),
            case.target if case.target is None or isinstance(case.target, str) else int(case.target),
            None if case.mask is None else base64.b64encode(zlib.compress(np.packbits(case.mask).tobytes())).decode(),
        )

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        shape, label = record["image_shape"], record["given_label"]
        return cls(
            record["image_sha256"],
            shape and tuple(shape),
            tuple(label) if isinstance(label, list) else label,
            record["given_target"],
            record["mask"],
        )

    def allowed(self) -> Mask | None:
        """The pixels that the attack was free to change."""
        if self.mask is None or self.image_shape is None:
            return None
        height, width, _ = self.image_shape
        try:
            packed = zlib.decompressobj().decompress(base64.b64decode(self.mask), height * width)
            return np.unpackbits(np.frombuffer(packed, np.uint8))[: height * width].reshape(height, width).astype(bool)
        except ValueError, TypeError, zlib.error:
            raise InputError(f"a mask in {JOURNAL} is damaged; delete its line, and the attack will redo it") from None

    def difference(self, now: Given) -> str | None:
        """An image that cannot be read just now is taken to be as it was."""
        if now.image_sha256 is None:
            now = now._replace(image_sha256=self.image_sha256, image_shape=self.image_shape)
        if (self.image_sha256, self.image_shape) != (now.image_sha256, now.image_shape):
            return "its pixels have changed"
        if self.given_label != now.given_label:
            return f"its label was {shown(self.given_label)} and is now {shown(now.given_label)}"
        if self.given_target != now.given_target:
            return f"its target was {shown(self.given_target)} and is now {shown(now.given_target)}"
        # Another build of zlib may pack the same bits differently.
        if self.mask != now.mask and not np.array_equal(self.allowed(), now.allowed()):  # type: ignore[arg-type]
            return "its mask has changed"
        return None


def pixel_hash(image: Image) -> str:
    return hashlib.sha256(image.tobytes()).hexdigest()
