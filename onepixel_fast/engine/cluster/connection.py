"""Talking to a Dask scheduler without ever waiting for good."""

from collections.abc import Callable
from typing import Any

import dask
from dask.utils import parse_timedelta
from distributed import Client, Security

from onepixel_fast.classifiers.runtime import brief
from onepixel_fast.core.errors import ClusterError, InputError

RESUME = "What was finished is in the run folder, if there is one, and the same command resumes."


def patience() -> float:
    """Seconds to wait for an answer: Dask's own setting, 30 unless it has been changed."""
    return parse_timedelta(dask.config.get("distributed.comm.timeouts.connect"))


class _TidyClient(Client):
    """After some failures to connect, Dask leaves the client open, and Python then hangs on it at exit."""

    def start(self, **options: Any) -> None:
        try:
            super().start(**options)
        except BaseException:
            self.close()
            raise


def connect(address: str, security: Security | None = None) -> Client:
    try:
        return _TidyClient(address, timeout=patience() / 3, set_as_default=False, security=security)
    except (OSError, ValueError, TypeError, ImportError, RuntimeError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address} ({brief(error)}). Check that it is running, and give the "
            "address that it printed, such as tcp://host:8786; a tls:// address also needs Dask's TLS settings."
        ) from error


def call(client: Client, method: Callable[..., Any], *args: Any, timeout: float | None = None, **options: Any) -> Any:
    """Call a method of the client, and take silence or a broken connection to mean that the scheduler is lost."""

    async def on_the_loop() -> Any:
        return await method(*args, **options)  # there, the client's methods return coroutines

    if client.status != "running":
        raise scheduler_lost()
    try:
        return client.sync(on_the_loop, callback_timeout=timeout or patience())
    except OSError as error:  # timeouts and closed connections among them
        raise scheduler_lost() from error


def scheduler_lost() -> ClusterError:
    return ClusterError(f"The connection to the Dask scheduler was lost; check that it is running. {RESUME}")
