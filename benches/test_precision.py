"""Whole attacks in reduced precision, beside exact ones on the same images: their successes and their time."""

import os
from functools import partial

import numpy as np
import pytest

import onepixel_fast as opf
from benches.photos import labelled_photos, model_path, normalisation
from benches.support import CLOCK, DEVICE, THREADS, correctly_classified, named, size, slow
from onepixel_fast.evaluate.timing import measure

IMAGES = size("PRECISION_IMAGES", 100)
JOBS = {
    "allconv, de, 3 pixels": {"strategy": "de", "pixels": 3, "budget": 2400},
    "allconv, random": {"strategy": "random", "budget": 1000},
    "allconv, sparse-rs, 3 pixels": {"strategy": "sparse-rs", "pixels": 3, "budget": 500},
    "resnet18, screened, 10 pixels": {"strategy": "screened", "pixels": 10, "budget": 30},
}


def model_and_images(name):
    if name == "allconv":
        return named(name), correctly_classified(named(name), IMAGES)[0]
    if not (model_path(name).exists() and "ONEPIXEL_PHOTOS" in os.environ):
        pytest.skip("it needs ONEPIXEL_MODELS and ONEPIXEL_PHOTOS")
    model = opf.load_model(model_path(name), device=DEVICE, threads=THREADS, **normalisation(name))
    return model, np.stack([image for image, _ in labelled_photos(slice(IMAGES))])


@slow
@pytest.mark.parametrize("job", JOBS)
def test_beside_exact(record, job):
    model, images = model_and_images(job.split(",")[0])
    for precision in "exact", "auto":
        attack = partial(opf.attack, model, precision=precision, **JOBS[job])
        attack(images[:1], budget=1)
        seconds, results = measure(partial(attack, images), 0, CLOCK)
        note = f"fools {len(results.successes())} of {len(results)}"
        note += f", with {np.mean([len(result.edits) for result in results.successes()]):.2f} pixels"
        record(job, results.setup.fast_path.precision, seconds, "s", baseline=precision == "exact", note=note)
