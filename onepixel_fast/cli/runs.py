"""What `attack` and `audit` share: their options, their progress, and how they end."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import onepixel_fast as opf
from onepixel_fast.cli.options import IMAGES_HELP, ModelOptions
from onepixel_fast.cli.printing import printable
from onepixel_fast.cli.progress import work_bar
from onepixel_fast.core.errors import InputError

GATE_FAILED = 1
_NAMED_IMAGES = 20

Images = Annotated[Path, Argument(metavar="IMAGES", help=IMAGES_HELP)]
Out = Annotated[Path, Option(metavar="DIR", help="The run folder to write, or to resume.")]
Limit = Annotated[int | None, Option(metavar="N", help="Only the first N images. Class folders take turns.")]
Pixels = Annotated[int, Option(metavar="K", help="The most pixels that may change.")]
Target = Annotated[str | None, Option(metavar="CLASS|all", help="The class to reach, or the tag to change.")]
Stop = Annotated[str, Option(metavar="RULE", help="flip, paper or never.")]
Seed = Annotated[int, Option(metavar="S", help="The same seed gives the same results.")]
Mask = Annotated[
    Path | None,
    Option(metavar="PATH", help="A picture or .npy file, or a folder with one for each image. White may change."),
]
Precision = Annotated[str, Option(metavar="auto|exact", help="Whether the search may use reduced precision.")]
Space = Annotated[
    str, Option(metavar="input|original", help="Edit the model's input, or each image as given, before any resize.")
]
FailAbove = Annotated[
    str | None, Option(metavar="RATE", help="Exit with 1 if the success rate is above this, such as 0.2 or 20%.")
]
At = Annotated[int | None, Option(metavar="K", help="For --fail-above: count only successes of at most K pixels.")]
CheckAccuracy = Annotated[bool, Option(help="Stop first if clean accuracy is near chance.")]
Workers = Annotated[int | None, Option(metavar="N", help="Start a local cluster of N processes.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Use a running Dask cluster.")]


def run(
    call: str,
    title: str,
    model: str,
    model_options: ModelOptions,
    fail_above: str | None,
    at: int | None,
    **options: Any,
) -> None:
    """`options` are the Python call's own arguments."""
    ceiling = None if fail_above is None else _rate(fail_above)
    if at is not None and (ceiling is None or not 1 <= at <= options["pixels"]):
        raise InputError(f"--at is {at}; give it with --fail-above, and from 1 to --pixels ({options['pixels']}).")
    with work_bar(title) as watch:
        results = getattr(opf, call)(model_options.load(model), watch=watch, **options)
    if not results and not results.unreached:
        raise InputError(f"{options['images']} holds no images; give at least one.")
    typer.echo("\n" + "\n".join(map(printable, str(results.summary()).split("\n"))))
    _name_unused_images(results)
    typer.echo(f"Report: {options['out'] / 'report.html'}")
    if ceiling is not None:
        gate = results.gate(ceiling, at)
        typer.echo(gate, err=not gate.passed)
        if not gate.passed:
            raise typer.Exit(GATE_FAILED)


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


def _name_unused_images(results: opf.Results) -> None:
    unused = {result.id: result.reason for result in results if result.status == "skipped" and not result.clean_classes}
    if unused:
        typer.echo(f"Images skipped because they could not be used: {len(unused):,}")
    for name, reason in list(unused.items())[:_NAMED_IMAGES]:
        typer.echo(printable(f"  {name}: {reason}"))
    if len(unused) > _NAMED_IMAGES:
        typer.echo(f"  and {len(unused) - _NAMED_IMAGES:,} more, named in results.csv")
