"""`onepixel paper`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from onepixel_fast.cli.options import ModelOptions, with_model_options
from onepixel_fast.cli.printing import printable
from onepixel_fast.cli.progress import progress_bar
from onepixel_fast.core.errors import InputError

if TYPE_CHECKING:
    from onepixel_fast.model import Model

_SIZE_HELP = (
    "Images for one protocol: untargeted, targeted, pixels, random, curves or imagenet. KIND:MODEL=N sets it for "
    "one model, and 0 leaves it out. May be repeated."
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
    from onepixel_fast.api.paper.document import write_document
    from onepixel_fast.api.paper.protocols import SEARCHES, Sizes
    from onepixel_fast.api.paper.study import DOCUMENT, Study
    from onepixel_fast.api.paper.subjects import make_subjects, network_name
    from onepixel_fast.core.limits import check_count
    from onepixel_fast.data.images.resize import MODES, Resize
    from onepixel_fast.strategies import DE

    if cifar10 is None and imagenet is None:
        raise InputError("There are no images; give CIFAR-10's test set with --cifar10 PATH.")
    sizes, de, searches = Sizes(limit, size or ()), DE(population, generations), _names(strategies.lower())
    if not searches or not set(searches) <= set(SEARCHES):
        raise InputError(f"--strategies is {strategies!r}; choose from {', '.join(SEARCHES)}.")
    check_count("--seed", seed, 0)
    modes = [model_options.resize.lower()] if model_options.resize else MODES
    filter_name, fraction = (model_options.filter or "nearest").lower(), model_options.crop_fraction or 1.0
    resizes = [Resize(mode, filter_name, fraction if mode == "crop" else 1.0, stated=True) for mode in modes]

    loaded = _load(_names(models or ""), model_options, cifar10 is not None, imagenet is not None)
    sizes.check_networks([network_name(model) for model in loaded])
    typer.echo(f"Measuring clean accuracy, on {loaded[0].device}.", err=True)
    subjects = make_subjects(loaded, cifar10, imagenet, resizes=resizes, seed=seed, check_accuracy=check_accuracy)
    study = Study(out, subjects, sizes, searches, de, seed)
    if not study.jobs():
        raise InputError("--size and --strategies leave nothing to run; raise a size, or add a strategy.")
    with progress_bar("Paper", "steps") as progress:
        study.run(progress, lambda line: typer.echo(printable(line), err=True), workers=workers, scheduler=scheduler)
    typer.echo(write_document(study))
    typer.echo(f"Tables and figures: {out / DOCUMENT}")


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def _load(names: list[str], options: ModelOptions, cifar10: bool, imagenet: bool) -> "list[Model]":
    from onepixel_fast.api.paper.subjects import is_imagenet_model
    from onepixel_fast.model.zoo import NAMES

    named = ModelOptions(device=options.device, threads=options.threads)  # they know their own preprocessing
    names = names or (["allconv", "nin", "vgg16"] if cifar10 else [])
    models = [(named if name.lower() in NAMES else options).load(name) for name in names]
    if imagenet and not any(map(is_imagenet_model, models)):
        models.append(named.load("alexnet"))
    return models
