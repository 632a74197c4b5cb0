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

libraries, source, strategy, count = sys.argv[1:]
stand_in = runpy.run_path(str(Path(__file__).parents[1] / "tests/cuda/stand_in.py"))
stand_in["load"](libraries)
card = stand_in["Card"]()

import onepixel_fast as opf  # noqa: E402

if (Path(opf.__file__).parent / "classifiers/cuda.py").exists():
    from onepixel_fast.classifiers import cuda

    cuda.matches_cpu = lambda *_: True

model = opf.load_model(source, device="cuda", threads=1)
images = np.random.default_rng(0).integers(0, 256, (int(count), *model.image_shape), dtype=np.uint8)


def attack():
    """Every score is zero, so no search ends before its budget."""
    sent, returned, plans, start = card.sent, card.returned, card.plans, time.process_time()
    evaluations = sum(result.evaluations for result in opf.attack(model, images, strategy=strategy))
    return {
        "microseconds": 1e6 * (time.process_time() - start) / evaluations,
        "sent": (card.sent - sent) / evaluations,
        "returned": (card.returned - returned) / evaluations,
        "plans": card.plans - plans,
        "evaluations": evaluations,
    }


attack()
print(json.dumps(min((attack() for _ in range(ROUNDS)), key=lambda figures: figures["microseconds"])))
