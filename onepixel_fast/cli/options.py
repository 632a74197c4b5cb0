"""The MODEL OPTIONS, declared once for every command that loads a model."""

import functools
import inspect
import re
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import onepixel_fast as opf
from onepixel_fast.core.errors import InputError

ModelSource = Annotated[str, Argument(metavar="MODEL", help="An .onnx file, or allconv, nin, vgg16 or alexnet.")]
IMAGES_HELP = "An image, a folder, class folders, a .npy or .npz file, or CIFAR-10's binary batches."
Labels = Annotated[
    str | None, Option(metavar="FILE", help="A table of file and label, or 'none' for the model's own answers.")
]
Top = Annotated[int, Option(metavar="K", help="The label must leave the first K classes, or the target enter them.")]
Device = Annotated[str, Option(metavar="D", help="auto, cpu or cuda.")]
Threads = Annotated[int | None, Option(metavar="N", help="CPU threads. Default: every CPU that may be used.")]


@dataclass(frozen=True)
class ModelOptions:
    """None leaves a setting to the model's own configuration, or to the default."""

    scale: Annotated[
        str | None, Option(metavar="X", help="The model is fed (pixel * scale - mean) / std. Default: 1/255.")
    ] = None
    mean: Annotated[str | None, Option(metavar="A,B,C", help="One value, or one per channel. Default: 0.")] = None
    std: Annotated[str | None, Option(metavar="A,B,C", help="One value, or one per channel. Default: 1.")] = None
    bgr: Annotated[bool | None, Option("--bgr/--no-bgr", help="Swap red and blue, before the mean and std.")] = None
    image_shape: Annotated[
        str | None, Option(metavar="H,W,C", help="The input size, for a model that does not state it.")
    ] = None
    scores: Annotated[str | None, Option(metavar="KIND", help="auto, logits or probabilities.")] = None
    output: Annotated[str | None, Option(metavar="NAME", help="The output that holds the scores.")] = None
    classes: Annotated[Path | None, Option(metavar="FILE", help="Class names, one a line, or JSON.")] = None
    resize: Annotated[
        str | None, Option(metavar="stretch|crop", help="How images reach the model's size. Default: stretch.")
    ] = None
    filter: Annotated[
        str | None, Option(metavar="NAME", help="nearest, bilinear (default), bicubic, lanczos, box or hamming.")
    ] = None
    crop_fraction: Annotated[
        float | None, Option(metavar="X", help="The central share that a crop keeps, such as 0.875. Default: 1.")
    ] = None
    layout: Annotated[
        str | None, Option(metavar="nchw|nhwc", help="For a model whose input shape fits both layouts.")
    ] = None
    configs: Annotated[
        bool | None, Option("--configs/--no-configs", help="Whether to use Hugging Face's files beside the model.")
    ] = None
    threshold: Annotated[
        str | None,
        Option(metavar="P", help="Class 1, or a tag, is the answer above this. One for all tags, or one each."),
    ] = None
    multilabel: Annotated[
        bool | None, Option("--multilabel/--no-multilabel", help="Whether each output is a tag of its own.")
    ] = None
    batch_size: Annotated[int | None, Option(metavar="N", help="The most images in one call of the model.")] = None
    device: Device = "auto"
    threads: Threads = None

    def load(self, source: str) -> opf.Model:
        return opf.load_model(source, **self.given())

    def given(self) -> dict[str, Any]:
        """The keywords for `load_model`."""
        given: dict[str, Any] = {name: value for name, value in asdict(self).items() if value is not None}
        for name in given.keys() & {"scale", "mean", "std", "threshold"}:
            numbers = _numbers(name, given[name])
            given[name] = numbers[0] if len(numbers) == 1 else numbers
        if self.image_shape is not None:
            sizes = _numbers("image-shape", self.image_shape.lower().replace("x", ","))
            given["image_shape"] = tuple(int(size) if size.is_integer() else size for size in sizes)
        return given


def with_model_options(command: Callable[..., None]) -> Callable[..., None]:
    """Turn the command's `model_options` parameter into one command-line option per field."""
    fields = inspect.signature(ModelOptions).parameters
    own = [parameter for name, parameter in inspect.signature(command).parameters.items() if name != "model_options"]

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        options = ModelOptions(**{name: arguments.pop(name) for name in fields})
        command(**arguments, model_options=options)

    parameters = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in (*own, *fields.values())]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def _numbers(option: str, text: str) -> tuple[float, ...]:
    """The numbers in `0.5`, `1/255` or a pasted `[0.485, 0.456, 0.406]`."""
    try:
        fractions = [part.partition("/") for part in re.split(r"[,\s]+", text.strip("[]() ,"))]
        return tuple(float(above) / float(below if slash else 1) for above, slash, below in fractions)
    except ValueError, ZeroDivisionError:
        raise InputError(f"--{option} is {text!r}; give numbers with commas between them.") from None
