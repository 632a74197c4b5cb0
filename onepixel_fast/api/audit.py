"""`audit`: how many pixels does it take? Every image cheaply first, and then more deeply."""

import time as clock
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from onepixel_fast.api.job import Job
from onepixel_fast.api.progress import Progress, Work
from onepixel_fast.core.errors import InputError
from onepixel_fast.core.results import Results
from onepixel_fast.data.cases import Cases
from onepixel_fast.engine import Settings
from onepixel_fast.runs.manifest import Manifest, is_run
from onepixel_fast.strategies import Guided, Screened, Strategy
from onepixel_fast.strategies.base import DEFAULT_BUDGET

SCREENED_BUDGET = 360  # exact queries an image; beside each, the screen ranks about 75 moves
SCREENED_FIRST, BLIND_FIRST = 120, 300  # in the first pass

GROWTH = 4  # of the budget, from pass to pass beyond the default


def audit(
    model: Any,
    images: Any,
    labels: Any = None,
    *,
    pixels: int = 100,
    budget: int | None = None,
    time: float | None = None,
    target: Any = None,
    top: int = 1,
    strategy: str | Strategy | None = None,
    stop: str = "flip",
    seed: int = 0,
    mask: Any = None,
    precision: str = "auto",
    space: str = "input",
    out: str | PathLike[str] | None = None,
    limit: int | None = None,
    check_accuracy: bool = True,
    workers: int | None = None,
    scheduler: str | None = None,
    client: Any = None,
    progress: Progress | None = None,
    watch: Callable[[Work], None] | None = None,
) -> Results:
    """Look for the fewest pixels that fool the model on each image, with the strongest search that it allows.

    `results.curve()` is the answer. The arguments not listed here are `attack`'s.

    Args:
        pixels: the most pixels that may change.
        budget: the most exact queries an image. By default 360 with the screen, and 10,000 without;
            or the run folder's, if that is higher.
        strategy: by default "screened", or "guided" for inputs of up to 64x64 pixels.
        time: seconds, after which it returns what it has. With `out`, the same call goes on from there.
    """
    if time is not None and (isinstance(time, bool) or not isinstance(time, Real) or not time > 0):
        raise InputError(f"time is {time!r}; give a number of seconds above 0.")
    deadline = None if time is None else clock.monotonic() + time
    settings = Settings.of(
        pixels=pixels,
        strategy="screened" if strategy is None else strategy,
        budget=budget,
        stop=stop,
        seed=seed,
        fewest=True,
        precision=precision,
        space=space,
    )
    choices = {"target": target, "mask": mask, "top": top, "limit": limit, "check_accuracy": check_accuracy}
    job = Job.of(model, images, labels, settings, out=out, **choices)
    assert isinstance(job.cases, Cases)
    if strategy is None and job.cases.shape.is_small:
        settings = job.settings = replace(job.settings, strategy=Guided())
    first, usual = BLIND_FIRST, max(settings.strategy.default_budget, DEFAULT_BUDGET)
    if isinstance(settings.strategy, Screened) and job.cases and settings.plan(job.model, job.cases.shape).screen_costs:
        first, usual = SCREENED_FIRST, SCREENED_BUDGET
    if budget is None:
        folder = None if out is None else Path(out).expanduser()
        begun_with = Manifest.read(folder).settings["budget"] if folder and is_run(folder) else 0
        job.settings = replace(job.settings, budget=max(begun_with, usual))
    return job.run(
        out=out,
        first_budgets=_first_budgets(first, usual, job.settings.budget),
        order=_fair_order(job.cases, seed),
        deadline=deadline,
        progress=progress,
        watch=watch,
        workers=workers,
        scheduler=scheduler,
        client=client,
    )


def _first_budgets(first: int, usual: int, last: int) -> list[int]:
    """Each pass begins by learning again, so there are few, and one that the last would hardly outdo is left out."""
    budgets = [first, *(usual * GROWTH**power for power in range(10))]
    return [budget for budget in budgets if first <= budget <= last // 2]


def _fair_order(cases: Cases, seed: int) -> list[int]:
    """Random within each class, with the classes spread evenly, so that every prefix is a stratified sample."""
    rng = np.random.default_rng(seed)
    groups: defaultdict[object, list[int]] = defaultdict(list)
    for index in cases.indices:
        groups[cases.labels.indices[index] if cases.labels else None].append(index)
    places: dict[int, float] = {}
    for members in groups.values():
        places.update(zip(members, (rng.permutation(len(members)) + rng.random()) / len(members), strict=True))
    return sorted(places, key=places.__getitem__)
