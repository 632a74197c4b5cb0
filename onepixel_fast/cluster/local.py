"""A cluster of processes on this machine, that listens on loopback only."""

import logging
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any
from unittest.mock import patch

import dask
from distributed import Nanny, Scheduler, SpecCluster

MAX_WORKERS = 1024
LOOPBACK = "127.0.0.1"


@contextmanager
def local_cluster(workers: int, device: str, threads: int) -> Iterator[str]:
    """Yields the scheduler's address."""
    listening = {"host": LOOPBACK, "protocol": "tcp://", "dashboard": False, "dashboard_address": f"{LOOPBACK}:0"}
    # Our memory is bounded and none of it can be spilled, so Dask's limit could only kill a healthy worker.
    worker = listening | {"nthreads": 1, "memory_limit": 0, "silence_logs": logging.CRITICAL}
    environments = worker_environments(workers, device)
    specs = {at: {"cls": Nanny, "options": worker | {"env": env}} for at, env in enumerate(environments)}
    # Nannies write to this process's environment, and a spawned worker would run the user's script again.
    with dask.config.set(_configuration(threads)), patch.dict(os.environ), _main_module_hidden():
        scheduler = {"cls": Scheduler, "options": listening | {"port": 0}}
        cluster = SpecCluster(specs, scheduler, silence_logs=logging.CRITICAL)
    with cluster:
        yield cluster.scheduler_address


def worker_environments(workers: int, device: str) -> list[dict[str, str]]:
    if device == "cuda":
        return [{"CUDA_VISIBLE_DEVICES": gpu} for gpu in _visible_gpus()[:workers]]
    return [{}] * workers


def _visible_gpus() -> list[str]:
    if chosen := os.environ.get("CUDA_VISIBLE_DEVICES"):
        return [gpu.strip() for gpu in chosen.split(",")]
    query = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
    return subprocess.run(query, capture_output=True, text=True, check=True).stdout.split()


def _configuration(threads: int) -> dict[str, Any]:
    return {
        "distributed.scheduler.http.routes": [],
        "distributed.worker.http.routes": [],
        "distributed.worker.profile.enabled": False,
        # This leaves out Dask's MALLOC_TRIM_THRESHOLD_, which makes every large array cost page faults.
        "distributed.nanny.pre-spawn-environ": {f"{pool}_NUM_THREADS": threads for pool in ("OMP", "MKL", "OPENBLAS")},
    }


@contextmanager
def _main_module_hidden() -> Iterator[None]:
    main = sys.modules["__main__"]
    sys.modules["__main__"] = ModuleType("__main__")
    try:
        yield
    finally:
        sys.modules["__main__"] = main
