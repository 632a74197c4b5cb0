from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

class Canvas:
    def __init__(
        self,
        capacity: int,
        shape: tuple[int, int, int],
        table: NDArray[Any],
        order: Sequence[int],
        channels_first: bool,
    ) -> None: ...
    def paint(
        self, bases: NDArray[Any], versions: NDArray[np.int64], slots: NDArray[np.int32], edits: NDArray[np.int32]
    ) -> NDArray[Any]:
        """Flat images, valid until the next call. `versions` has a distinct number for each image ever held."""
