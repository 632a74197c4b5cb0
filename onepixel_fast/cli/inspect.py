"""`onepixel inspect`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import onepixel_fast as opf
from onepixel_fast.cli.options import IMAGES_HELP, Labels, ModelOptions, ModelSource, with_model_options
from onepixel_fast.cli.printing import print_fact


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
    for fact in opf.inspect_model(model_options.load(model), images, labels, pixels=pixels):
        print_fact(*fact)
