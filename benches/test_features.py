"""Each feature through Python and the command line, on NiN, at the usual size and at ten times that.

A ratio near 1 between the sizes means that the cost of an image is flat; above 1, start-up has been spread.
"""

import itertools
import subprocess
import sys

import numpy as np
import onnx
import PIL.Image
import pytest

import onepixel_fast as opf
from benches.networks import file_of
from benches.support import QUICK, THREADS, cifar10, named, size
from onepixel_fast.evaluate.timing import measure

USUAL, BUDGET = size("FEATURE_IMAGES", 40), 30
ATTACK = ["--budget", BUDGET, "--no-check-accuracy", "--threads", THREADS]
OPTIONS = {"budget": BUDGET, "check_accuracy": False}


def command(*words):
    subprocess.run([sys.executable, "-m", "onepixel_fast", *map(str, words)], check=True, capture_output=True)


def top_three(images):
    rows = named("nin").predict(images)
    return [{int(index): row[index] for index in np.argsort(-row)[:3]} for row in rows]


def nin_ending_in(path, weights):
    """NiN's logits times a matrix, so that the other rules can be timed on the same work."""
    model = onnx.load(file_of("nin"))
    last, (output,) = model.graph.node[-1], model.graph.output
    logits = last.input[0] if last.op_type == "Softmax" else output.name
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights.astype(np.float32), "mixing"))
    model.graph.node.append(onnx.helper.make_node("MatMul", [logits, "mixing"], ["mixed"]))
    model.graph.node.append(onnx.helper.make_node("Sigmoid", ["mixed"], ["sigmoids"]))
    output.CopyFrom(onnx.helper.make_tensor_value_info("sigmoids", onnx.TensorProto.FLOAT, ["n", weights.shape[1]]))
    onnx.save(model, path)
    return path


def features(folder, images, labels):
    model, runs = named("nin"), (folder / f"run{number}" for number in itertools.count())
    array, photos, before, after = (folder / name for name in ("images.npz", "photos", "before", "after"))
    np.savez(array, images=images, labels=labels)
    photos.mkdir()
    for index, image in enumerate(images):
        PIL.Image.fromarray(image).resize((96 + index % 7, 80)).save(photos / f"{index}.png")
    results = opf.attack(model, array, out=before, **OPTIONS)
    opf.attack(model, array, out=after, seed=1, **OPTIONS)
    service = opf.load_model(top_three, classes=10, batch_size=32)
    np.save(unlabelled := folder / "images.npy", images)
    mixing = np.random.default_rng(0).normal(0, 0.1, (10, 10))
    binary, tagger = nin_ending_in(folder / "binary.onnx", mixing[:, :1]), nin_ending_in(folder / "tags.onnx", mixing)
    cutting, tagging = opf.load_model(binary, threshold=0.2, threads=THREADS), opf.load_model(tagger, threads=THREADS)
    for each in cutting, tagging:
        opf.attack(each, images[:1], budget=1)  # plans, as the runs above have for NiN
    return {
        ("one class", "Python"): lambda: opf.attack(model, array, out=next(runs), **OPTIONS),
        ("one class", "command"): lambda: command("attack", "nin", array, "--out", next(runs), *ATTACK),
        ("threshold", "Python"): lambda: opf.attack(cutting, unlabelled, out=next(runs), **OPTIONS),
        ("threshold", "command"): lambda: command(
            "attack", binary, unlabelled, "--threshold", 0.2, "--out", next(runs), *ATTACK
        ),
        ("tags", "Python"): lambda: opf.attack(tagging, unlabelled, out=next(runs), **OPTIONS),
        ("tags", "command"): lambda: command("attack", tagger, unlabelled, "--out", next(runs), *ATTACK),
        ("top 3", "Python"): lambda: opf.attack(model, array, top=3, out=next(runs), **OPTIONS),
        ("top 3", "command"): lambda: command("attack", "nin", array, "--top", 3, "--out", next(runs), *ATTACK),
        ("audit", "Python"): lambda: opf.audit(model, array, pixels=10, out=next(runs), **OPTIONS),
        ("audit", "command"): lambda: command("audit", "nin", array, "--pixels", 10, "--out", next(runs), *ATTACK),
        ("original space", "Python"): lambda: opf.attack(model, photos, space="original", out=next(runs), **OPTIONS),
        ("original space", "command"): lambda: command(
            "attack", "nin", photos, "--space", "original", "--out", next(runs), *ATTACK
        ),
        ("compare", "Python"): lambda: str(opf.compare(before, after)),
        ("compare", "command"): lambda: command("report", before, after, "--out", folder / "both.html"),
        ("adversarial", "Python"): lambda: results.adversarial(array),
        ("a service", "Python"): lambda: opf.attack(service, array, **OPTIONS),
    }


@pytest.mark.parametrize("count", [USUAL] if QUICK else [USUAL, 10 * USUAL])
def test_each_feature(record, tmp_path, count):
    images, labels = (np.resize(values, (count, *values.shape[1:])) for values in cifar10())
    for (feature, interface), run in features(tmp_path, images, labels).items():
        seconds = measure(run).seconds
        group, usual = f"{feature}, {interface}", count == USUAL
        record(group, f"{count:,} images", count / seconds, "images/s", baseline=usual, note=f"{seconds:.2f} s")
