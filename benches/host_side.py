"""Usage: python host_side.py LIBRARIES MODEL STRATEGY IMAGES. Prints what one evaluation costs the host, as JSON.

It attacks on the stand-in for CUDA, with whichever version of the package this Python has.
"""

import json
import runpy
import sys
import time
from pathlib import Path

import numpy as np

ROUNDS = 3
MEASURES = ("microseconds", "sent", "returned")

libraries, source, strategy, count = sys.argv[1:]
stand_in = runpy.run_path(str(Path(__file__).parents[1] / "tests/cuda/stand_in.py"))
stand_in["load"](libraries)
card = stand_in["Card"]()

import onepixel_fast as opf  # noqa: E402
from onepixel_fast.evaluate.cone.evaluator import ConeEvaluator  # noqa: E402

if (Path(opf.__file__).parent / "classifiers/cuda.py").exists():
    from onepixel_fast.classifiers import cuda

    cuda.matches_cpu = lambda *_: True

model = opf.load_model(source, device="cuda", threads=1)
images = np.random.default_rng(0).integers(0, 256, (int(count), *model.image_shape), dtype=np.uint8)


def reading():
    return np.array([1e6 * time.process_time(), card.sent, card.returned])


def metered(*arguments, scores=ConeEvaluator.scores):
    before = reading()
    answer = scores(*arguments)
    in_evaluator[:] += reading() - before
    return answer


def attack():
    """Every score is zero, so no search ends before its budget."""
    in_evaluator[:], before, plans = 0, reading(), card.plans
    evaluations = sum(result.evaluations for result in opf.attack(model, images, strategy=strategy))
    spent = {"all": reading() - before, "evaluator": in_evaluator}
    figures = {part: dict(zip(MEASURES, (each / evaluations).tolist(), strict=True)) for part, each in spent.items()}
    return figures | {"plans": card.plans - plans}


in_evaluator, ConeEvaluator.scores = np.zeros(len(MEASURES)), metered
attack()
print(json.dumps(min((attack() for _ in range(ROUNDS)), key=lambda figures: figures["all"]["microseconds"])))
