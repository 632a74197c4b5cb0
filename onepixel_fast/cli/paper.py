"""`onepixel paper`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

import onepixel_fast as opf
from onepixel_fast.cli.options import ModelOptions, with_model_options
from onepixel_fast.cli.progress import progress_bar
from onepixel_fast.cli.runs import Precision

_SIZE_HELP = (
    "Images for one protocol: untargeted, targeted, pixels, random, curves or imagenet. KIND:MODEL=N sets it for "
    "one model, KIND/SEARCH=N for one search, and 0 leaves it out. May be repeated."
)
_MODELS_HELP = "Names or .onnx files. Default: allconv,nin,vgg16; and alexnet, with --imagenet."


@with_model_options
def command(
    out: Annotated[Path, Option(metavar="DIR", help="The folder to write, or to resume.")],
    cifar10: Annotated[Path | None, Option(metavar="PATH", help="CIFAR-10's labelled test images.")] = None,
    imagenet: Annotated[
        Path | None, Option(metavar="PATH", help="ImageNet photos, in class folders or with a labels.csv.")
    ] = None,
    models: Annotated[str | None, Option(metavar="NAME,...", help=_MODELS_HELP)] = None,
    limit: Annotated[
        int | None, Option(metavar="N", help="At most N images per protocol. Default: the paper's sizes.")
    ] = None,
    size: Annotated[list[str] | None, Option(metavar="KIND=N", help=_SIZE_HELP)] = None,
    strategies: Annotated[str, Option(metavar="NAME,...", help="The searches to run.")] = "de,guided,random",
    population: Annotated[int, Option(metavar="N", help="The DE's; change it only for a quick try.")] = 400,
    generations: Annotated[int, Option(metavar="N", help="The DE's; change it only for a quick try.")] = 100,
    guided_budget: Annotated[
        int | None, Option(metavar="N", help="The guided search's queries. Default: 10,000, or the DE's if fewer.")
    ] = None,
    precision: Precision = "auto",
    seed: Annotated[int, Option(metavar="S", help="Chooses the images and drives the searches.")] = 0,
    check_accuracy: Annotated[bool, Option(help="Stop first if clean accuracy is near chance.")] = True,
    workers: Annotated[int | None, Option(metavar="N", help="Start a local cluster of N processes.")] = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Use a running Dask cluster.")] = None,
    *,
    model_options: ModelOptions,
) -> None:
    """Repeat the paper's experiments, and write its tables and figures beside ours.

    The model options apply to the .onnx files in --models. ImageNet photos are both stretched and cropped, with the
    nearest filter, unless --resize or --filter says otherwise.
    """
    with progress_bar("Paper", "steps") as progress:
        tables = opf.repeat_paper(
            out,
            cifar10=cifar10,
            imagenet=imagenet,
            models=_names(models or ""),
            limit=limit,
            sizes=size or (),
            strategies=_names(strategies),
            de=opf.DE(population, generations),
            guided_budget=guided_budget,
            seed=seed,
            precision=precision,
            check_accuracy=check_accuracy,
            workers=workers,
            scheduler=scheduler,
            progress=progress,
            **model_options.given(),
        )
    typer.echo(tables)
    typer.echo(f"Tables and figures: {out / 'paper.md'}")


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]
