"""`onepixel attack`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import onepixel_fast as opf
from onepixel_fast.cli.options import IMAGES_HELP, Labels, ModelOptions, ModelSource, Top, with_model_options
from onepixel_fast.cli.printing import printable
from onepixel_fast.cli.progress import progress_bar
from onepixel_fast.core.errors import InputError

GATE_FAILED = 1
_NAMED_IMAGES = 20


@with_model_options
def command(
    model: ModelSource,
    images: Annotated[Path, Argument(metavar="IMAGES", help=IMAGES_HELP)],
    out: Annotated[Path, Option(metavar="DIR", help="The run folder to write, or to resume.")],
    labels: Labels = None,
    limit: Annotated[int | None, Option(metavar="N", help="Attack only the first N images.")] = None,
    pixels: Annotated[int, Option(metavar="K", help="The most pixels that may change.")] = 1,
    fewest: Annotated[bool, Option("--fewest", help="Look for the smallest number of pixels, up to K.")] = False,
    target: Annotated[str | None, Option(metavar="CLASS|all", help="The class to reach, by index or name.")] = None,
    top: Top = 1,
    strategy: Annotated[str | None, Option(metavar="NAME", help="guided (default), de, random or sparse-rs.")] = None,
    budget: Annotated[
        int | None, Option(metavar="N", help="The most queries per result. Default: 10,000, or 40,400 for de.")
    ] = None,
    stop: Annotated[str, Option(metavar="RULE", help="flip, paper or never.")] = "flip",
    seed: Annotated[int, Option(metavar="S", help="The same seed gives the same results.")] = 0,
    mask: Annotated[
        Path | None, Option(metavar="FILE", help="A picture or .npy file; only white, or true, pixels may change.")
    ] = None,
    precision: Annotated[
        str, Option(metavar="auto|exact", help="Whether the search may use reduced precision.")
    ] = "auto",
    population: Annotated[int | None, Option(metavar="N", help="For de. Default: 400.")] = None,
    generations: Annotated[int | None, Option(metavar="N", help="For de. Default: 100.")] = None,
    fail_above: Annotated[
        str | None, Option(metavar="RATE", help="Exit with 1 if the success rate is above this, such as 0.2 or 20%.")
    ] = None,
    check_accuracy: Annotated[bool, Option(help="Stop first if clean accuracy is near chance.")] = True,
    workers: Annotated[int | None, Option(metavar="N", help="Start a local cluster of N processes.")] = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Use a running Dask cluster.")] = None,
    *,
    model_options: ModelOptions,
) -> None:
    """Attack a model on some images, and write a run folder with a report."""
    ceiling = None if fail_above is None else _rate(fail_above)
    search = _strategy(strategy, population=population, generations=generations)
    with progress_bar("Attacking") as progress:
        results = opf.attack(
            model_options.load(model),
            images,
            labels,
            pixels=pixels,
            target=target,
            top=top,
            strategy=search,
            budget=budget,
            stop=stop,
            seed=seed,
            mask=mask,
            fewest=fewest,
            precision=precision,
            out=out,
            limit=limit,
            check_accuracy=check_accuracy,
            workers=workers,
            scheduler=scheduler,
            progress=progress,
        )
    if not results:
        raise InputError(f"{images} holds no images; give at least one.")
    summary = results.summary()
    typer.echo(f"\n{summary}")
    _name_unused_images(results)
    typer.echo(f"Report: {out / 'report.html'}")
    if ceiling is not None:
        _gate(summary, ceiling)


def _strategy(name: str | None, **de_settings: int | None) -> "str | opf.DE":
    given = {setting: value for setting, value in de_settings.items() if value is not None}
    if not given:
        return name or "guided"
    if name is not None and name.lower() != opf.DE.name:
        raise InputError(f"--{next(iter(given))} belongs to the DE; leave it out, or use --strategy de.")
    return opf.DE(**given)


def _rate(text: str) -> float:
    try:
        rate = float(text.strip().removesuffix("%")) / (100 if "%" in text else 1)
    except ValueError:
        rate = -1.0
    if not 0 <= rate <= 1:
        raise InputError(
            f"--fail-above is {text!r}; give a rate from 0 to 1, such as 0.2, or a percentage such as 20%."
        )
    return rate


def _name_unused_images(results: "opf.Results") -> None:
    unused = {result.id: result.reason for result in results if result.status == "skipped" and not result.clean_classes}
    if unused:
        typer.echo(f"Images skipped because they could not be used: {len(unused):,}")
    for name, reason in list(unused.items())[:_NAMED_IMAGES]:
        typer.echo(printable(f"  {name}: {reason}"))
    if len(unused) > _NAMED_IMAGES:
        typer.echo(f"  and {len(unused) - _NAMED_IMAGES:,} more, named in results.csv")


def _gate(summary: "opf.Summary", ceiling: float) -> None:
    rate = summary.success_rate
    if rate is not None and rate <= ceiling:
        typer.echo(f"Gate passed: the success rate, {rate:.1%}, is not above {ceiling:.1%}.")
        return
    cause = "nothing was attacked" if rate is None else f"the success rate, {rate:.1%}, is above {ceiling:.1%}"
    typer.echo(f"Gate failed: {cause}.", err=True)
    raise typer.Exit(GATE_FAILED)
