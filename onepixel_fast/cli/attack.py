"""`onepixel attack`."""

from typing import Annotated

from typer import Option

import onepixel_fast as opf
from onepixel_fast.cli import runs
from onepixel_fast.cli.options import Labels, ModelOptions, ModelSource, Top, with_model_options
from onepixel_fast.core.errors import InputError


@with_model_options
def command(
    model: ModelSource,
    images: runs.Images,
    out: runs.Out,
    labels: Labels = None,
    limit: runs.Limit = None,
    pixels: runs.Pixels = 1,
    fewest: Annotated[bool, Option("--fewest", help="Look for the smallest number of pixels, up to K.")] = False,
    strategy: Annotated[
        str | None, Option(metavar="NAME", help="guided (default), de, random, sparse-rs or screened.")
    ] = None,
    budget: Annotated[
        int | None, Option(metavar="N", help="The most queries per result. Default: 10,000; de 40,400; screened 1,000.")
    ] = None,
    population: Annotated[int | None, Option(metavar="N", help="For de. Default: 400.")] = None,
    generations: Annotated[int | None, Option(metavar="N", help="For de. Default: 100.")] = None,
    target: runs.Target = None,
    top: Top = 1,
    stop: runs.Stop = "flip",
    seed: runs.Seed = 0,
    mask: runs.Mask = None,
    precision: runs.Precision = "auto",
    space: runs.Space = "input",
    fail_above: runs.FailAbove = None,
    at: runs.At = None,
    check_accuracy: runs.CheckAccuracy = True,
    workers: runs.Workers = None,
    scheduler: runs.Scheduler = None,
    *,
    model_options: ModelOptions,
) -> None:
    """Attack a model on some images, and write a run folder with a report."""
    options = dict(locals())
    options["strategy"] = _strategy(strategy, **{name: options.pop(name) for name in ("population", "generations")})
    runs.run("attack", "Attacking", **options)


def _strategy(name: str | None, **de_settings: int | None) -> str | opf.DE:
    given = {setting: value for setting, value in de_settings.items() if value is not None}
    if not given:
        return name or "guided"
    if name is not None and name.lower() != opf.DE.name:
        raise InputError(f"--{next(iter(given))} belongs to the DE; leave it out, or use --strategy de.")
    return opf.DE(**given)
