"""A first run that needs nothing: a bundled network, bundled images, and a picture of each success."""

from os import PathLike
from pathlib import Path

import numpy as np

from models_onnx import FOLDER
from onepixel_fast.api.attack import attack
from onepixel_fast.api.demo.cards import draw_overview, draw_success
from onepixel_fast.api.progress import Progress
from onepixel_fast.core.results import Results
from onepixel_fast.model.loader import load_model

NETWORK = "allconv"
IMAGES = FOLDER / "demo_images.npz"
BUDGET = 500
OVERVIEW, PICTURES = "demo.png", "pictures"


def run_demo(
    out: str | PathLike[str], *, device: str = "auto", threads: int | None = None, progress: Progress | None = None
) -> Results:
    """Writes an ordinary run folder, with the pictures added. A second call finds the run finished."""
    out, model = Path(out).expanduser(), load_model(NETWORK, device=device, threads=threads)
    results = attack(model, IMAGES, budget=BUDGET, out=out, check_accuracy=False, progress=progress)
    with np.load(IMAGES) as data:
        images = data["images"]
    (out / PICTURES).mkdir(exist_ok=True)
    cards = []
    for result in sorted(results.successes(), key=lambda result: -(result.confidence or 0)):
        before, after = results.class_name(result.label), results.class_name(result.predicted)
        cards.append(draw_success(images[result.index], result, before, after))
        cards[-1].save(out / PICTURES / f"{result.index:02}-{before}-to-{after}.png")
    if cards:
        draw_overview(cards).save(out / OVERVIEW, optimize=True)
    return results
