"""report.html and results.csv, built from run folders alone."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path

from onepixel_fast.core.errors import InputError
from onepixel_fast.runs import load_run
from onepixel_fast.runs.files import REPORT, TABLE, refuse_to_overwrite
from onepixel_fast.runs.report.page import write_page
from onepixel_fast.runs.report.table import write_table

Folder = str | PathLike[str]


def write_report(folders: Folder | Iterable[Folder], out: Folder | None = None) -> Path:
    """Rebuild each run's CSV and page. The page returned shows them all; by default it is the first run's."""
    runs = [
        load_run(folder)
        for folder in ([folders] if isinstance(folders, str) or not isinstance(folders, Iterable) else folders)
    ]
    if not runs:
        raise InputError("There is nothing to report on; give at least one run folder.")
    if not isinstance(out, str | PathLike | None):
        raise InputError(f"out is {out!r}; give a file name that ends in .html.")
    page = runs[0].folder / REPORT if out is None else Path(out).expanduser()
    if page.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"The report's path is {page}; give a file name that ends in .html.")
    for path in (page, *(run.folder / name for run in runs for name in (TABLE, REPORT))):
        refuse_to_overwrite(path)
    for run in runs:
        write_table(run.results, run.folder / TABLE)
        if run.folder / REPORT != page:
            write_page([run], run.folder / REPORT)
    page.parent.mkdir(parents=True, exist_ok=True)
    write_page(runs, page)
    return page
