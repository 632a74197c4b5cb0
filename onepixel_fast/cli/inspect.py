"""`onepixel inspect`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from onepixel_fast.cli.options import IMAGES_HELP, Labels, ModelOptions, ModelSource, with_model_options
from onepixel_fast.cli.printing import printable
from onepixel_fast.core.errors import InputError

_NAME_WIDTH = 19


@with_model_options
def command(
    model: ModelSource,
    images: Annotated[Path | None, Argument(metavar="[IMAGES]", help=IMAGES_HELP)] = None,
    labels: Labels = None,
    pixels: Annotated[int, Option(metavar="K", help="Show the fast path for K pixels.")] = 1,
    *,
    model_options: ModelOptions,
) -> None:
    """Show what was understood of a model, its clean accuracy and its speed."""
    from onepixel_fast.api.inputs import cases_for
    from onepixel_fast.api.inspect import inspect_model
    from onepixel_fast.core.limits import MAX_PIXELS, check_count

    check_count("pixels", pixels, 1, MAX_PIXELS)
    if labels is not None and images is None:
        raise InputError("--labels was given without images; give IMAGES too.")
    loaded = model_options.load(model)
    cases = None if images is None else cases_for(loaded, images, labels)
    for name, text in inspect_model(loaded, cases, pixels):  # each line shows as soon as it is known
        typer.echo(printable(f"{name:<{_NAME_WIDTH}} {text}"))
