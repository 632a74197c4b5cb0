"""`audit` beside the released `fewest` search and sigma-zero: CPU seconds on one thread, and the pixels needed.

Each side runs in a process of its own, with its loading and planning counted.
"""

import json
import os
import sys

import numpy as np
import pytest

from benches.photos import MOST_PIXELS, correct_photos, mean_pixels, model_path, normalisation
from benches.sides import needs, side
from benches.support import correctly_classified, named, size, slow
from models_onnx import FOLDER

pytestmark = slow

RELEASED_BUDGETS = {
    "resnet18": 10_000,
    "resnet50": 10_000,
    "efficientnet-b0": 10_000,
    "convnext-atto": 10_000,
    "vit": 1000,
}


def released(model, photos, budget, kept_as=None):
    options = json.dumps({"pixels": MOST_PIXELS, "fewest": True, "budget": budget})
    return side(os.environ["ONEPIXEL_RELEASED"], "fewest_side.py", model, photos, "attack", options, kept_as=kept_as)


def audit(model, photos):
    return side(sys.executable, "fewest_side.py", model, photos, "audit", json.dumps({"pixels": MOST_PIXELS}))


def show(record, group, name, figures, baseline=False):
    peak = f"; peak {figures['peak_bytes'] / 1e9:.2f} GB" if "peak_bytes" in figures else ""
    note = f"{mean_pixels(figures['pixels']):.3f} pixels: {figures['pixels'][:12]}{peak}"
    record(group, name, figures["seconds"], "s", baseline=baseline, note=note)


@needs("ONEPIXEL_RELEASED", "ONEPIXEL_MODELS", "ONEPIXEL_PHOTOS")
@pytest.mark.parametrize("name", RELEASED_BUDGETS)
def test_real_networks(record, tmp_path, name):
    photos, first, count, budget = (
        tmp_path / "photos.npz",
        size("FIRST_PHOTO", 60),
        size("IMAGES", 8),
        RELEASED_BUDGETS[name],
    )
    np.savez(photos, **correct_photos(name, slice(first, None), count), **normalisation(name))
    group, ours, sample = f"Fewest pixels, {name}", audit(model_path(name), photos), f"{first}-{count}"
    show(
        record,
        group,
        f"released, budget {budget:,}",
        released(model_path(name), photos, budget, f"{name}-{sample}"),
        True,
    )
    show(record, group, "audit", ours)
    if name == "resnet18" and (python := os.environ.get("ONEPIXEL_TIMM")):
        for steps in (100, 1000):
            theirs = side(
                python, "sigma_zero_side.py", "resnet18.a1_in1k", photos, steps, kept_as=f"sigma-zero-{steps}-{sample}"
            )
            show(record, f"{group}, white box, {steps:,} steps", "sigma-zero", theirs, True)
            show(record, f"{group}, white box, {steps:,} steps", "audit", ours)


@needs("ONEPIXEL_RELEASED")
@pytest.mark.parametrize("name", ["allconv", "nin", "vgg16", "function:nin"])
def test_small_networks_in_the_same_time(record, tmp_path, name):
    """The released search's budget is raised until it takes at least as long as `audit` did."""
    kind, _, network = name.rpartition(":")
    photos, model = tmp_path / "images.npz", f"{kind}{':' * bool(kind)}{FOLDER / network}.onnx"
    images, labels = correctly_classified(named(network), size("IMAGES", 8))
    np.savez(photos, images=images, labels=labels, mean=0.0, std=1.0)
    ours, budget = audit(model, photos), 2000
    while (theirs := released(model, photos, budget))["seconds"] < ours["seconds"]:
        budget = int(1.3 * budget * ours["seconds"] / theirs["seconds"])
    show(record, f"Fewest pixels, {name}", f"released, budget {budget:,}", theirs, True)
    show(record, f"Fewest pixels, {name}", "audit", ours)
