"""Whether a GPU may be used. It must show that it gives the CPU's answers, first on a trial and then on the model."""

import contextlib
import ctypes
import functools
import io
import logging
import re
import sys
from collections.abc import Callable
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
import onnx_ir as ir
import onnxruntime as ort

from onepixel_fast.classifiers.graph_file import load_graph
from onepixel_fast.classifiers.runtime import CUDA, Device, brief, open_session, out_of_memory, stranded_operators
from onepixel_fast.classifiers.scores import agree
from onepixel_fast.core.edits import Scores
from onepixel_fast.core.errors import InputError

_WRONG = "it gives other scores than the CPU. Update NVIDIA's driver and libraries, or export the model in float32"
_HEAVY = ("Conv", "Gemm", "MatMul", "Classifier")  # parts of the names of operators that do a model's real work
_NO_CARD = (34, 100)  # the driver is a stub; there is no device
_INSTALL = "Install this package's `cuda` extra, or `cuda12` with a driver older than 580"
_REINSTALL = "Run `pip uninstall -y onnxruntime onnxruntime-gpu`, then install this package's `cuda` or `cuda12` extra"
# A convolution runs in cuDNN, a product in cuBLAS, and the rest in ONNX Runtime's own kernels.
_TRIAL_GRAPH = """
    <ir_version: 8, opset_import: ["": 17]>
    trial (float[2, 2, 3, 3] x, float[4, 2, 2, 2] w, float[16, 5] v) => (float[2, 5] y) <int64[2] rows = {1, 0}> {
        map = Conv(x, w)
        bent = Tanh(map)
        picked = Gather(bent, rows)
        flat = Flatten(picked)
        y = MatMul(flat, v)
    }
"""


class CardError(InputError):
    """The device is cuda, and the GPU is at fault rather than the model."""


def choose_device(device: str) -> Device:
    if device not in ("auto", "cpu", "cuda"):
        raise InputError(f"Unknown device {device!r}. Use auto, cpu or cuda; CUDA_VISIBLE_DEVICES picks the GPU.")
    if device == "cpu" or (device == "auto" and not card_count()):
        return "cpu"
    if problem := _trial_problem() if card_count() else "NVIDIA's driver is missing, or shows no card. Run nvidia-smi":
        _give_up(device, problem)
        return "cpu"
    return "cuda"


class CardSession:
    """The untouched graph on the GPU. What does not fit there even in its smallest batch runs on the CPU."""

    def __init__(self, path: Path) -> None:
        self._session = open_session(path, "cuda", threads=1)
        graph = load_graph(path).graph
        self.stranded = stranded_operators(self._session, graph)
        # The CPU computes such a graph in float32, and a GPU as it is written.
        self.in_half = any(value.dtype == ir.DataType.FLOAT16 for value in graph.initializers.values())
        self.spare: ort.InferenceSession | None = None

    def run(self, names: list[str], feed: dict[str, Any], least: bool) -> list[Any]:
        try:
            return self._session.run(names, feed)
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            if not (least and self.spare and out_of_memory(error)):
                raise
            say_once(f"Some of the work runs on the CPU, since the GPU cannot take it: {explain(error)}.")
            return self.spare.run(names, feed)


def proven_session(
    card: CardSession | None,
    path: Path,
    on_cpu: ort.InferenceSession,
    device: str,
    right: Callable[[CardSession], bool],
) -> CardSession | None:
    """`card`, or a new session, if it is `right`. None if the CPU must do the work."""
    try:
        card = card or CardSession(path)
        card.spare = None
        if heavy := [name for name in card.stranded if any(part in name for part in _HEAVY)]:
            problem = f"CUDA cannot run {', '.join(heavy)} in {path.name}. Give a float export of the model"
        elif right(card):
            if card.stranded:
                say_once(
                    f"CUDA cannot run {', '.join(card.stranded)} in {path.name}, so data crosses to the CPU and back, "
                    "which is slow. An export at opset 17 to 21 may cure that."
                )
            card.spare = on_cpu
            return card
        else:
            problem = _WRONG
    except Exception as error:  # the CPU has run this graph, so whatever fails is the GPU's doing
        problem = explain(error)
    _give_up(device, problem)
    return None


def _give_up(device: str, problem: str) -> None:
    """With "auto" the caller goes on, on the CPU. `problem` is a cause and its cure."""
    if device == "cuda":
        raise CardError(
            f"The device is cuda, but no GPU works here: {problem}; or use device='cpu' (--device cpu)."
        ) from None
    say_once(f"Running on the CPU, since the GPU cannot be used: {problem}; device='cpu' (--device cpu) hides this.")


@functools.cache
def say_once(line: str) -> None:
    logging.getLogger(__name__).warning(line)


def matches_cpu(on_card: Scores, on_cpu: Scores, precision: np.dtype[Any]) -> bool:
    """Every comparison of a GPU with the CPU is made here."""
    return agree(on_card, on_cpu, precision)


def explain(error: Exception) -> str:
    """The cause and the cure of a failure on the GPU."""
    text = str(error).lower()
    if out_of_memory(error):
        return "its memory is too full. End other programs on it, or pick another card with CUDA_VISIBLE_DEVICES"
    if "no kernel image" in text or "arch_mismatch" in text:
        return (
            f"ONNX Runtime {ort.__version__} has no code for this card. "
            "Install an onnxruntime-gpu that has; for an older card, try this package's `cuda12` extra"
        )
    if "driver version is insufficient" in text:
        return "NVIDIA's driver is too old for this ONNX Runtime. Update it, or install this package's `cuda12` extra"
    if missing := re.search(r"lib(?:cu|nv)\w+\.so[.\d]*(?=: cannot open)|(?:cu|nv)\w+64_\d+\.dll", str(error)):
        return f"the library {missing[0]} is missing. {_INSTALL}"
    return f"it fails with {brief(error)}. Check NVIDIA's driver. {_INSTALL}"


def card_count() -> int:
    """How many the driver shows to this process. A driver that is out of order counts as one, to be reported."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return 0
    count = ctypes.c_int(1)
    with contextlib.suppress(AttributeError):
        if (driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count))) in _NO_CARD:
            return 0
    return count.value


def _trial_problem() -> str | None:
    """It is run for each model, since a card that was full may be free by then."""
    if CUDA not in ort.get_available_providers():
        return _overwritten() or f"the installed ONNX Runtime is built for the CPU alone. {_REINSTALL}"
    import onnx.parser

    graph, rng = onnx.parser.parse_model(_TRIAL_GRAPH).SerializeToString(), np.random.default_rng(0)
    on_cpu = open_session(graph, "cpu", threads=1)
    feed = {value.name: rng.standard_normal(value.shape, np.float32) for value in on_cpu.get_inputs()}
    complaints = _load_libraries()
    try:
        scores = open_session(graph, "cuda", threads=1).run(None, feed)[0]
    except Exception as error:  # ONNX Runtime's errors share no narrower base
        return _overwritten() or explain(RuntimeError(f"{complaints} {error}"))
    return None if matches_cpu(scores, on_cpu.run(None, feed)[0], scores.dtype) else _WRONG


@functools.cache
def _load_libraries() -> str:
    """ONNX Runtime prints each library that it misses, and does not name them again."""
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        ort.preload_dlls()
    return printed.getvalue()


def _overwritten() -> str | None:
    try:
        versions = [f"{name} {metadata.version(name)}" for name in ("onnxruntime", "onnxruntime-gpu")]
    except metadata.PackageNotFoundError:
        return None
    return f"{' and '.join(versions)} are both installed, and have overwritten each other. {_REINSTALL}"
