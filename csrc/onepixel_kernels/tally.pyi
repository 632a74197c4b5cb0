import numpy as np
from numpy.typing import NDArray

from onepixel_kernels.memo import Memo

RULES: dict[str, int]

class Tally:
    stopped: bool
    queries: int
    nan_queries: int
    closest_query: int
    first_success: int | None
    success_scores: NDArray[np.float64]
    history: list[tuple[int, float]]
    def __init__(self, memo: Memo, label: int, target: int | None) -> None: ...
    @property
    def closest(self) -> NDArray[np.int32]: ...
    @property
    def success(self) -> NDArray[np.int32] | None: ...
    @property
    def contender(self) -> NDArray[np.int32] | None: ...
    def begin(self, rule: str) -> None: ...
    def scan(self, most: int) -> list[int] | None: ...
    def answers(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]: ...
