"""`onepixel report`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import onepixel_fast as opf


def command(
    folders: Annotated[list[Path], Argument(metavar="DIR...", help="Run folders. Several are shown side by side.")],
    out: Annotated[
        Path | None, Option(metavar="FILE", help="The page to write. Default: report.html in the first folder.")
    ] = None,
) -> None:
    """Rebuild report.html and results.csv from the stored records."""
    typer.echo(f"Report: {opf.write_report(folders, out)}")
