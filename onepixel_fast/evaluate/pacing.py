"""How many candidates go into one run."""

import onnx_ir as ir

from onepixel_fast.evaluate.graph.nodes import values_per_batch
from onepixel_fast.evaluate.lanes import Pace
from onepixel_fast.models.base import Classifier

_CACHED_VALUES = 2**18  # an operator's output that stays in a core's own cache
_MOST_VALUES = 2**23
_WEIGHT_NANOSECONDS = 0.2  # reading one weight from memory, once per run
_RUN_NANOSECONDS, _OPERATOR_NANOSECONDS = 30_000, 2_500  # starting a run, and each operator in it
_WAKING_NANOSECONDS = 150_000
_OVERHEAD = 0.04  # the share of a run that reading weights and starting may take
_MOST_ON_CPU = 512

_GPU_THREADS = 4
_GPU_VALUES = 2**27
_MOST_ON_GPU = 2048


def choose_pace(classifier: Classifier, widest: float, graph: ir.Graph, cost: float) -> Pace:
    """`widest` is the most values that an operator writes per candidate, and `cost` a candidate's nanoseconds."""
    widest = max(widest, 1)
    if classifier.device == "cuda":
        chunk = min(max(int(_GPU_VALUES / widest), 1), _MOST_ON_GPU)
        return Pace(min(classifier.threads, _GPU_THREADS), 1 << (chunk.bit_length() - 1), pad=True)
    weights = sum(map(values_per_batch, graph.initializers.values()))
    fixed = _RUN_NANOSECONDS + len(graph) * _OPERATOR_NANOSECONDS + weights * _WEIGHT_NANOSECONDS
    amortising = fixed / _OVERHEAD / max(cost, 1)
    wanted = min(max(_CACHED_VALUES / widest, amortising), _MOST_VALUES / widest, _MOST_ON_CPU)
    least = 1 + int(_WAKING_NANOSECONDS / max(cost, 1))
    return Pace(classifier.threads, max(int(wanted), 1), least=least, cached=wanted * widest <= 2 * _CACHED_VALUES)
