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
    @property
    def members(self) -> NDArray[np.float64]: ...
    @property
    def fitness(self) -> NDArray[np.float64]: ...
    def ask(self) -> NDArray[np.int32]: ...
    def tell(self, fitness: NDArray[np.float64]) -> None: ...
