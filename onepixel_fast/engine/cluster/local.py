"""A cluster of processes on this machine, that listens on loopback and admits only the holder of its key."""

import logging
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.machinery import ModuleSpec
from typing import Any

import dask
from distributed import Client, Nanny, Scheduler, Security, SpecCluster, Worker, WorkerPlugin

from onepixel_fast.classifiers.cuda import card_count
from onepixel_fast.core.errors import InputError
from onepixel_fast.engine.cluster.connection import connect

MAX_WORKERS = 1024
LOOPBACK = "127.0.0.1"
THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")


class _IgnoreCtrlC(WorkerPlugin):
    """A terminal interrupts every process of the job. The client alone should answer, by closing the cluster."""

    def setup(self, worker: Worker) -> None:
        signal.signal(signal.SIGINT, signal.SIG_IGN)


@contextmanager
def local_cluster(environments: list[dict[str, str]], threads: int) -> Iterator[Client]:
    """Dask runs any code that it is sent, and loopback is open to every user of the machine, so it gets a fresh key."""
    try:
        security = Security.temporary()
    except ImportError:
        raise InputError("Workers need `cryptography`; install it with: pip install 'onepixel-fast[cluster]'") from None
    listening = {"host": LOOPBACK, "protocol": "tls://", "security": security}
    listening |= {"dashboard": False, "dashboard_address": f"{LOOPBACK}:0"}
    # Our memory is bounded and none of it can be spilled, so Dask's limit could only kill a healthy worker.
    worker = listening | {"nthreads": 1, "memory_limit": 0, "silence_logs": logging.CRITICAL}
    worker["plugins"] = [_IgnoreCtrlC()]
    specs = {at: {"cls": Nanny, "options": worker | {"env": env}} for at, env in enumerate(environments)}
    scheduler = {"cls": Scheduler, "options": listening | {"port": 0}}
    with _environment_restored(), _script_not_rerun():
        with dask.config.set(_configuration(threads)):
            cluster = SpecCluster(specs, scheduler, security=security, silence_logs=logging.CRITICAL)
        with cluster, connect(cluster.scheduler_address, security) as client:
            yield client


def worker_environments(workers: int, device: str) -> list[dict[str, str]]:
    """One for each worker that will start. A GPU gets only one."""
    if device == "cuda":
        return [{"CUDA_VISIBLE_DEVICES": gpu} for gpu in _visible_gpus()[:workers]]
    return [{}] * workers


def _visible_gpus() -> list[str]:
    """The driver stops reading the variable at the first name that is no card."""
    count, chosen = card_count(), os.environ.get("CUDA_VISIBLE_DEVICES")
    return [gpu.strip() for gpu in chosen.split(",")][:count] if chosen else list(map(str, range(count)))


def _configuration(threads: int) -> dict[str, Any]:
    return {
        "distributed.scheduler.http.routes": [],
        "distributed.worker.http.routes": [],
        "distributed.admin.low-level-log-length": 0,  # these logs would keep whole chunks alive
        # Nobody watches these monitors, and they would take a twentieth of the workers' cores.
        "distributed.worker.profile.enabled": False,
        "distributed.admin.tick.interval": "500ms",
        "distributed.admin.system-monitor.interval": "10s",
        # This leaves out Dask's MALLOC_TRIM_THRESHOLD_, which makes every large array cost page faults.
        "distributed.nanny.pre-spawn-environ": dict.fromkeys(THREAD_VARIABLES, threads),
    }


@contextmanager
def _environment_restored() -> Iterator[None]:
    """Dask sets its workers' variables in this process, just before it spawns them."""
    before = dict(os.environ)
    try:
        yield
    finally:
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before)


@contextmanager
def _script_not_rerun() -> Iterator[None]:
    """A spawned process runs the main script again, unless that is named `__main__`. Workers need nothing from it."""
    main = sys.modules["__main__"]
    spec, main.__spec__ = main.__spec__, ModuleSpec("__main__", None)
    try:
        yield
    finally:
        main.__spec__ = spec
