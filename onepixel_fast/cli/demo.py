"""`onepixel demo`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

import onepixel_fast as opf
from onepixel_fast.cli.options import Device, Threads
from onepixel_fast.cli.printing import print_table
from onepixel_fast.cli.progress import progress_bar


def command(
    out: Annotated[Path, Option(metavar="DIR", help="Where the run and its pictures go.")] = Path("onepixel-demo"),
    device: Device = "auto",
    threads: Threads = None,
) -> None:
    """Fool a bundled network on 20 CIFAR-10 test images, with one pixel each."""
    out = out.expanduser()
    with progress_bar("Attacking") as progress:
        results = opf.run_demo(out, device=device, threads=threads, progress=progress)
    typer.echo()
    heading = ("Image", "Was", "Becomes", "Row, column", "Colour", "Queries")
    print_table([heading, *(_row(results, result) for result in results.successes())])
    typer.echo(f"\n{results.summary()}")
    typer.echo(f"Pictures: {out / 'demo.png'}, and each success in {out / 'pictures'}")
    typer.echo(f"Report: {out / 'report.html'}")


def _row(results: opf.Results, result: opf.Result) -> tuple[str, ...]:
    row, column, *colour = result.edits[0].tolist()
    return (
        result.id,
        f"{results.class_name(result.label)} {result.clean_probabilities[0]:.1%}",
        f"{results.class_name(result.predicted)} {result.confidence:.1%}",
        f"{row}, {column}",
        f"#{bytes(colour).hex()}",
        f"{result.queries:,}",
    )
