"""`onepixel demo`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from onepixel_fast.cli.options import Device, Threads
from onepixel_fast.cli.printing import print_table
from onepixel_fast.cli.progress import progress_bar

if TYPE_CHECKING:
    from onepixel_fast.core.result import Result
    from onepixel_fast.core.results import Results


def command(
    out: Annotated[Path, Option(metavar="DIR", help="Where the run and its pictures go.")] = Path("onepixel-demo"),
    device: Device = "auto",
    threads: Threads = None,
) -> None:
    """Fool a bundled network on 20 CIFAR-10 test images, with one pixel each."""
    from onepixel_fast.api import demo
    from onepixel_fast.api.facts import model_facts
    from onepixel_fast.model.loader import load_model

    out = out.expanduser()
    model = load_model(demo.NETWORK, device=device, threads=threads)
    print_table(model_facts(model))
    with progress_bar("Attacking") as progress:
        results = demo.run_demo(model, out, progress)
    typer.echo()
    heading = ("Image", "Was", "Becomes", "Row, column", "Colour", "Queries")
    print_table([heading, *(_row(results, result) for result in results.successes())])
    typer.echo(f"\n{results.summary()}")
    typer.echo(f"Pictures: {out / demo.OVERVIEW}, and each success in {out / demo.PICTURES}")
    typer.echo(f"Report: {out / 'report.html'}")


def _row(results: "Results", result: "Result") -> tuple[str, ...]:
    row, column, *colour = result.edits[0].tolist()
    return (
        result.id,
        f"{results.class_name(result.label)} {result.clean_probabilities[0]:.1%}",
        f"{results.class_name(result.predicted)} {result.confidence:.1%}",
        f"{row}, {column}",
        f"#{bytes(colour).hex()}",
        f"{result.queries:,}",
    )
