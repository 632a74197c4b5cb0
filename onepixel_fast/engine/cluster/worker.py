"""What runs on a worker: the model, sent once and loaded once, and the same engine as anywhere else."""

import tempfile
import threading
import time
from collections.abc import Sequence
from concurrent.futures import CancelledError
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, cast

import cloudpickle
from distributed import Worker, WorkerPlugin, get_worker

import onepixel_fast
from onepixel_fast.classifiers.runtime import brief
from onepixel_fast.core.case import Case, FastPath
from onepixel_fast.core.errors import InputError
from onepixel_fast.core.result import Result
from onepixel_fast.engine import Settings, run_cases
from onepixel_fast.model import Model
from onepixel_fast.model.loader import reload_model


class Outcome(NamedTuple):
    results: dict[int, list[Result]]  # by the case's index
    seconds: float
    fast_path: FastPath | None


class Attacker(WorkerPlugin):
    """Dask hands a plugin to every worker, also to one that joins late or is restarted."""

    def __init__(self, model: Model, settings: Settings, *, device: str, threads: int, same_disk: bool) -> None:
        self._description, self._device, self._threads = model.describe(), device, threads
        files, self._batch_size = model.files(), model.batch_size
        self._sha256 = model.classifier.sha256() if files else None
        self._files: dict[str, bytes] = {}  # the graph comes first
        if files and not same_disk:
            self._files = {file.relative_to(files[0].parent).as_posix(): file.read_bytes() for file in files}
        try:
            # Opened by the first chunk, so that a worker which cannot load it says why, and still starts.
            self._job = cloudpickle.dumps((files[0].as_posix() if files else model.source, settings))
        except Exception as error:  # whatever the user's objects raise
            raise InputError(
                f"The model cannot be sent to other processes ({brief(error)}). Give an ONNX file, or a function "
                "that opens its sessions and connections on first use; or run without workers."
            ) from error

    def setup(self, worker: Worker) -> None:
        self._lock = threading.Lock()
        self._loaded: tuple[Model, Settings] | None = None
        self._folder = tempfile.TemporaryDirectory(dir=worker.local_directory, ignore_cleanup_errors=True)
        self._ended = threading.Event()
        self.live: dict[int, Sequence[int]] = {}  # by thread

    def teardown(self, worker: Worker) -> None:
        self._ended.set()  # Dask cannot stop a running task
        self._loaded = None
        self._folder.cleanup()

    def attack(self, budget: int, cases: list[Case]) -> Outcome:
        with self._lock:
            model, settings = self._loaded = self._loaded or self._load()
        start = time.perf_counter()
        finished = list(run_cases(model, cases, replace(settings, budget=budget), self._pulse))
        model.check_revealed(settings.rule)
        self.live[threading.get_ident()] = ()
        results = {done.case.index: done.results for done in finished}
        fast_path = next((done.fast_path for done in finished if done.fast_path), None)
        return Outcome(results, time.perf_counter() - start, fast_path)

    def _pulse(self, live: Sequence[int]) -> None:
        if self._ended.is_set():
            raise CancelledError
        self.live[threading.get_ident()] = live

    def _load(self) -> tuple[Model, Settings]:
        source: Any
        try:
            source, settings = cloudpickle.loads(self._job)
        except (ImportError, AttributeError) as error:
            raise InputError(
                f"A worker cannot load the model ({brief(error)}). Install its code there, or give an ONNX file."
            ) from error
        paths = [Path(self._folder.name, name) for name in self._files]
        for path, content in zip(paths, self._files.values(), strict=True):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        source = paths[0] if paths else source
        model = reload_model(
            self._description, source, device=self._device, threads=self._threads, batch_size=self._batch_size
        )
        if self._sha256 not in (None, model.describe()["sha256"]):
            raise InputError(
                f"{model.name} has changed since the run loaded it, so a worker would attack another model. "
                "Attack a copy that nothing writes to."
            )
        self._files = {}
        return model, settings


def attack_chunk(plugin: str, version: str, budget: int, cases: bytes) -> Outcome:
    """The task. Its cases come pickled, so that Dask does not search them for keys and futures."""
    worker = get_worker()
    check_version(f"The worker {worker.address}", onepixel_fast.__version__, version)  # it may have joined late
    return cast(Attacker, worker.plugins[plugin]).attack(budget, cloudpickle.loads(cases))


def census(plugin: str, dask_worker: Worker) -> list[int]:
    """The candidates that each of this worker's live images has had."""
    return [asked for live in list(cast(Attacker, dask_worker.plugins[plugin]).live.values()) for asked in live]


def check_version(who: str, theirs: str | None, ours: str) -> None:
    if theirs != ours:
        has = "no onepixel-fast" if theirs is None else f"onepixel-fast version {theirs}"
        raise InputError(f"{who} has {has}, and this client has version {ours}; install the same version everywhere.")
