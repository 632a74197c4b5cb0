"""The device, the thread count, and the one place that opens ONNX Runtime sessions."""

import contextlib
import functools
import io
import logging
import math
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

import numpy as np
import onnxruntime as ort

from onepixel_fast.core.errors import InputError

Device = Literal["cpu", "cuda"]

_CUDA, _CPU = "CUDAExecutionProvider", "CPUExecutionProvider"
_FATAL_ONLY = 4  # failures reach us as exceptions, so the log would only repeat them
_CPU_QUOTA = Path("/sys/fs/cgroup/cpu.max")
_TRIAL_GRAPH = """
    <ir_version: 8, opset_import: ["": 17]>
    trial (float[1, 1, 4, 4] x) => (float[1, 1, 4, 4] y) <float[1, 1, 1, 1] w = {2}> { y = Conv(x, w) }
"""


def choose_device(device: str) -> Device:
    """Resolve "auto", and refuse "cuda" unless a convolution really runs there."""
    if device not in ("auto", "cpu", "cuda"):
        raise InputError(f"Unknown device {device!r}. Use auto, cpu or cuda; CUDA_VISIBLE_DEVICES picks the GPU.")
    if device == "cpu":
        return "cpu"
    problem = _cuda_problem()
    if problem and device == "cuda":
        raise InputError(
            f"The device is cuda, but no GPU works here: {problem}. Check NVIDIA's driver and install "
            "this package's `cuda` extra, or use device='cpu' (--device cpu)."
        )
    logging.getLogger(__name__).info("Running on %s", f"the CPU: {problem}" if problem else "CUDA")
    return "cpu" if problem else "cuda"


def usable_cpus() -> int:
    """The CPUs that this process may use, within its affinity and its container's quota."""
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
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
    configure: Callable[[ort.SessionOptions], None] | None = None,
) -> ort.InferenceSession:
    """A silent session on exactly this device, for a file or a serialised graph."""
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
        providers = [(_CUDA, {"use_tf32": int(tf32), "cudnn_conv_algo_search": "HEURISTIC", "prefer_nhwc": 1})]
    session = ort.InferenceSession(path, options, providers=providers, enable_fallback=False)
    if device == "cuda" and _CUDA not in session.get_providers():
        raise RuntimeError("ONNX Runtime could not start its CUDA provider")
    return session


def operators_on_cpu(session: ort.InferenceSession) -> set[str]:
    """A CUDA session hands operators that have no CUDA kernel to the CPU, and says nothing."""
    parts = session.get_provider_graph_assignment_info()
    return {node.op_type for part in parts if part.ep_name == _CPU for node in part.get_nodes()}


def brief(error: BaseException) -> str:
    """A library's error on one line, short enough to quote."""
    text = " ".join(str(error).split()).rstrip(".") or type(error).__name__
    return text if len(text) <= 300 else f"{text[:100]} ... {text[-195:]}"


@functools.cache
def _cuda_problem() -> str | None:
    if _CUDA not in ort.get_available_providers():
        return "the installed ONNX Runtime has no CUDA provider"
    import onnx.parser

    try:
        with contextlib.redirect_stdout(io.StringIO()):  # it prints each library that it misses
            ort.preload_dlls()
        session = open_session(onnx.parser.parse_model(_TRIAL_GRAPH).SerializeToString(), "cuda", threads=1)
        session.run(None, {"x": np.ones((1, 1, 4, 4), np.float32)})
    except Exception as error:  # ONNX Runtime's errors share no narrower base
        return brief(error)
    return None
