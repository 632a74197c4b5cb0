"""`attack`: search each image for a few pixels that change the model's answer."""

from collections.abc import Callable
from os import PathLike
from typing import Any

from onepixel_fast.api.job import Job
from onepixel_fast.api.progress import Progress, Work
from onepixel_fast.core.results import Results
from onepixel_fast.engine import Settings
from onepixel_fast.strategies.base import Strategy


def attack(
    model: Any,
    images: Any,
    labels: Any = None,
    *,
    pixels: int = 1,
    target: Any = None,
    top: int = 1,
    strategy: str | Strategy = "guided",
    budget: int | None = None,
    stop: str = "flip",
    seed: int = 0,
    mask: Any = None,
    fewest: bool = False,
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
    """Search each image for a few pixels that change the model's answer.

    Args:
        model: a `Model`, or anything that `load_model` takes with its defaults.
        images: uint8 arrays or tensors, PIL images, paths, or one file or folder.
        labels: an index or name per image, a mapping from image to label, or a label file; for a
            multi-label model, tags. By default, those that come with the images (class folders, `.npz`, CIFAR-10);
            failing that, or with "none", the model's answers.
        pixels: the most pixels that may change.
        target: None, a class, a class per image, or "all".
        top: the label must leave the first so many classes, or the target must enter them.
        strategy: "guided", "de", "random", "sparse-rs", "screened", or settings such as `DE(population=100)`.
        budget: the most queries per result. By default, the strategy's own.
        stop: "flip", "paper" or "never".
        seed: the same seed gives the same results.
        mask: boolean `(H, W)` or `(n, H, W)`, a file, or a list or folder with one for each image;
            only true pixels may change.
        fewest: look for the smallest number of pixels, up to `pixels`.
        precision: "auto" may search in reduced precision, and "exact" does not.
        space: "input" edits the model's input, after any resize. "original" edits each image as given, before it.
        out: a run folder to write, or to resume. A higher budget keeps its successes and goes on.
        limit: attack only the first so many images.
        check_accuracy: refuse to attack if clean accuracy is near chance.
        workers: start a local cluster of so many processes.
        scheduler: the address of a Dask scheduler.
        client: a connected Dask client.
        progress: called with (images done, images in all), at the start and after each image.
        watch: called several times a second with the `Work` done, and the time left.
    """
    settings = Settings.of(
        pixels=pixels,
        strategy=strategy,
        budget=budget,
        stop=stop,
        seed=seed,
        fewest=fewest,
        precision=precision,
        space=space,
    )
    choices = {"target": target, "mask": mask, "top": top, "limit": limit, "check_accuracy": check_accuracy}
    job = Job.of(model, images, labels, settings, out=out, **choices)
    return job.run(out=out, progress=progress, watch=watch, workers=workers, scheduler=scheduler, client=client)
