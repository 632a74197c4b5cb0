import numpy as np
from numpy.typing import NDArray

class Criterion:
    classes: int
    spare: int
    every: bool
    def __init__(
        self,
        signs: NDArray[np.float64],
        bars: NDArray[np.float64],
        pivot: int | None,
        every: bool = False,
        spare: int = 0,
    ) -> None: ...
    @property
    def columns(self) -> NDArray[np.intp]: ...
    def leads(self, scores: NDArray[np.float64]) -> NDArray[np.float64]: ...
    def margins(self, scores: NDArray[np.float64]) -> NDArray[np.float64]: ...
    def holds(self, row: NDArray[np.float64]) -> bool: ...
    def certainty_of(self, row: NDArray[np.float64]) -> float: ...
