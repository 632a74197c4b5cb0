"""The one-class searches beside the released version's: the same successes, and CPU seconds on one thread."""

import json
import os
import sys

import numpy as np
import pytest

from benches.networks import file_of, images_for, network
from benches.sides import needs, side
from benches.support import slow

JOBS = {  # network, images, options
    "allconv, guided": ("allconv", 40, {"budget": 500}),
    "allconv, guided, 3 pixels, targeted": ("allconv", 20, {"budget": 500, "pixels": 3, "target": 3}),
    "allconv, de": ("allconv", 8, {"strategy": "de", "budget": 4000}),
    "allconv, sparse-rs": ("allconv", 32, {"strategy": "sparse-rs", "budget": 500}),
    "tiny-mnist, guided": ("tiny-mnist", 100, {"budget": 1000}),
    "tiny-mnist, de": ("tiny-mnist", 100, {"strategy": "de", "budget": 4000}),
}


@slow
@needs("ONEPIXEL_RELEASED")
@pytest.mark.parametrize("job", JOBS)
def test_beside_the_release(record, tmp_path, job):
    name, count, options = JOBS[job]
    images, path = images_for(network(name), count), tmp_path / "images.npz"
    np.savez(path, images=images, labels=network(name).predict(images).argmax(axis=1), mean=0.0, std=1.0)
    pythons = {"released": os.environ["ONEPIXEL_RELEASED"], "this version": sys.executable}
    arguments = "fewest_side.py", file_of(name), path, "attack", json.dumps(options)
    turns = [{who: side(python, *arguments) for who, python in pythons.items()} for _ in range(2)]
    for who in pythons:
        figures = min((turn[who] for turn in turns), key=lambda figures: figures["seconds"])
        note = f"fools {sum(map(bool, figures['pixels']))} of {count} in {sum(figures['queries']):,} queries"
        record(job, who, figures["seconds"], "s", baseline=who == "released", note=note)
