"""Success against queries and against seconds, for every strategy on the same images.

ONEPIXEL_NETWORKS and ONEPIXEL_JOBS (such as "1-untargeted,3-targeted") choose the cases, ONEPIXEL_IMAGES their size.
Plots go to the folder ONEPIXEL_PLOTS.
"""

import os
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from matplotlib.figure import Figure

import onepixel_fast as opf
from benches.support import correctly_classified, named, size, slow
from onepixel_fast.evaluate.timing import measure
from onepixel_fast.strategies import STRATEGIES

NETWORKS = os.environ.get("ONEPIXEL_NETWORKS", "allconv").split(",")
JOBS = os.environ.get("ONEPIXEL_JOBS", "1-untargeted,3-untargeted,1-targeted,3-targeted").split(",")
PLOTS = Path(os.environ.get("ONEPIXEL_PLOTS", "build/plots"))
SHORT_BUDGETS = (30, 100, 500, 1500, 4000)


class Run(NamedTuple):
    budget: int
    seconds: float
    successes: np.ndarray  # the query of each, sorted


def run(model, images, labels, strategy, budget, **options):
    seconds, results = measure(lambda: opf.attack(model, images, labels, strategy=strategy, budget=budget, **options))
    successes = [result.first_success for result in results if result.status == "fooled"]
    return Run(budget, seconds, np.sort(successes))


def plot(runs, count, title):
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    by_queries, by_seconds = figure.subplots(1, 2, sharey=True)
    for name, ladder in runs.items():
        queries = np.geomspace(1, ladder[-1].budget, 300)
        by_queries.plot(queries, 100 * np.searchsorted(ladder[-1].successes, queries, "right") / count, label=name)
        rates = [100 * len(step.successes) / count for step in ladder]
        by_seconds.plot([step.seconds / count for step in ladder], rates, marker="o")
    by_queries.set(xscale="log", xlabel="Queries", ylabel="Images fooled (%)", ylim=(0, None))
    by_seconds.set(xscale="log", xlabel="Seconds per image (a dot for each budget)")
    by_queries.legend()
    figure.suptitle(title)
    return figure


@slow
@pytest.mark.parametrize("job", JOBS)
@pytest.mark.parametrize("network", NETWORKS)
def test_success_by_queries_and_seconds(record, network, job):
    model, (pixels, goal) = named(network), job.split("-")
    images, labels = correctly_classified(model, size("IMAGES", 8))
    targets = (labels + 1 + np.arange(len(labels)) % 9) % 10 if goal == "targeted" else None
    options = {"pixels": int(pixels), "target": targets, "precision": "exact"}  # the same on any processor
    run(model, images, labels, "guided", 30, **options)  # builds the evaluator, outside the timings
    runs = {
        name: [
            run(model, images, labels, name, budget, **options) for budget in (*SHORT_BUDGETS, kind().default_budget)
        ]
        for name, kind in STRATEGIES.items()
    }

    title = f"{network}, {pixels} pixel(s), {goal}, {len(images)} images"
    de_total = len(runs["de"][-1].successes)
    for name, ladder in runs.items():
        counts = ", ".join(f"{step.budget:,}: {len(step.successes)}" for step in ladder)
        enough = next((step for step in ladder if len(step.successes) >= de_total), None)
        note = f"{f'budget {enough.budget:,}' if enough else 'never, in this time'}; fooled by budget {counts}"
        seconds = (enough or ladder[-1]).seconds
        record(f"Reaching the DE's success: {title}", name, seconds, "s", baseline=name == "de", note=note)
    PLOTS.mkdir(parents=True, exist_ok=True)
    plot(runs, len(images), title).savefig(PLOTS / f"search-{network}-{job}.png", dpi=110)
