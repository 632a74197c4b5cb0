"""`onepixel verify`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import onepixel_fast as opf
from onepixel_fast.cli.options import ModelOptions, with_model_options
from onepixel_fast.cli.printing import printable
from onepixel_fast.cli.progress import progress_bar

VERIFICATION_FAILED = 1
_NAMED_FAILURES = 50


@with_model_options
def command(
    folder: Annotated[Path, Argument(metavar="DIR", help="A run folder.")],
    model: Annotated[
        str | None, Option(metavar="OTHER", help="The run's model in a new place, or another to carry over to.")
    ] = None,
    *,
    model_options: ModelOptions,
) -> None:
    """Check each success again from its PNG: it fools the model, and changes no more than the run allowed.

    An OTHER file is fed as the run's model was, except where the model options say otherwise.
    """
    with progress_bar("Verifying", "successes") as progress:
        verification = opf.verify_run(folder, model, progress=progress, **model_options.given())
    for result, cause in verification.failures[:_NAMED_FAILURES]:
        target = "" if result.target is None else f", target {result.target}"
        typer.echo(printable(f"Failed: image {result.id}{target}: {cause}."))
    if len(verification.failures) > _NAMED_FAILURES:
        typer.echo(f"And {len(verification.failures) - _NAMED_FAILURES:,} more failed.")
    typer.echo(verification)
    if not verification.passed:
        raise typer.Exit(VERIFICATION_FAILED)
