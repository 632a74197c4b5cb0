"""The thread count, and the one place that opens ONNX Runtime sessions."""

import math
import os
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    import onnx_ir as ir
    import onnxruntime as ort

Device = Literal["cpu", "cuda"]

CUDA, _CPU = "CUDAExecutionProvider", "CPUExecutionProvider"
_FATAL_ONLY = 4  # failures reach us as exceptions, so the log would only repeat them
_CPU_QUOTA = Path("/sys/fs/cgroup/cpu.max")
_OUT_OF_MEMORY = ("failed to allocate", "out of memory", "alloc_failed", "bad_alloc", "available memory of")
_KEPT_SHAPES = 8  # a convolution on CUDA keeps cuDNN's plans for this many


def usable_cpus() -> int:
    """The CPUs that this process may use, within its affinity and its container's quota."""
    count = os.process_cpu_count() or 1
    if _CPU_QUOTA.exists():
        quota, period = _CPU_QUOTA.read_text().split()
        if quota != "max":
            return min(count, math.ceil(int(quota) / int(period)))
    return count


def open_session(
    path: Path | str | bytes,
    device: Device,
    *,
    threads: int,
    tf32: bool = False,
    channels_last: bool = False,
    configure: Callable[[ort.SessionOptions], None] | None = None,
) -> ort.InferenceSession:
    """A silent session on exactly this device, for a file or a serialised graph.

    `channels_last` suits cuDNN, but sends any arithmetic on shapes to the GPU and back.
    """
    import onnxruntime as ort

    ort.set_default_logger_severity(_FATAL_ONLY)
    options = ort.SessionOptions()
    options.log_severity_level = _FATAL_ONLY
    options.intra_op_num_threads = threads  # a stated count also stops threads being pinned
    options.add_session_config_entry("session.force_spinning_stop", "1")
    options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
    if configure:
        configure(options)
    providers: list[Any] = [_CPU]
    if device == "cuda":
        # Split sends the device a table as long as its axis, with every run.
        options.add_session_config_entry("optimization.disable_specified_optimizers", "GatherSliceToSplitFusion")
        chosen = {"use_tf32": int(tf32), "cudnn_conv_algo_search": "HEURISTIC", "prefer_nhwc": int(channels_last)}
        providers = [(CUDA, chosen)]
    session = ort.InferenceSession(path, options, providers=providers, enable_fallback=False)
    if device == "cuda" and CUDA not in session.get_providers():
        raise RuntimeError("ONNX Runtime could not start its CUDA provider")
    return session


def operators_on_cpu(session: ort.InferenceSession) -> Counter[str]:
    """A CUDA session hands operators that have no CUDA kernel to the CPU, and says nothing."""
    parts = session.get_provider_graph_assignment_info()
    return Counter(node.op_type for part in parts if part.ep_name == _CPU for node in part.get_nodes())


def stranded_operators(session: ort.InferenceSession, graph: ir.Graph) -> list[str]:
    """Those on the CPU that make data cross the bus. Arithmetic on shapes belongs there."""
    data, on_shapes = {value for value in graph.inputs if value.const_value is None}, Counter[str]()
    for node in graph.all_nodes():
        if node.op_type in ("Shape", "Size") or data.isdisjoint(node.inputs):
            on_shapes[node.op_type] += 1
        else:
            data.update(node.outputs)
    return sorted(operators_on_cpu(session) - on_shapes)


def padded_size(count: int, most: int) -> int:
    """The batch that a GPU gets. Each new size makes cuDNN plan again, so there are only as many as it keeps."""
    sizes = [1, *(most >> halvings for halvings in reversed(range(_KEPT_SHAPES - 1))), count]
    return next(size for size in sizes if size >= count)


def out_of_memory(error: BaseException | None) -> bool:
    """Whether this, or what caused it, was a lack of memory. ONNX Runtime says so only in words."""
    if error is None:
        return False
    said = isinstance(error, MemoryError) or any(sign in str(error).lower() for sign in _OUT_OF_MEMORY)
    return said or out_of_memory(error.__cause__)


def brief(error: BaseException) -> str:
    """A library's error on one line, short enough to quote."""
    text = " ".join(str(error).split()).rstrip(".") or type(error).__name__
    return text if len(text) <= 300 else f"{text[:100]} ... {text[-195:]}"
