from typing import Any

import numpy as np
from numpy.typing import NDArray

def first_outside(edits: NDArray[Any], shape: tuple[int, ...]) -> int | None: ...
def differences(
    image: NDArray[np.uint8], base: NDArray[np.int32], candidates: NDArray[np.int32]
) -> tuple[NDArray[np.int32], NDArray[np.int32]]: ...
