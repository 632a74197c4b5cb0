"""Editing photos as given, beside editing the model's input; and the memory that a 12-megapixel photo takes.

    ONEPIXEL_MODELS=exports ONEPIXEL_PHOTOS=imagenet pytest benches/test_original.py

The first folder holds resnet18.onnx, which takes ImageNet's mean and std. ONEPIXEL_IMAGES sets how many photos are
attacked, and ONEPIXEL_BUDGET the queries for each.
"""

import functools
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import PIL.Image
import pytest

import onepixel_fast as opf
from benches.support import DEVICE, THREADS, size, slow
from onepixel_fast.data.images.folders import PICTURE_SUFFIXES
from onepixel_fast.evaluate.timing import measure

MODEL, PHOTOS = Path(os.environ.get("ONEPIXEL_MODELS", ""), "resnet18.onnx"), os.environ.get("ONEPIXEL_PHOTOS")
IMAGES, BUDGET = size("IMAGES", 8, quick=2), size("BUDGET", 500, quick=100)
TIMM = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225), "filter": "bicubic", "crop_fraction": 0.95}
SEARCHES = {
    "guided, 1 pixel": {},
    "guided, 10 pixels": {"pixels": 10},
    "de, 3 pixels": {"pixels": 3, "strategy": opf.DE(population=100)},
    "screened, fewest": {"pixels": 100, "strategy": "screened", "fewest": True, "budget": BUDGET // 4},
}

pytestmark = pytest.mark.skipif(not (PHOTOS and MODEL.exists()), reason="Set ONEPIXEL_MODELS and ONEPIXEL_PHOTOS.")


@functools.cache
def attacker():
    model = opf.load_model(MODEL, device=DEVICE, threads=THREADS, **TIMM)
    return functools.partial(opf.attack, model, budget=BUDGET, stop="never")


def photos():
    return sorted(path for path in Path(PHOTOS).iterdir() if path.suffix.lower() in PICTURE_SUFFIXES)[:IMAGES]


@pytest.mark.parametrize("space", ["input", "original"])
@pytest.mark.parametrize("search", SEARCHES)
def test_queries_a_second(timed, search, space):
    attack = functools.partial(attacker(), space=space, **SEARCHES[search])
    attack(photos()[:1], budget=10)
    results = timed(
        f"resnet18: {search}",
        space,
        functools.partial(attack, photos()),
        work=lambda results: sum(result.queries for result in results),
        unit="queries",
        rounds=1,
        baseline=space == "input",
        note=lambda results: f"fools {len(results.successes())} of {len(results)}",
    )
    assert results.setup.fast_path.cone


def attack_and_measure(folder, search):
    options = {"space": "original", "out": folder / "run", **SEARCHES[search]}
    seconds, results = measure(lambda: attacker()(folder / "photos", **options))
    # getrusage would count what the parent held when it started this process.
    peak = Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]
    return int(peak) * 1024, seconds, [result.attacked for result in results]


@slow
@pytest.mark.skipif(not Path("/proc/self/status").exists(), reason="It reads Linux's count of memory.")
@pytest.mark.parametrize("search", SEARCHES)
def test_memory_of_12_megapixel_photos(record, tmp_path, search):
    (tmp_path / "photos").mkdir()
    for path in photos()[:3]:
        PIL.Image.open(path).convert("RGB").resize((4000, 3000)).save(tmp_path / "photos" / f"{path.stem}.jpg")
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
        peak, seconds, attacked = fresh.submit(attack_and_measure, tmp_path, search).result()
    record("resnet18: 12-megapixel photos", search, peak / 1e9, "GB", note=f"{len(attacked)} in {seconds:.0f} s")
    assert all(attacked)
    assert peak < 2e9
