import numpy as np
from numpy.typing import ArrayLike, NDArray

class Evolution:
    def __init__(
        self,
        genes: ArrayLike,
        lower: ArrayLike,
        upper: ArrayLike,
        scale: float,
        rng: np.random.Generator,
        nearest: NDArray[np.int32] | None = None,
    ) -> None: ...
    def ask(self) -> NDArray[np.int32]: ...
    def tell(self, fitness: NDArray[np.float64]) -> None: ...
