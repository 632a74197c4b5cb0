"""What the benches share: settings from the environment, images, the plain baseline and the table of ratios."""

import functools
import os
import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pytest
from numpy.typing import NDArray
from onnxruntime import SessionOptions
from rich.table import Table

from models_onnx import FOLDER
from onepixel_fast.classifiers.onnx_classifier import OnnxClassifier
from onepixel_fast.classifiers.runtime import open_session, usable_cpus
from onepixel_fast.core.edits import Image, ImageShape
from onepixel_fast.evaluate.timing import measure
from onepixel_fast.model import Model
from onepixel_fast.model.loader import load_model

Labels = NDArray[np.int64]


QUICK = os.environ.get("ONEPIXEL_QUICK", "0") != "0"
slow = pytest.mark.skipif(QUICK, reason="the quick form leaves it out")


def size(name: str, default: int, quick: int | None = None) -> int:
    """A bench's size, which ONEPIXEL_<NAME> overrides."""
    return int(os.environ.get(f"ONEPIXEL_{name}", quick if QUICK and quick else default))


DEVICE = os.environ.get("ONEPIXEL_DEVICE", "cpu")
THREADS = size("THREADS", usable_cpus())
# On one thread, CPU time is as good as wall time, and other programs hardly move it.
CLOCK = time.process_time if (DEVICE, THREADS) == ("cpu", 1) else time.perf_counter
_LONGEST_CALL = 0.6  # seconds
BATCHES = (1, 4, 16, 64, 400) if DEVICE == "cpu" else (64, 400, 2000)


@functools.cache
def named(name: str) -> Model:
    return load_model(name, device=DEVICE, threads=THREADS)


def cifar10() -> tuple[Image, Labels]:
    """The .npz that ONEPIXEL_CIFAR10 names, or else the demo's 20 images."""
    with np.load(os.environ.get("ONEPIXEL_CIFAR10", FOLDER / "demo_images.npz")) as data:
        return data["images"], data["labels"].astype(np.int64)


def correctly_classified(model: Model, count: int) -> tuple[Image, Labels]:
    """Up to `count` such CIFAR-10 images, from row ONEPIXEL_FIRST on."""
    images, labels = (values[size("FIRST", 0) :][: 2 * count + 8] for values in cifar10())
    rows = np.flatnonzero(model.predict(images).argmax(axis=1) == labels)[:count]
    return images[rows], labels[rows]


def _spin_as_stock(options: SessionOptions) -> None:
    options.add_session_config_entry("session.force_spinning_stop", "0")


def best_plain_batch(model: Model, image: Image, seconds: float) -> tuple[int, float, Callable[[], object]]:
    """Plain ONNX Runtime's best batch size, its images a second there, and the call, with its input encoded."""
    shape = ImageShape(*image.shape)
    graph = model.prepare(shape)
    assert isinstance(graph, OnnxClassifier)
    session = open_session(
        graph.path, graph.device, threads=graph.threads, tf32=True, channels_last=True, configure=_spin_as_stock
    )
    tried: list[tuple[int, float, Callable[[], object]]] = []
    for batch in (graph.fixed_batch,) if graph.fixed_batch else BATCHES:
        if tried and batch / tried[-1][1] > _LONGEST_CALL:
            break
        feed = {graph.input_name: graph.encoding(shape)(np.repeat(image[None], batch, axis=0))}
        call = functools.partial(session.run, [graph.output_name], feed)
        call()
        tried.append((batch, batch / measure(call, seconds, CLOCK).seconds, call))
    return max(tried, key=lambda each: each[1])


def plain_rate(model: Model, image: Image, seconds: float = 0.5) -> float:
    return best_plain_batch(model, image, seconds)[1]


@dataclass(frozen=True)
class Figure:
    group: str
    name: str
    value: float
    unit: str  # for "s" less is better; for any other, more
    baseline: bool
    note: str

    def gain_over(self, other: Figure) -> float:
        return other.value / self.value if self.unit == "s" else self.value / other.value


def ratio_table(figures: list[Figure]) -> Table:
    """Each figure beside the best baseline of its group."""
    table = Table("Job", "How", "Figure", "Ratio", "Note", title=f"On {DEVICE}, with {THREADS} CPU thread(s)")
    for group in dict.fromkeys(figure.group for figure in figures):
        members = [figure for figure in figures if figure.group == group]
        baselines = [figure for figure in members if figure.baseline]
        for row, figure in enumerate(members):
            ratio = f"{min(map(figure.gain_over, baselines)):,.2f}x" if baselines else ""
            value = f"{figure.value:,.0f}" if figure.value >= 1000 else f"{figure.value:.3g}"
            table.add_row("" if row else group, figure.name, f"{value} {figure.unit}", ratio, figure.note)
        table.add_section()
    return table
