"""`onepixel map`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from onepixel_fast.cli.options import ModelOptions, ModelSource, with_model_options
from onepixel_fast.cli.printing import printable
from onepixel_fast.cli.progress import progress_bar


@with_model_options
def command(
    model: ModelSource,
    image: Annotated[Path, Argument(metavar="IMAGE", help="One picture, or a .npy or .npz file of one image.")],
    out: Annotated[Path, Option(metavar="DIR", help="The folder for the arrays and the heat map.")],
    label: Annotated[
        str | None, Option(metavar="CLASS", help="The true class, by index or name. Default: the model's answer.")
    ] = None,
    all_levels: Annotated[
        bool, Option("--all-levels", help="Try all 256 levels of a grey image, not only 0 and 255.")
    ] = False,
    *,
    model_options: ModelOptions,
) -> None:
    """Try every pixel of one image at every corner colour, and draw the weak ones."""
    from onepixel_fast.api.maps import vulnerability_map
    from onepixel_fast.api.maps.figure import prepare_folder, save_map

    loaded = model_options.load(model)
    prepare_folder(out)
    with progress_bar("Mapping", "pixels") as progress:
        found = vulnerability_map(loaded, image, label, all_levels=all_levels, progress=progress)
    typer.echo(printable(found.summary()))
    typer.echo(f"Heat map: {save_map(found, out)}")
