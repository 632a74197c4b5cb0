"""run.json: what a run is, and how two runs differ."""

import json
import platform
from dataclasses import asdict, dataclass, fields
from importlib import metadata
from os import PathLike
from pathlib import Path
from typing import Any, Self

from onepixel_fast import __version__
from onepixel_fast.core.case import FastPath
from onepixel_fast.core.errors import InputError
from onepixel_fast.core.setup import Setup
from onepixel_fast.core.words import differences
from onepixel_fast.runs import schema
from onepixel_fast.runs.files import MANIFEST, replacing
from onepixel_fast.runs.migrations import manifest_from_version_1

FORMAT_VERSION = 2
Description = dict[str, Any]

_LIBRARIES = ("numpy", "onnxruntime", "onnxruntime-gpu", "pillow")
_MODEL_PLACE = ("location", "name", "kind", "batch_size")  # its hash and its answers say whether it is the same
_IN_THE_RULE = ("threshold", "multilabel")
_INPUT_EXTENT = ("source", "order", "limit", "selection", "count", "sha256")  # images are compared one by one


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
    format_version: int = FORMAT_VERSION

    @classmethod
    def of(cls, *, settings: Description, model: Description, inputs: Description, images: int, device: str) -> Self:
        settings, model, inputs = json.loads(json.dumps([settings, model, inputs]))  # as they will be read back
        return cls(settings, model, inputs, images, device, _versions())

    @classmethod
    def read(cls, folder: Path) -> Self:
        path = folder / MANIFEST
        if not path.is_file():
            raise InputError(f"{folder} is not a run folder: it has no {MANIFEST}. Give the folder that --out named.")
        try:
            stored = json.loads(path.read_bytes())
            version = stored["format_version"]
            stored = manifest_from_version_1(stored) if version == 1 else stored
        except ValueError, KeyError, TypeError, RecursionError:
            raise _damaged(path, "it is not the JSON of a run") from None
        if type(version) is int and version > FORMAT_VERSION:
            raise InputError(
                f"{folder} has run format version {version}, which is newer than this onepixel reads "
                f"(version {FORMAT_VERSION}). Upgrade onepixel-fast."
            )
        if cause := schema.fault(stored, schema.MANIFEST) if version in (1, 2) else "its format_version is unknown":
            raise _damaged(path, cause)
        if stored["model"]["kind"] == "file" and stored["model"]["location"] is None:
            raise _damaged(path, "it lacks model.location")
        return cls(**{field.name: stored[field.name] for field in fields(cls)})

    def setup(self) -> Setup:
        noted = self.fast_path
        fast_path = noted and FastPath(**{name: noted[name] for name in FastPath._fields if name in noted})
        return Setup.of(self.settings, self.inputs, self.reading, fast_path or None)

    def write(self, folder: Path) -> None:
        with replacing(folder / MANIFEST) as file:
            file.write(json.dumps({"format_version": FORMAT_VERSION} | asdict(self), indent=2) + "\n")

    def differences(self, now: Manifest) -> list[str]:
        """What stops this stored run from being resumed as `now`."""
        raised = ("budget",) if now.settings["budget"] > self.settings["budget"] else ()
        old = self.format_version == 1
        learnt = [name for name in ("classes", "image_shape") if old and self.model[name] is None]
        return [
            *differences("", self.settings, now.settings, raised, old),
            *differences("the model's ", self.model, now.model, (*_MODEL_PLACE, *_IN_THE_RULE, *learnt), old),
            *differences("the images' ", self.inputs, now.inputs, _INPUT_EXTENT, old),
        ]


def is_run(folder: str | PathLike[str]) -> bool:
    return (Path(folder) / MANIFEST).is_file()


def keeps_input_order(folder: str | PathLike[str]) -> bool:
    """Whether a run there was begun with images in the input's own order, which a higher limit must go on with."""
    folder = Path(folder).expanduser()
    return is_run(folder) and Manifest.read(folder).inputs["order"] == "input"


def _damaged(path: Path, cause: str) -> InputError:
    return InputError(f"{path} is damaged, or is not from a onepixel run: {cause}. Restore it, or use another folder.")


def _versions() -> dict[str, str]:
    installed = {name: found.version for name in _LIBRARIES for found in metadata.distributions(name=name)}
    return {"onepixel-fast": __version__, "python": platform.python_version(), **installed}
