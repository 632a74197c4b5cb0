"""What only a GPU can show. benches/gpu.sh runs these with the tests and the other benches."""

import subprocess

import numpy as np
import pytest

import onepixel_fast as opf
from benches.networks import BUNDLED, MAIN, network
from benches.support import DEVICE, correctly_classified, size
from onepixel_fast.classifiers.runtime import operators_on_cpu

pytestmark = pytest.mark.skipif(DEVICE != "cuda", reason="needs ONEPIXEL_DEVICE=cuda")

SAMPLE_BUSY = ["nvidia-smi", "--id=0", "--query-gpu=utilization.gpu", "--format=csv,noheader,nounits", "--loop-ms=100"]


@pytest.mark.parametrize("name", [name for name in MAIN if name in (*BUNDLED, "resnet18", "resnet32")])
def test_no_node_runs_on_the_cpu(name):
    model = network(name)
    plan = model.plan(model.image_shape, 1)
    assert (model.device, plan.kind) == ("cuda", "cone"), plan.notes
    assert not operators_on_cpu(plan.path.cone) | operators_on_cpu(plan.path.clean.session)


def test_the_de_keeps_the_gpu_busy(benchmark, record):
    model = network("allconv")
    images, labels = correctly_classified(model, size("IMAGES", 200))
    opf.attack(model, images, labels, strategy="de", budget=800)
    with subprocess.Popen(SAMPLE_BUSY, stdout=subprocess.PIPE, text=True) as sampler:
        try:
            benchmark.pedantic(opf.attack, (model, images, labels), {"strategy": "de", "stop": "never"})
        finally:
            sampler.terminate()
        record("allconv: the paper's DE", "GPU busy", np.mean([float(line) for line in sampler.stdout]), "%")


def test_findings_agree_with_the_cpu():
    """TF32 can steer a search differently, so the rates must be close and every finding must hold."""
    gpu, cpu = network("allconv"), opf.load_model("allconv", device="cpu")
    images, labels = correctly_classified(cpu, 100)
    ours, theirs = (opf.attack(model, images, labels, budget=1000) for model in (gpu, cpu))
    assert sum(one.status != other.status for one, other in zip(ours, theirs, strict=True)) <= 2
    found = [result for result in ours if result.status == "fooled"]
    answers = cpu.predict(np.stack([result.apply(images[result.index]) for result in found])).argmax(axis=1)
    assert answers.tolist() == [result.predicted for result in found]
