"""Connects, sends the model, feeds the chunks, and leaves the cluster as it was found."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from typing import Any
from uuid import uuid4

from distributed import Client

from onepixel_fast.core.case import Case, Finished
from onepixel_fast.core.edits import ImageShape
from onepixel_fast.core.errors import InputError
from onepixel_fast.core.limits import check_count
from onepixel_fast.engine import Settings
from onepixel_fast.engine.cluster.connection import call, connect, patience
from onepixel_fast.engine.cluster.feeder import Feeder
from onepixel_fast.engine.cluster.local import MAX_WORKERS, local_cluster
from onepixel_fast.engine.cluster.worker import Attacker, check_version
from onepixel_fast.engine.image_attack import skip_case
from onepixel_fast.model import Model

PLUGIN_PREFIX = "onepixel "


def run_cases_on_cluster(
    model: Model,
    cases: Iterable[Case],
    settings: Settings,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    client: Client | None = None,
) -> Iterator[Finished]:
    """Like `run_cases`, on a new local cluster, on the one at an address, or on a client's."""
    if sum(choice is not None for choice in (workers, scheduler, client)) != 1:
        raise InputError("Give just one of workers (--workers), scheduler (--scheduler) and client.")
    if workers is not None:
        workers = check_count("workers", workers, 1, MAX_WORKERS)
    if client is not None and (not isinstance(client, Client) or client.asynchronous):
        raise InputError(f"client is a {type(client).__name__}; give a blocking distributed.Client.")

    cases = iter(cases)
    for first in cases:
        if first.image is not None:
            break
        yield Finished(first, skip_case(first))
    else:
        return
    model.prepare(ImageShape(*first.image.shape))  # a torch module is exported here, once

    with ExitStack() as stack:
        if workers is not None:
            threads = max(1, model.threads // workers)
            engine = Attacker(model, settings, device=model.device, threads=threads, same_disk=True)
            scheduler = stack.enter_context(local_cluster(workers, model.device, threads))
        else:
            # Dask gives each task a thread, and the cluster's owner has said how many a worker has.
            engine = Attacker(model, settings, device=model.requested_device, threads=1, same_disk=False)
        client = client or stack.enter_context(connect(str(scheduler)))
        _check_versions(client)
        _remove_abandoned_engines(client)
        name = f"{PLUGIN_PREFIX}{client.id} {uuid4().hex}"
        stack.callback(_remove_engine, client, name)
        client.register_plugin(engine, name=name)
        del engine  # it holds the model's bytes
        feeder = Feeder(client, name, settings, first, cases)
        stack.callback(feeder.cancel)
        yield from feeder.results()


def _check_versions(client: Client) -> None:
    # Local functions travel by value, so this one runs even where the package is missing.
    def version() -> str | None:
        from importlib import import_module, util

        return import_module("onepixel_fast").__version__ if util.find_spec("onepixel_fast") else None

    from onepixel_fast import __version__

    check_version("The scheduler", call(client, client.run_on_scheduler, version), __version__)
    for address, theirs in call(client, client.run, version, on_error="ignore").items():
        check_version(f"The worker {address}", theirs, __version__)


def _remove_abandoned_engines(client: Client) -> None:
    """A client that was killed leaves its model loaded on every worker."""

    def abandoned(dask_scheduler: Any) -> list[str]:
        ours = [name for name in dask_scheduler.worker_plugins if name.startswith(PLUGIN_PREFIX)]
        return [name for name in ours if name.split()[1] not in dask_scheduler.clients]

    for name in call(client, client.run_on_scheduler, abandoned):
        _remove_engine(client, name)


def _remove_engine(client: Client, name: str) -> None:
    # Tidying must not hide why a run ended: the scheduler may be gone, or another client may have got here first.
    with suppress(Exception):
        call(client, client.unregister_worker_plugin, name, timeout=patience() / 6)
