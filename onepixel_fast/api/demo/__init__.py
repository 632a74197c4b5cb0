"""A first run that needs nothing: a bundled network, bundled images, and a picture of each success."""

from pathlib import Path

from models_onnx import FOLDER
from onepixel_fast.api.attack import Progress, attack_input
from onepixel_fast.api.demo.cards import draw_overview, draw_success
from onepixel_fast.api.inputs import cases_for
from onepixel_fast.core.results import Results
from onepixel_fast.engine.settings import Settings
from onepixel_fast.model import Model

NETWORK = "allconv"
IMAGES = FOLDER / "demo_images.npz"
BUDGET = 500
OVERVIEW, PICTURES = "demo.png", "pictures"


def run_demo(model: Model, out: Path, progress: Progress | None = None) -> Results:
    """Writes an ordinary run folder, with the pictures added. A second call finds the run finished."""
    cases = cases_for(model, IMAGES)
    results = attack_input(model, cases, Settings.of(budget=BUDGET), out=out, progress=progress)
    (out / PICTURES).mkdir(exist_ok=True)
    cards = []
    for result in sorted(results.successes(), key=lambda result: -(result.confidence or 0)):
        image = cases[result.index].image
        assert image is not None
        before, after = results.class_name(result.label), results.class_name(result.predicted)
        cards.append(draw_success(image, result, before, after))
        cards[-1].save(out / PICTURES / f"{result.index:02}-{before}-to-{after}.png")
    if cards:
        draw_overview(cards).save(out / OVERVIEW, optimize=True)
    return results
