"""`onepixel map`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import onepixel_fast as opf
from onepixel_fast.cli.options import ModelOptions, ModelSource, Top, with_model_options
from onepixel_fast.cli.printing import print_fact, printable
from onepixel_fast.cli.progress import progress_bar
from onepixel_fast.cli.runs import Space
from onepixel_fast.core.words import EDITED


@with_model_options
def command(
    model: ModelSource,
    image: Annotated[Path, Argument(metavar="IMAGE", help="One picture, or a .npy or .npz file of one image.")],
    out: Annotated[Path, Option(metavar="DIR", help="The folder for the arrays and the heat map.")],
    label: Annotated[
        str | None, Option(metavar="CLASS", help="The true class, or the true tags. Default: the model's answer.")
    ] = None,
    target: Annotated[str | None, Option(metavar="CLASS", help="The class to reach, or the tag to change.")] = None,
    top: Top = 1,
    all_levels: Annotated[
        bool, Option("--all-levels", help="Try all 256 levels of a grey image, not only 0 and 255.")
    ] = False,
    space: Space = "input",
    *,
    model_options: ModelOptions,
) -> None:
    """Try every pixel of one image at every corner colour, and draw the weak ones."""
    loaded = model_options.load(model)
    with progress_bar("Mapping", "pixels") as progress:
        found = opf.vulnerability_map(
            loaded, image, label, target=target, top=top, all_levels=all_levels, space=space, out=out, progress=progress
        )
    print_fact("Output read as", found.reading)
    print_fact("Space", f"{found.space}: {EDITED[found.space]}")
    typer.echo(printable(found.summary()))
    typer.echo(f"Heat map: {out / 'map.png'}")
