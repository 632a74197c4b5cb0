"""The paper's experiments, with its tables and figures beside ours."""

from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from onepixel_fast.api.facts import tell
from onepixel_fast.api.paper.document import write_document
from onepixel_fast.api.paper.protocols import SEARCHES, Sizes
from onepixel_fast.api.paper.study import Study
from onepixel_fast.api.paper.subjects import is_imagenet_model, make_subjects, network_name
from onepixel_fast.api.progress import Progress
from onepixel_fast.core.errors import InputError
from onepixel_fast.data.images.resize import MODES, Resize
from onepixel_fast.engine.settings import Settings
from onepixel_fast.model import Model, zoo
from onepixel_fast.model.loader import load_model
from onepixel_fast.strategies import DE, Guided

Location = str | PathLike[str]


def repeat_paper(
    out: Location,
    *,
    cifar10: Location | None = None,
    imagenet: Location | None = None,
    models: Sequence[str] = (),
    limit: int | None = None,
    sizes: Iterable[str] = (),
    strategies: Iterable[str] = SEARCHES,
    de: DE | None = None,
    guided_budget: int | None = None,
    seed: int = 0,
    precision: str = "auto",
    check_accuracy: bool = True,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
    **model_options: Any,
) -> str:
    """Run the protocols into `out`, or resume them, and return the tables. `model_options` apply to .onnx files."""
    if cifar10 is None and imagenet is None:
        raise InputError("There are no images; give CIFAR-10's test set with --cifar10 PATH.")
    sample_sizes, searches = Sizes(limit, sizes), [name.lower() for name in strategies]
    if not searches or not set(searches) <= set(SEARCHES):
        raise InputError(f"--strategies is {','.join(searches)!r}; choose from {', '.join(SEARCHES)}.")
    de = de or DE()
    if guided_budget is None:
        guided_budget = min(Guided().default_budget, de.default_budget)
    Settings.of(budget=guided_budget, seed=seed, precision=precision)  # refuses bad ones before the slow part
    modes = [model_options["resize"].lower()] if "resize" in model_options else MODES
    filter_name, fraction = model_options.get("filter", "nearest").lower(), model_options.get("crop_fraction", 1.0)
    resizes = [Resize(mode, filter_name, fraction if mode == "crop" else 1.0, stated=True) for mode in modes]

    loaded = _load(models, model_options, cifar10 is not None, imagenet is not None)
    sample_sizes.check_networks([network_name(model) for model in loaded])
    tell("Device", loaded[0].device)
    cifar_path, imagenet_path = (None if path is None else Path(path).expanduser() for path in (cifar10, imagenet))
    subjects = make_subjects(
        loaded, cifar_path, imagenet_path, resizes=resizes, seed=seed, check_accuracy=check_accuracy
    )
    study = Study(Path(out).expanduser(), subjects, sample_sizes, searches, de, guided_budget, seed, precision)
    if not study.trials():
        raise InputError("--size and --strategies leave nothing to run; raise a size, or add a strategy.")
    study.run(progress or (lambda done, total: None), workers=workers, scheduler=scheduler)
    return write_document(study)


def _load(names: Sequence[str], options: dict[str, Any], cifar10: bool, imagenet: bool) -> list[Model]:
    named: dict[str, Any] = {name: options[name] for name in ("device", "threads") if name in options}
    names = names or (["allconv", "nin", "vgg16"] if cifar10 else [])
    models = [load_model(name, **(named if name.lower() in zoo.NAMES else options)) for name in names]
    if imagenet and not any(map(is_imagenet_model, models)):
        models.append(load_model("alexnet", **named))
    return models
