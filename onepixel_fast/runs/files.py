"""The names in a run folder, and writing that leaves no half-made file and harms no other."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from onepixel_fast.core.errors import InputError
from onepixel_fast.core.result import Result

MANIFEST = "run.json"
JOURNAL = "results.jsonl"
PICTURES = "adversarial"
TABLE = "results.csv"
REPORT = "report.html"

PNG_PATH = re.compile(rf"{PICTURES}/([0-9]{{6,}})(-to-[0-9]+)?\.png")
DRAFT_NAME = re.compile(r"\..+\.[0-9]+\.onepixel-draft")

# How each derived file opens, in every version.
_OPENINGS = {
    ".csv": (b"index,id,label,label_name,target,",),
    ".html": (b'<meta name="generator" content="onepixel-fast">', b"<title>One-pixel attack: "),
}


def png_path(result: Result) -> str:
    """Made of numbers alone, so that no file or class name can steer a path."""
    target = "" if result.target is None else f"-to-{result.target}"
    return f"{PICTURES}/{result.index:06d}{target}.png"


def draft_of(path: Path) -> Path:
    return path.with_name(f".{path.name}.{os.getpid()}.onepixel-draft")


def opening(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(512)


def refuse_to_overwrite(path: Path) -> None:
    """A page or table may replace only an earlier one of ours."""
    marks = _OPENINGS[".csv" if path.name == TABLE else ".html"]
    if path.is_dir() or (path.exists() and (start := opening(path)) and not any(mark in start for mark in marks)):
        raise InputError(f"{path} was not written by onepixel, and would be overwritten. Move it away, or rename it.")


@contextmanager
def replacing(path: Path, encoding: str = "utf-8") -> Iterator[TextIO]:
    """A text file that takes the place of `path` only once it is whole."""
    draft = draft_of(path)
    try:
        # A file name that is not valid Unicode is shown escaped.
        with draft.open("w", encoding=encoding, errors="backslashreplace", newline="") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
