"""How a picture is brought to a model's input size."""

from dataclasses import dataclass, field
from numbers import Real

from onepixel_fast.errors import InputError

MODES = ("stretch", "crop")
FILTERS = ("nearest", "lanczos", "bilinear", "bicubic", "box", "hamming")  # in the order of Pillow's codes


@dataclass(frozen=True)
class Resize:
    """Scale the picture to the input size divided by `crop_fraction`, then cut the input size from its centre."""

    mode: str = "stretch"  # "crop" keeps the picture's proportions
    filter: str = "bilinear"
    crop_fraction: float = 1.0
    stated: bool = field(default=False, compare=False)  # by the user or the model's configuration

    def __post_init__(self) -> None:
        if self.mode not in MODES:
            raise InputError(f"resize is {self.mode!r}; give stretch or crop.")
        if self.filter not in FILTERS:
            raise InputError(f"filter is {self.filter!r}; give one of {', '.join(FILTERS)}.")
        if not (isinstance(self.crop_fraction, Real) and 0.1 <= self.crop_fraction <= 1):
            raise InputError(f"crop_fraction is {self.crop_fraction!r}; give a number from 0.1 to 1, such as 0.875.")

    def describe(self) -> dict[str, str | float]:
        return {"mode": self.mode, "filter": self.filter, "crop_fraction": self.crop_fraction}
