import re
from pathlib import Path

import numpy as np
import PIL.Image

import onepixel_fast as opf
from onepixel_fast.api import demo
from tests.support.inputs import save_brightest_channel, tinted


def test_inspect_shows_what_was_understood(onepixel):
    ran = onepixel("inspect allconv --device cpu --threads 1")
    assert ran.exit_code == 0
    for fact in (
        "Device +cpu, 1 thread",
        r"image: float32 \(n, 3, 32, 32\), NCHW",
        "probabilities",
        r"Classes +10 \(airplane",
        "Evaluator +cone",
        r"\d evaluations a second",
    ):
        assert re.search(fact, ran.stdout), fact


def test_inspect_measures_accuracy_and_names_better_preprocessing(onepixel):
    save_brightest_channel(Path("bgr.onnx"), order=(2, 1, 0))
    labels = np.arange(60) % 3
    np.savez("many.npz", images=tinted(labels, lead=40), labels=labels)
    ran = onepixel("inspect bgr.onnx many.npz")
    assert ran.exit_code == 0
    assert re.search(r"Clean accuracy +33.3% \(20 of 60.*near chance", ran.stdout)
    assert re.search(r"Scores better .*--bgr .*100.0%", ran.stdout)


def test_the_demo_needs_no_options_and_can_be_run_twice(onepixel):
    first, second = onepixel("demo"), onepixel("demo")
    assert (first.exit_code, second.exit_code, second.stdout) == (0, 0, first.stdout)
    out = Path("onepixel-demo")
    successes = opf.load_results(out).successes()
    assert len(successes) == len(list((out / demo.PICTURES).iterdir())) >= 3
    assert (out / demo.OVERVIEW).is_file()

    model, images = opf.load_model("allconv"), np.load(demo.IMAGES)["images"]
    for result in successes:
        saved = np.asarray(PIL.Image.open(out / result.png))
        assert (saved != images[result.index]).any(axis=2).sum() == 1
        assert model.predict(saved[None]).argmax() != result.label
        (picture,) = (out / demo.PICTURES).glob(f"{result.index:02}-*")
        shown = {colour for _, colour in PIL.Image.open(picture).getcolors(2**24)}
        assert {tuple(result.edits[0, 2:]), tuple(result.replaced[0, 2:])} <= shown
