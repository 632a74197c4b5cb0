"""The names in a run folder, and writing that leaves no half-made file."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from onepixel_fast.core.result import Result

MANIFEST = "run.json"
JOURNAL = "results.jsonl"
PICTURES = "adversarial"
TABLE = "results.csv"
REPORT = "report.html"

PNG_PATH = re.compile(rf"{PICTURES}/[0-9]{{6,}}(-to-[0-9]+)?\.png")
DRAFT_NAME = re.compile(r"\..+\.[0-9]+\.draft")


def png_path(result: Result) -> str:
    """Made of numbers alone, so that no file or class name can steer a path."""
    target = "" if result.target is None else f"-to-{result.target}"
    return f"{PICTURES}/{result.index:06d}{target}.png"


@contextmanager
def replacing(path: Path, encoding: str = "utf-8") -> Iterator[TextIO]:
    """A text file that takes the place of `path` only once it is whole."""
    draft = path.with_name(f".{path.name}.{os.getpid()}.draft")
    try:
        # A file name that is not valid Unicode is shown escaped.
        with draft.open("w", encoding=encoding, errors="backslashreplace", newline="") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
