"""run.json: what a run is, and how two runs differ."""

import json
import platform
import textwrap
from collections.abc import Collection, Iterator, Mapping
from dataclasses import asdict, dataclass, fields
from importlib import metadata
from os import PathLike
from pathlib import Path
from typing import Any, Self

from onepixel_fast import __version__
from onepixel_fast.core.case import FastPath
from onepixel_fast.core.errors import InputError
from onepixel_fast.core.setup import Setup
from onepixel_fast.runs.files import MANIFEST, replacing
from onepixel_fast.runs.migrations import manifest_from_version_1

FORMAT_VERSION = 2
Description = dict[str, Any]

_LIBRARIES = ("numpy", "onnxruntime", "onnxruntime-gpu", "pillow")
_MODEL_PLACE = ("source", "location", "name", "kind")  # a model may move; its hash says whether it is the same
_IN_THE_RULE = ("threshold", "multilabel")
_INPUT_EXTENT = (
    "source",
    "order",
    "limit",
    "selection",
    "count",
    "sha256",
)  # the images themselves are compared one by one


@dataclass(frozen=True)
class Manifest:
    settings: Description
    model: Description
    inputs: Description
    images: int  # how many the run is to cover: the most that was ever asked for
    device: str
    versions: dict[str, str]
    reading: str | None = None  # how the output was read; this and the next come with the first results
    fast_path: Description | None = None
    version_1_budget: int | None = None  # that of any lines in version 1's format

    @classmethod
    def of(cls, *, settings: Description, model: Description, inputs: Description, images: int, device: str) -> Self:
        settings, model, inputs = json.loads(json.dumps([settings, model, inputs]))  # as they will be read back
        return cls(settings, model, inputs, images, device, _versions())

    @classmethod
    def read(cls, folder: Path) -> Self:
        path = folder / MANIFEST
        if not path.is_file():
            raise InputError(f"{folder} is not a run folder: it has no {MANIFEST}. Give the folder that --out named.")
        damaged = f"{path} is damaged, or is not from a onepixel run. Restore it, or use another folder."
        try:
            stored = json.loads(path.read_bytes())
            version = stored["format_version"]
        except (ValueError, KeyError, TypeError):
            raise InputError(damaged) from None
        if isinstance(version, int) and version > FORMAT_VERSION:
            raise InputError(
                f"{folder} has run format version {version}, which is newer than this onepixel reads "
                f"(version {FORMAT_VERSION}). Upgrade onepixel-fast."
            )
        kinds = {"settings": dict, "model": dict, "inputs": dict, "images": int, "device": str, "versions": dict}
        if version not in (1, 2) or not all(isinstance(stored.get(name), kind) for name, kind in kinds.items()):
            raise InputError(damaged)
        try:
            stored = manifest_from_version_1(stored) if version == 1 else stored
            return cls(**{field.name: stored[field.name] for field in fields(cls)})
        except KeyError:
            raise InputError(damaged) from None

    def setup(self) -> Setup:
        fast_path = None if self.fast_path is None else FastPath(**self.fast_path)
        return Setup.of(self.settings, self.inputs["labelled"], self.reading, fast_path)

    def write(self, folder: Path) -> None:
        with replacing(folder / MANIFEST) as file:
            file.write(json.dumps({"format_version": FORMAT_VERSION, **asdict(self)}, indent=2) + "\n")

    def differences(self, now: "Manifest") -> list[str]:
        """What stops this stored run from being resumed as `now`."""
        raised = ("budget",) if now.settings["budget"] > self.settings["budget"] else ()
        return [
            *_differences("", self.settings, now.settings, raised),
            *_differences("the model's ", self.model, now.model, (*_MODEL_PLACE, *_IN_THE_RULE)),
            *_differences("the images' ", self.inputs, now.inputs, _INPUT_EXTENT),
        ]


def is_run(folder: str | PathLike[str]) -> bool:
    return (Path(folder) / MANIFEST).is_file()


def keeps_input_order(folder: str | PathLike[str]) -> bool:
    """Whether a run there was begun with images in the input's own order, which a higher limit must go on with."""
    folder = Path(folder).expanduser()
    return is_run(folder) and Manifest.read(folder).inputs["order"] == "input"


def _differences(
    owner: str, before: Mapping[str, Any], now: Mapping[str, Any], ignored: Collection[str] = ()
) -> Iterator[str]:
    for name in {**before, **now}:
        old, new = before.get(name), now.get(name)
        if name in ignored or old == new:
            continue
        if isinstance(old, dict) and isinstance(new, dict):
            yield from _differences(f"{owner}{name} ", old, new)
        else:
            yield f"{owner}{name} was {shown(old)} and is now {shown(new)}"


def shown(value: object) -> str:
    if value is None:
        return "not given"
    return textwrap.shorten(json.dumps(value, ensure_ascii=False), 72, placeholder=" ...")


def _versions() -> dict[str, str]:
    installed = {name: found.version for name in _LIBRARIES for found in metadata.distributions(name=name)}
    return {"onepixel-fast": __version__, "python": platform.python_version(), **installed}
