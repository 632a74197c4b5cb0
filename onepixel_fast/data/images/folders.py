"""Lists a folder's files without opening them."""

import os
from collections.abc import Iterator
from pathlib import Path

# HEIC is listed so that such photos are named as unreadable, not passed over.
PICTURE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".jp2", ".png", ".bmp", ".gif", ".tif", ".tiff", ".tga"),
    *(".webp", ".avif", ".heic", ".heif", ".ppm", ".pgm", ".pbm", ".pnm"),
)
_SYSTEM_NAMES = (".", "__MACOSX", "__pycache__", "@eaDir", "$RECYCLE.BIN")


def list_files(folder: Path) -> list[str]:
    """Paths relative to the folder, with forward slashes, in order of name."""
    return list(_walk(folder, "", ()))


def _walk(folder: Path, prefix: str, parents: tuple[Path, ...]) -> Iterator[str]:
    real = folder.resolve()
    # A link may lead back up; and a run's PNGs are no input when the run is written among the photos.
    if real in parents or (parents and (folder / "run.json").exists()):
        return
    with os.scandir(folder) as listing:
        entries = sorted((entry for entry in listing if not entry.name.startswith(_SYSTEM_NAMES)), key=lambda e: e.name)
    for entry in entries:
        if entry.is_dir():
            yield from _walk(folder / entry.name, f"{prefix}{entry.name}/", (*parents, real))
        else:
            yield prefix + entry.name
