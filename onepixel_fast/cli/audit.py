"""`onepixel audit`."""

import re
from typing import Annotated

from typer import Option

from onepixel_fast.cli import runs
from onepixel_fast.cli.options import Labels, ModelOptions, ModelSource, Top, with_model_options
from onepixel_fast.core.errors import InputError

_UNITS = {"h": 3600, "m": 60, "s": 1, "": 1}
_PART = r"(\d+\.?\d*|\.\d+)\s*(?:(h)(?:ours?|rs?)?|(m)(?:in(?:ute)?s?)?|(s)(?:ec(?:ond)?s?)?|$)\s*"


@with_model_options
def command(
    model: ModelSource,
    images: runs.Images,
    out: runs.Out,
    labels: Labels = None,
    limit: runs.Limit = None,
    pixels: runs.Pixels = 100,
    time: Annotated[
        str | None, Option(metavar="T", help="Stop after this long, such as 90s, 10m or 2h. The same command goes on.")
    ] = None,
    budget: Annotated[
        int | None, Option(metavar="N", help="The most exact queries an image. Default: 360, or 10,000 with no screen.")
    ] = None,
    strategy: Annotated[
        str | None, Option(metavar="NAME", help="Default: screened, or guided up to 64x64. guided sees only scores.")
    ] = None,
    target: runs.Target = None,
    top: Top = 1,
    stop: runs.Stop = "flip",
    seed: runs.Seed = 0,
    mask: runs.Mask = None,
    precision: runs.Precision = "auto",
    space: runs.Space = "input",
    fail_above: runs.FailAbove = None,
    at: runs.At = None,
    check_accuracy: runs.CheckAccuracy = True,
    workers: runs.Workers = None,
    scheduler: runs.Scheduler = None,
    *,
    model_options: ModelOptions,
) -> None:
    """Find how many pixels it takes to fool a model on each image, and write a run folder with a report."""
    options = dict(locals())
    options["time"] = None if time is None else _seconds(time)
    runs.run("audit", "Auditing", **options)


def _seconds(text: str) -> float:
    spelled = text.strip().lower()
    if not re.fullmatch(f"(?:{_PART})+", spelled):
        raise InputError(f"--time is {text!r}; give a duration such as 90s, 10m or 2h.")
    return sum(float(number) * _UNITS["".join(unit)] for number, *unit in re.findall(_PART, spelled))
