import numpy as np
from numpy.typing import NDArray

ONE: int  # a weight of 1

class Resampler:
    resized: NDArray[np.uint8]  # of the photo with the held edits; `hold` changes it in place

    def __init__(
        self,
        photo: NDArray[np.uint8],
        size: tuple[int, int],
        row_taps: NDArray[np.int32],
        column_taps: NDArray[np.int32],
        down_first: bool,
    ) -> None:
        """Taps are rows of source, target and weight, in order of source. The photo is copied."""
    def hold(self, base: NDArray[np.int32]) -> None:
        """Paint these edits into the photo, in place of the last."""
    def translate(self, candidates: NDArray[np.int32]) -> NDArray[np.int32]:
        """Edits of the held photo as edits of `resized`. Short candidates repeat their last edit."""
