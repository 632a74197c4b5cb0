"""Connects, sends the model, feeds the chunks, and leaves the cluster as it was found."""

from collections.abc import Generator, Iterable
from contextlib import ExitStack, suppress
from typing import Any
from uuid import uuid4

from distributed import Client

from onepixel_fast.core.case import Case, Finished
from onepixel_fast.core.edits import ImageShape
from onepixel_fast.core.errors import InputError
from onepixel_fast.core.limits import check_count
from onepixel_fast.engine import Pulse, Settings
from onepixel_fast.engine.cluster.connection import call, connect, patience
from onepixel_fast.engine.cluster.feeder import Feeder
from onepixel_fast.engine.cluster.local import MAX_WORKERS, local_cluster, worker_environments
from onepixel_fast.engine.cluster.worker import Attacker, check_version
from onepixel_fast.engine.image_attack import skip_case
from onepixel_fast.model import Model

PLUGIN_PREFIX = "onepixel "


class Cluster(ExitStack):
    """A new local cluster, the one at an address, or a client's. It starts at the first image, and serves one run."""

    def __init__(self, *, workers: int | None = None, scheduler: str | None = None, client: Client | None = None):
        super().__init__()
        if sum(choice is not None for choice in (workers, scheduler, client)) != 1:
            raise InputError("Give just one of workers (--workers), scheduler (--scheduler) and client.")
        if client is not None and (not isinstance(client, Client) or client.asynchronous):
            raise InputError(f"client is a {type(client).__name__}; give a blocking distributed.Client.")
        self._workers = None if workers is None else check_count("workers", workers, 1, MAX_WORKERS)
        self._address, self._client = scheduler, client
        self._started: tuple[Client, str] | None = None

    def run_cases(
        self, model: Model, cases: Iterable[Case], settings: Settings, pulse: Pulse | None = None
    ) -> Generator[Finished]:
        """Like the engine's own. From call to call, only the budget may differ."""
        cases = iter(cases)
        for first in cases:
            if first.image is not None:
                break
            yield Finished(first, skip_case(first))
        else:
            return
        # A torch module is exported here, once.
        model.prepare(first.input_shape or ImageShape(*first.image.shape))
        self._started = self._started or self._start(model, settings)
        feeder = Feeder(*self._started, settings, first, cases, pulse)
        try:
            yield from feeder.results()
        finally:
            feeder.cancel()

    def _start(self, model: Model, settings: Settings) -> tuple[Client, str]:
        if self._workers is not None:
            environments = worker_environments(self._workers, model.device)
            threads = max(1, model.threads // len(environments))
            device = model.requested_device if model.device == "cuda" else "cpu"  # another card may be full
            attacker = Attacker(model, settings, device=device, threads=threads, same_disk=True)
            self._client = self.enter_context(local_cluster(environments, threads))
        else:
            # Dask gives each task a thread, and the cluster's owner has said how many a worker has.
            attacker = Attacker(model, settings, device=model.requested_device, threads=1, same_disk=False)
        client = self._client or self.enter_context(connect(str(self._address)))
        _check_versions(client)
        _remove_abandoned_attackers(client)
        name = f"{PLUGIN_PREFIX}{client.id} {uuid4().hex}"
        self.callback(_remove_attacker, client, name)
        client.register_plugin(attacker, name=name)
        return client, name


def _check_versions(client: Client) -> None:
    # Local functions travel by value, so this one runs even where the package is missing.
    def version() -> str | None:
        from importlib import import_module, util

        return import_module("onepixel_fast").__version__ if util.find_spec("onepixel_fast") else None

    from onepixel_fast import __version__

    check_version("The scheduler", call(client, client.run_on_scheduler, version), __version__)
    for address, theirs in call(client, client.run, version, on_error="ignore").items():
        check_version(f"The worker {address}", theirs, __version__)


def _remove_abandoned_attackers(client: Client) -> None:
    """A client that was killed leaves its model loaded on every worker."""

    def abandoned(dask_scheduler: Any) -> list[str]:
        ours = [name for name in dask_scheduler.worker_plugins if name.startswith(PLUGIN_PREFIX)]
        return [name for name in ours if name.split()[1] not in dask_scheduler.clients]

    for name in call(client, client.run_on_scheduler, abandoned):
        _remove_attacker(client, name)


def _remove_attacker(client: Client, name: str) -> None:
    # Tidying must not hide why a run ended: the scheduler may be gone, or another client may have got here first.
    with suppress(Exception):
        call(client, client.unregister_worker_plugin, name, timeout=patience() / 6)
