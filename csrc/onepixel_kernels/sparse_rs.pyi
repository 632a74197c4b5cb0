import numpy as np
from numpy.typing import NDArray

class RandomWalk:
    def __init__(
        self,
        shape: tuple[int, ...],
        pixels: int,
        allowed: NDArray[np.intp] | None,
        label: int,
        targeted: bool,
        share: float,
        budget: int,
        rng: np.random.Generator,
    ) -> None: ...
    def ask(self) -> NDArray[np.int32]: ...
    def tell(self, scores: NDArray[np.float64], fitness: NDArray[np.float64]) -> None: ...
