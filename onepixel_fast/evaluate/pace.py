"""How many candidates go into one run."""

import onnx_ir as ir

from onepixel_fast.classifiers.base import Classifier
from onepixel_fast.evaluate.lanes import Pace

_CACHED_VALUES = 2**18  # an operator's output that stays in a core's own cache
_MOST_VALUES = 2**23
_WEIGHT_NANOSECONDS = 0.05  # reading one byte of weights from memory, once per run
_INPUT_NANOSECONDS = 16_000  # feeding one input, and starting the small operators that a cone has for each
_OVERHEAD = 0.04  # the share of a run that each of those may take
_WAKING_NANOSECONDS = 150_000
_MOST_ON_CPU = 512
# A screen's levels each keep their own buffers, and gain no speed from larger runs.
_MOST_SCREENED_VALUES, _MOST_SCREENED = 3 * 2**19, 192

_GPU_THREADS = 4
_GPU_VALUES = 2**27
_MOST_ON_GPU = 2048


def choose_pace(classifier: Classifier, widest: float, graph: ir.Graph, cost: float, screen: bool = False) -> Pace:
    """`widest` is the most values that an operator writes per candidate, and `cost` a candidate's nanoseconds."""
    widest, most = max(widest, 1), classifier.most_images or _MOST_ON_GPU
    if classifier.device == "cuda":
        chunk = min(max(int(_GPU_VALUES / widest), 1), _MOST_ON_GPU, most)
        return Pace(min(classifier.threads, _GPU_THREADS), 1 << (chunk.bit_length() - 1), pad=True)
    in_cache, allowed = _CACHED_VALUES / widest, _OVERHEAD * max(cost, 1)
    weights = sum(value.const_value.nbytes for value in graph.initializers.values() if value.const_value is not None)
    for_weights = weights * _WEIGHT_NANOSECONDS / allowed
    for_inputs = min(len(graph.inputs) * _INPUT_NANOSECONDS / allowed, 2 * in_cache)  # more loses what it gains
    wanted = min(max(in_cache, for_weights, for_inputs), _MOST_VALUES / widest, _MOST_ON_CPU, most)
    if screen:
        wanted = min(wanted, _MOST_SCREENED_VALUES / widest, _MOST_SCREENED)
    least = 1 + int(_WAKING_NANOSECONDS / max(cost, 1))
    return Pace(classifier.threads, max(int(wanted), 1), least=least, cached=wanted <= 2 * in_cache)
