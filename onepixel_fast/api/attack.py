"""Checks everything that can be checked, then runs the cases here or on a cluster."""

from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing
from os import PathLike
from typing import Any

from onepixel_fast.api.accuracy import refuse_near_chance
from onepixel_fast.api.inputs import cases_for
from onepixel_fast.core.case import Case, Finished
from onepixel_fast.core.result import Result
from onepixel_fast.core.results import Results
from onepixel_fast.data.cases import Cases
from onepixel_fast.engine import run_cases
from onepixel_fast.engine.settings import Settings
from onepixel_fast.model import Model
from onepixel_fast.model.loader import load_model
from onepixel_fast.runs import open_run
from onepixel_fast.strategies.base import Strategy

Progress = Callable[[int, int], None]


def attack(
    model: Any,
    images: Any,
    labels: Any = None,
    *,
    pixels: int = 1,
    target: Any = None,
    strategy: str | Strategy = "guided",
    budget: int | None = None,
    stop: str = "flip",
    seed: int = 0,
    mask: Any = None,
    fewest: bool = False,
    out: str | PathLike[str] | None = None,
    limit: int | None = None,
    check_accuracy: bool = True,
    workers: int | None = None,
    scheduler: str | None = None,
    client: Any = None,
    progress: Progress | None = None,
) -> Results:
    """Search each image for a few pixels that change the model's answer.

    Args:
        model: a `Model`, or anything that `load_model` takes with its defaults.
        images: uint8 arrays or tensors, PIL images, paths, or one file or folder.
        labels: an index or name per image, a mapping from image to label, or a label file. By default, those that
            come with the images (class folders, `.npz`, CIFAR-10); failing that, or with "none", the model's answers.
        pixels: the most pixels that may change.
        target: None, a class, a class per image, or "all".
        strategy: "guided", "de", "random", "sparse-rs", or a settings object such as `DE(population=100)`.
        budget: the most queries per result. By default, the strategy's own.
        stop: "flip", "paper" or "never".
        seed: the same seed gives the same results.
        mask: boolean `(H, W)` or `(n, H, W)`, or a file; only true pixels may change.
        fewest: look for the smallest number of pixels, up to `pixels`.
        out: a run folder to write, or to resume.
        limit: attack only the first so many images.
        check_accuracy: refuse to attack if clean accuracy is near chance.
        workers: start a local cluster of so many processes.
        scheduler: the address of a Dask scheduler.
        client: a connected Dask client.
        progress: called with (images done, images in all), at the start and after each image.
    """
    settings = Settings.of(pixels=pixels, strategy=strategy, budget=budget, stop=stop, seed=seed, fewest=fewest)
    model = model if isinstance(model, Model) else load_model(model)
    cases = cases_for(model, images, labels, target=target, mask=mask).first(limit)
    if check_accuracy:
        refuse_near_chance(model, cases)
    cluster = {"workers": workers, "scheduler": scheduler, "client": client}
    return attack_input(model, cases, settings, out=out, progress=progress, **cluster)


def attack_input(model: Model, cases: Cases, settings: Settings, **options: Any) -> Results:
    """`attack_cases`, for cases that describe themselves."""
    target = "per image" if isinstance(cases.target, list) else cases.target
    return attack_cases(
        model, cases, settings, inputs=cases.describe(), target=target, classes=cases.classes, **options
    )


def attack_cases(
    model: Model,
    cases: Sequence[Case],
    settings: Settings,
    *,
    inputs: dict[str, Any],
    target: int | str | None = None,
    classes: Sequence[str] | None = None,
    out: str | PathLike[str] | None = None,
    progress: Progress | None = None,
    **cluster: Any,
) -> Results:
    """`inputs` and `target` describe the cases in the run folder. `cluster` goes to `run_cases_on_cluster`."""
    cluster = {name: value for name, value in cluster.items() if value is not None}
    classes = classes or model.classes
    report = progress or (lambda done, total: None)

    def finish(pending: Iterable[Case], done: int, keep: Callable[[Finished], None]) -> None:
        report(done, len(cases))
        if done < len(cases):
            with closing(_run(model, pending, settings, cluster)) as stream:
                for count, finished in enumerate(stream, done + 1):
                    keep(finished)
                    report(count, len(cases))

    if out is None:
        results: list[Result] = []
        finish(cases, 0, lambda finished: results.extend(finished.results))
        return Results(results, classes, labelled=inputs.get("labelled", True))

    with open_run(
        out,
        model=model.describe() | {"classes": classes and list(classes)},
        device=model.device,
        settings=settings.describe() | {"target": target},
        inputs=inputs,
        cases=cases,
        predict=model.predict,
    ) as run:
        from onepixel_fast.runs.report import write_report

        finish(run.pending(), run.finished_count, run.write)
        write_report([out])
        return run.results()


def _run(
    model: Model, cases: Iterable[Case], settings: Settings, cluster: dict[str, Any]
) -> Generator[Finished, None, None]:
    if not cluster:
        yield from run_cases(model, cases, settings)
        return
    from onepixel_fast.engine.cluster import run_cases_on_cluster

    yield from run_cases_on_cluster(model, cases, settings, **cluster)
