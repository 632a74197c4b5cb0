"""What only a GPU can show. benches/gpu.sh runs these with the tests and the other benches."""

import subprocess
from functools import partial

import numpy as np
import pytest

import onepixel_fast as opf
from benches.networks import BUNDLED, MAIN, images_for, network
from benches.support import DEVICE, correctly_classified, size
from onepixel_fast.evaluate.checks import random_edits
from onepixel_fast.evaluate.cone.costs import COSTS
from onepixel_fast.evaluate.cone.evaluator import ConePath
from onepixel_fast.evaluate.paths import Simplified
from tests.evaluate import blocks, transformers
from tests.evaluate.reference import assert_path_is_exact, assert_same_scores, forced_cone
from tests.evaluate.test_screen import small_resnet
from tests.support.graphs import Net

pytestmark = pytest.mark.skipif(DEVICE != "cuda", reason="needs ONEPIXEL_DEVICE=cuda")

SAMPLE_BUSY = ["nvidia-smi", "--id=0", "--query-gpu=utilization.gpu", "--format=csv,noheader,nounits", "--loop-ms=100"]


@pytest.mark.parametrize("name", [name for name in MAIN if name in (*BUNDLED, "resnet18", "resnet32")])
def test_nothing_is_left_to_the_cpu(name):
    """A cone that gains little must win a race, so only the bundled networks with wide maps are sure of one."""
    model = network(name)
    plan = model.plan(model.image_shape, 1)
    assert (model.device, plan.fault, plan.notes.get("Left to the CPU")) == (DEVICE, None, None), plan.notes
    assert isinstance(plan.path, ConePath), plan.notes  # a cone, or one that only paints
    assert plan.kind == "cone" or name not in ("allconv", "nin"), plan.notes


@pytest.mark.parametrize("block", blocks.BLOCKS, ids=lambda block: block.__name__)
def test_each_block_gives_the_cpus_scores(block, tmp_path):
    net = Net(0)
    path = net.save(net.average_head(block(net, net.conv(net.image, 4))), tmp_path / "net.onnx")
    cone, _ = forced_cone(opf.load_model(path, device=DEVICE))
    for pixels in 1, 4:
        assert_path_is_exact(cone, opf.load_model(path, device="cpu"), pixels=pixels, tolerance=1e-3)


@pytest.mark.parametrize("write", [small_resnet, partial(transformers.transformer, transformers.timm)])
def test_a_screen_gives_the_cpus_scores(write, tmp_path, monkeypatch):
    monkeypatch.setitem(COSTS, "cpu", COSTS["cuda"])
    path, answers = write(tmp_path / "net.onnx"), []
    for model in (opf.load_model(path, device=device) for device in (DEVICE, "cpu")):
        simplified = Simplified(model.classifier, model.image_shape, exact=True)
        evaluator = simplified.cone(simplified.screens()[-1], 1).evaluator(1)
        evaluator.load(0, images_for(model, 1)[0])
        answers.append(evaluator.scores(np.zeros(50, np.int32), random_edits(model.image_shape, 50, 1)))
    assert_same_scores(*answers, tolerance=1e-3)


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
