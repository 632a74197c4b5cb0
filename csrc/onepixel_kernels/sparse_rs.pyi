import numpy as np
from numpy.typing import NDArray

from onepixel_kernels.criterion import Criterion

class RandomWalk:
    def __init__(
        self,
        shape: tuple[int, ...],
        pixels: int,
        allowed: NDArray[np.intp] | None,
        criterion: Criterion,
        share: float,
        budget: int,
        rng: np.random.Generator,
    ) -> None: ...
    def ask(self) -> NDArray[np.int32]: ...
    def tell(self, scores: NDArray[np.float64], fitness: NDArray[np.float64]) -> None: ...
