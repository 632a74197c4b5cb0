"""Writing, loading, resuming, verifying and reporting a run, at the usual size and at ten times that.

The results are made up, so that only the run folder is timed: every third image is a success against a linear model.
A ratio of 1 between the sizes means that the cost per result is flat.
"""

import functools
import json
import shutil
import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import pytest

import onepixel_fast as opf
from benches.support import size
from onepixel_fast.core.case import Case, Finished
from onepixel_fast.core.edits import ImageShape, apply_edits, original_colours
from onepixel_fast.core.result import Result
from onepixel_fast.engine import Settings
from onepixel_fast.runs import is_run, open_run
from tests.runs.version_1.record import HERE as VERSION_1

USUAL = size("RESULTS", 10_000, quick=500)
EDIT = np.array([[0, 0, 255, 255, 255]], np.int32)
HISTORY = tuple((400 * step, -8.0 + step / 3) for step in range(1, 9))


def corner(images):
    return np.stack([np.full(len(images), 2.0), images[:, 0, 0, 0] / 64], axis=1)


MODEL = opf.load_model(corner)


@functools.cache
def finished(count):
    image = np.random.default_rng(0).integers(0, 128, (32, 32, 3), dtype=np.uint8)
    clean, edited = MODEL.predict(np.stack([image, apply_edits(image, EDIT)])).tolist()
    shared = {"label": 0, "target": None, "edits": EDIT, "replaced": original_colours(image, EDIT), "history": HISTORY}
    shared |= {"predicted": 1, "confidence": edited[1], "clean_classes": (0, 1), "clean_probabilities": tuple(clean)}
    shared |= {"image_shape": ImageShape(*image.shape), "clean_right": True, "budget": 3200}
    return [
        Finished(
            Case(index, str(index), image, 0),
            [Result(index, str(index), status="not_found" if index % 3 else "fooled", queries=3200, **shared)],
        )
        for index in range(count)
    ]


@dataclass
class Cases:
    indices: range

    def at(self, index):
        return finished(len(self))[index].case

    def __len__(self):
        return len(self.indices)


def write(folder, count):
    """Begin the run, or resume it."""
    model, settings = MODEL.describe(), Settings.of(budget=3200).describe() | {"target": None}
    inputs = {"count": count, "sha256": None, "image_shape": [32, 32, 3], "resize": model["resize"]}
    inputs |= {"labelled": True, "order": "input"}
    with open_run(
        folder, model=model, device="cpu", settings=settings, inputs=inputs, cases=Cases(range(count))
    ) as run:
        for each in finished(count):
            if not run.found(each.case.index):
                run.write(each, "classes")
        return len(run.results())


@pytest.fixture(scope="module", params=[USUAL, 10 * USUAL])
def run(request, tmp_path_factory):
    finished(request.param)
    return tmp_path_factory.mktemp("run"), request.param


JOBS = {
    "write": lambda folder, count: write(folder, count) == count,
    "load": lambda folder, count: len(opf.load_results(folder)) == count,
    "resume": lambda folder, count: write(folder, count) == count,
    "verify": lambda folder, count: opf.verify_run(folder, MODEL).passed,
    "report": lambda folder, count: opf.write_report(folder).stat().st_size < 10_000_000,
}


@pytest.mark.parametrize("job", JOBS)
def test_run_folder(timed, run, job):
    folder, count = run
    if job != "write" and not is_run(folder):  # it was left out with -k
        write(folder, count)
    options = {"work": count, "unit": "results", "rounds": 1, "baseline": count == USUAL}
    assert timed(f"run folder: {job}", f"{count:,} results", lambda: JOBS[job](folder, count), **options)


@pytest.mark.parametrize("interface", ["Python", "command"])
@pytest.mark.parametrize("count", [USUAL, 10 * USUAL])
def test_reporting_a_version_1_folder(timed, tmp_path, count, interface):
    """One recorded miss, repeated. The time includes migrating every line."""
    folder = shutil.copytree(VERSION_1 / "runs" / "folders", tmp_path / "run")
    lines = map(json.loads, (folder / "results.jsonl").read_text().splitlines())
    miss = next(line for line in lines if line["status"] == "not_found")
    misses = (json.dumps(miss | {"index": index, "id": str(index)}) + "\n" for index in range(count))
    (folder / "results.jsonl").write_text("".join(misses))
    manifest = json.loads((folder / "run.json").read_text())
    manifest["inputs"]["count"] = count
    (folder / "run.json").write_text(json.dumps(manifest))
    report = {
        "Python": lambda: opf.write_report(folder),
        "command": lambda: subprocess.run([sys.executable, "-m", "onepixel_fast", "report", folder], check=True),
    }[interface]
    options = {"work": count, "unit": "results", "rounds": 1, "baseline": count == USUAL}
    timed(f"version 1 folder: report, {interface}", f"{count:,} results", report, **options)
    assert len(opf.load_results(folder)) == count
