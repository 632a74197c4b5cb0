import numpy as np
from numpy.typing import NDArray

from onepixel_kernels.criterion import Criterion
from onepixel_kernels.memo import Memo

STOPS: dict[str, int]

class Tally:
    stopped: bool
    queries: int
    nan_queries: int
    closest_query: int
    first_success: int | None
    success_scores: NDArray[np.float64]
    descent: list[tuple[int, int]]
    history: list[tuple[int, float]]
    def __init__(self, memo: Memo, criterion: Criterion, queries: int = 0) -> None: ...
    @property
    def closest(self) -> NDArray[np.int32]: ...
    @property
    def closest_scores(self) -> NDArray[np.float64]: ...
    @property
    def success(self) -> NDArray[np.int32] | None: ...
    @property
    def contender(self) -> NDArray[np.int32] | None: ...
    def begin(self, stop: str, fewer_than: int = 0) -> None: ...
    def scan(self) -> int | None: ...
    def answers(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]: ...
