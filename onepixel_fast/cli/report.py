"""`onepixel report`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import onepixel_fast as opf
from onepixel_fast.cli.printing import print_message, printable


def command(
    folders: Annotated[
        list[Path], Argument(metavar="DIR...", help="Run folders. Later ones are compared with the first.")
    ],
    out: Annotated[
        Path | None, Option(metavar="FILE", help="The page to write. Default: report.html in the first folder.")
    ] = None,
) -> None:
    """Rebuild report.html and results.csv from the stored records. Two runs are compared."""
    page = opf.write_report(folders, out)
    if len(folders) == 2:
        try:
            typer.echo("\n".join(map(printable, str(opf.compare(*folders)).split("\n"))))
        except opf.InputError as error:
            print_message("Warning", str(error))
    typer.echo(f"Report: {page}")
