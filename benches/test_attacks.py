"""Whole attacks from Python, beside plain ONNX Runtime: speed, time outside the runtime, and memory."""

import subprocess
import sys
import time

import onnxruntime as ort
import pytest

import onepixel_fast as opf
from benches.networks import ALL, BUNDLED, file_of, images_for, network
from benches.support import DEVICE, THREADS, correctly_classified, plain_rate, size
from onepixel_fast.strategies import STRATEGIES


def total(results, field):
    return sum(getattr(result, field) for result in results)


def warmed(name, threads=THREADS, **settings):
    model = network(name, threads)
    opf.attack(model, images_for(model, 1), **settings | {"budget": 20})
    return model


@pytest.mark.parametrize("name", BUNDLED)
def test_the_papers_de_to_its_full_budget(benchmark, record, name):
    model = warmed(name, strategy="de")
    images, labels = correctly_classified(model, size("IMAGES", 8))
    before = plain_rate(model, images[0])
    results = benchmark.pedantic(opf.attack, (model, images, labels), {"strategy": "de", "stop": "never"})
    plain, group = max(before, plain_rate(model, images[0])), f"{name}: the paper's DE"
    queries, evaluations, seconds = total(results, "queries"), total(results, "evaluations"), benchmark.stats.stats.min
    shares = f"cone {evaluations / seconds / plain:.2f}x, memo {queries / evaluations:.2f}x"
    record(group, "plain ONNX Runtime", plain, "images/s", baseline=True)
    record(group, f"{len(images)} images", queries / seconds, "queries/s", note=shares)


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize(("count", "pixels"), [(1, 1), (1000, 1), (16, 3), (16, 5), (16, 20)])
@pytest.mark.parametrize("name", ["allconv", "tiny-mnist"])
def test_each_strategy(timed, record, name, count, pixels, strategy):
    settings = {"pixels": pixels, "strategy": strategy, "stop": "never", "budget": {1: 4000, 16: 500, 1000: 100}[count]}
    model = warmed(name, **settings)
    images, group = images_for(model, count), f"{name}: {count} image(s), {pixels} pixel(s)"
    if strategy == next(iter(STRATEGIES)):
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
def test_share_of_time_inside_onnx_runtime(benchmark, record, monkeypatch, name, strategy):
    """On one thread, so that the parts add up."""
    model, inside = warmed(name, 1, strategy=strategy), []
    images = images_for(model, 8 if name == "allconv" else 64)

    def clocked(method):
        def run(*arguments, **keywords):
            start = time.perf_counter()
            answer = method(*arguments, **keywords)
            inside.append(time.perf_counter() - start)
            return answer

        return run

    for method in "run", "run_with_iobinding":
        monkeypatch.setattr(ort.InferenceSession, method, clocked(getattr(ort.InferenceSession, method)))
    benchmark.pedantic(opf.attack, (model, images), {"strategy": strategy, "budget": 4000, "stop": "never"})
    record(f"{name}: time inside ONNX Runtime", strategy, 100 * sum(inside) / benchmark.stats.stats.min, "%")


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
    if name not in ALL:
        pytest.skip(f"ONEPIXEL_MODELS has no {name}.onnx")
    command = [sys.executable, "-c", PEAK, file_of(name), str(count), "200", DEVICE]
    kilobytes = int(benchmark.pedantic(subprocess.check_output, (command,)))
    record("peak memory", f"{name}, {count} images", kilobytes / 1024, "MB")
