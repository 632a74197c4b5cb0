"""Whole attacks from Python, beside plain ONNX Runtime: speed, time outside the runtime, and memory."""

import subprocess
import sys

import onnxruntime as ort
import pytest

import onepixel_fast as opf
from benches.networks import ALL, file_of, images_for, network
from benches.support import DEVICE, QUICK, THREADS, plain_rate
from onepixel_fast import strategies
from onepixel_fast.evaluate.timing import measure

STRATEGIES = [name for name in strategies.STRATEGIES if name != "screened"]  # whose work is not in its queries
JOBS = [(1, 1), (16, 5)] if QUICK else [(1, 1), (1000, 1), (16, 3), (16, 5), (16, 20)]  # images and pixels


def total(results, field):
    return sum(getattr(result, field) for result in results)


def warmed(name, threads=THREADS, **settings):
    model = network(name, threads)
    opf.attack(model, images_for(model, 1), **settings | {"budget": 20})
    return model


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize(("count", "pixels"), JOBS)
@pytest.mark.parametrize("name", ["allconv", "tiny-mnist"])
def test_each_strategy(timed, record, name, count, pixels, strategy):
    settings = {"pixels": pixels, "strategy": strategy, "stop": "never", "budget": {1: 4000, 16: 500, 1000: 100}[count]}
    model = warmed(name, **settings)
    images, group = images_for(model, count), f"{name}: {count} image(s), {pixels} pixel(s)"
    if strategy == STRATEGIES[0]:
        record(group, "plain ONNX Runtime", plain_rate(model, images[0], seconds=0.2), "images/s", baseline=True)
    timed(
        group,
        strategy,
        lambda: opf.attack(model, images, **settings),
        work=lambda results: total(results, "queries"),
        unit="queries",
        rounds=1,
    )


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("name", ["allconv", "tiny-mnist"])
def test_share_of_time_inside_onnx_runtime(record, monkeypatch, name, strategy):
    """On one thread, so that the parts add up."""
    model, inside = warmed(name, 1, strategy=strategy), []
    images = images_for(model, 4 if name == "allconv" else 64)

    def clocked(method):
        def run(*arguments, **keywords):
            seconds, answer = measure(lambda: method(*arguments, **keywords))
            inside.append(seconds)
            return answer

        return run

    for method in "run", "run_with_iobinding":
        monkeypatch.setattr(ort.InferenceSession, method, clocked(getattr(ort.InferenceSession, method)))
    seconds, _ = measure(lambda: opf.attack(model, images, strategy=strategy, budget=4000, stop="never"))
    record(f"{name}: time inside ONNX Runtime", strategy, 100 * sum(inside) / seconds, "%")


PEAK = """
import pathlib, re, sys, numpy, onepixel_fast as opf
path, count, budget, device = sys.argv[1:]
model = opf.load_model(path, device=device)
images = numpy.random.default_rng(0).integers(0, 256, (int(count), *model.image_shape), dtype=numpy.uint8)
opf.attack(model, images, budget=int(budget))
print(re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize(("name", "count"), [("allconv", 100), ("allconv", 1000), ("vgg16-224", 12)])
def test_peak_memory(benchmark, record, name, count):
    if name not in ALL or (QUICK and count == 1000):
        pytest.skip(f"it needs {name}.onnx in ONEPIXEL_MODELS, and the full form")
    command = [sys.executable, "-c", PEAK, file_of(name), str(count), "200", DEVICE]
    kilobytes = int(benchmark.pedantic(subprocess.check_output, (command,)))
    record("peak memory", f"{name}, {count} images", kilobytes / 1024, "MB")
