"""How many candidates go into one run."""

from onepixel_fast.evaluate.lanes import Pace
from onepixel_fast.models.base import Classifier

_CACHED_VALUES = 2**18  # an operator's output that stays in a core's own cache
_MOST_VALUES = 2**23
_WEIGHT_NANOSECONDS = 0.2  # reading one weight from memory, once per run
_RUN_NANOSECONDS = 40_000
_WAKING_NANOSECONDS = 150_000
_OVERHEAD = 0.04  # the share of a run that those two may take
_MOST_ON_CPU = 512

_GPU_THREADS = 4
_GPU_VALUES = 2**27
_MOST_ON_GPU = 2048


def choose_pace(classifier: Classifier, widest: float, weights: int, cost: float) -> Pace:
    """`widest` is the most values that an operator writes per candidate, and `cost` a candidate's nanoseconds."""
    widest = max(widest, 1)
    if classifier.device == "cuda":
        chunk = min(max(int(_GPU_VALUES / widest), 1), _MOST_ON_GPU)
        return Pace(min(classifier.threads, _GPU_THREADS), 1 << (chunk.bit_length() - 1), pad=True)
    amortising = (weights * _WEIGHT_NANOSECONDS + _RUN_NANOSECONDS) / _OVERHEAD / max(cost, 1)
    wanted = min(max(_CACHED_VALUES / widest, amortising), _MOST_VALUES / widest, _MOST_ON_CPU)
    least = 1 + int(_WAKING_NANOSECONDS / max(cost, 1))
    return Pace(classifier.threads, max(int(wanted), 1), least=least, cached=wanted * widest <= 4 * _CACHED_VALUES)
