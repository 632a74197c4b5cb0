"""Cuts the cases into chunks of about a second, and keeps a bounded number of them in flight."""

import asyncio
import time
from collections import deque
from collections.abc import Iterator
from concurrent import futures
from itertools import count
from math import ceil

import cloudpickle
from distributed import Client, Future, KilledWorker

import onepixel_fast
from onepixel_fast.core.case import Case, Finished
from onepixel_fast.core.errors import ClusterError
from onepixel_fast.engine import Pulse, Settings
from onepixel_fast.engine.cluster.connection import RESUME, call, patience, scheduler_lost
from onepixel_fast.engine.cluster.worker import Outcome, attack_chunk, census
from onepixel_fast.strategies import SparseRS

CHUNK_SECONDS = 1.0
CHUNK_IMAGES, CHUNK_BYTES = 256, 8 * 2**20  # at most
CHUNKS_PER_THREAD = 2  # one running, and one at hand
SPARSE_RS_IMAGES = 16  # with several pixels it asks for one candidate at a time, so only many images fill a batch
POLL_SECONDS = 0.5
CENSUS_SECONDS = 3.0  # between asking the workers how far their images have come


class Feeder:
    def __init__(
        self, client: Client, plugin: str, settings: Settings, first: Case, rest: Iterator[Case], pulse: Pulse | None
    ) -> None:
        self._client, self._plugin = client, plugin
        self._settings, self._pulse = settings, pulse
        self._loop = call(client, _running_loop)
        self._waiting, self._unread = deque([first]), rest
        self._flying: dict[futures.Future[Outcome], list[Case]] = {}
        self._numbers = count()
        self._smallest = SPARSE_RS_IMAGES if isinstance(settings.strategy, SparseRS) and settings.pixels > 1 else 1
        self._size = self._smallest
        self._images = self._seconds = 0.0
        self._threads = 1
        self._live: list[int] = []
        self._next_census = time.monotonic() + CENSUS_SECONDS
        self._next_poll, self._last_manned = 0.0, time.monotonic()

    def results(self) -> Iterator[Finished]:
        while True:
            self._poll()
            if self._pulse:
                self._pulse(self._live)
            self._submit()
            if not self._flying:
                return
            landed, _ = futures.wait(self._flying, POLL_SECONDS, futures.FIRST_COMPLETED)
            for gathered in landed:
                cases = self._flying.pop(gathered)
                outcome = self._outcome(gathered, cases)
                self._resize(len(cases), outcome.seconds)
                self._live = []  # until the next census, since some of them have just finished
                for case in cases:
                    yield Finished(case, outcome.results[case.index], outcome.fast_path)

    def cancel(self) -> None:
        for gathering in self._flying:
            gathering.cancel()

    def _poll(self) -> None:
        now = time.monotonic()
        if now < self._next_poll:
            return
        self._next_poll = now + POLL_SECONDS
        threads = sum(call(self._client, self._client.nthreads).values())
        self._threads = max(1, threads)
        if now >= self._next_census:
            self._next_census = now + CENSUS_SECONDS
            answers = call(self._client, self._client.run, census, self._plugin, on_error="ignore")
            self._live = [asked for worker in answers.values() for asked in worker]
        if stream := self._client.scheduler_comm:
            stream.recent_message_log.clear()  # a debugging aid that would keep the last 1,000 chunks alive
        if threads:
            self._last_manned = now
        elif now - self._last_manned > 2 * patience():
            raise ClusterError(f"The Dask cluster has had no worker for {2 * patience():.0f} s; start one. {RESUME}")

    def _submit(self) -> None:
        while len(self._flying) < CHUNKS_PER_THREAD * self._threads:
            # Reading ahead shows when the end is near, so that the last chunks can be small.
            shares = CHUNKS_PER_THREAD * self._threads
            room = CHUNK_BYTES * shares - sum(map(_bytes, self._waiting))
            self._waiting.extend(_take(self._unread, self._size * shares - len(self._waiting), room))
            if not self._waiting:
                return
            cases = _take(iter(self._waiting), min(self._size, ceil(len(self._waiting) / shares)), CHUNK_BYTES)
            for _ in cases:
                self._waiting.popleft()
            if self._client.status != "running":
                raise scheduler_lost()
            future = self._client.submit(
                attack_chunk,
                *(self._plugin, onepixel_fast.__version__, self._settings.budget, cloudpickle.dumps(cases)),
                key=(f"onepixel-{self._plugin.split()[-1]}", self._settings.budget, next(self._numbers)),
            )
            self._flying[asyncio.run_coroutine_threadsafe(_gather(future), self._loop)] = cases

    def _outcome(self, gathered: futures.Future[Outcome], cases: list[Case]) -> Outcome:
        try:
            return gathered.result()
        except KilledWorker as error:
            raise ClusterError(
                f"Worker after worker died on the chunk that begins with image {cases[0].id}. The model may crash "
                f"there, or the workers may have too little memory; see their logs. {RESUME}"
            ) from error
        except futures.CancelledError as error:
            raise scheduler_lost() from error

    def _resize(self, images: int, seconds: float) -> None:
        # Older chunks fade. A few easy images say little about the next, so no chunk outgrows the evidence.
        self._images, self._seconds = 0.9 * self._images + images, 0.9 * self._seconds + seconds
        fitting = int(CHUNK_SECONDS * self._images / max(self._seconds, 1e-6))
        self._size = max(self._smallest, min(fitting, int(self._images), CHUNK_IMAGES))


def _bytes(case: Case) -> int:
    return 0 if case.image is None else case.image.nbytes


def _take(cases: Iterator[Case], most: int, room: int) -> list[Case]:
    """Up to `most`, or until they fill the room. Photos differ in size."""
    taken: list[Case] = []
    while len(taken) < most and room > 0 and (case := next(cases, None)):
        taken.append(case)
        room -= _bytes(case)
    return taken


async def _gather(future: Future) -> Outcome:
    """A finished chunk can be lost with its worker, and be run again. Waiting on the loop keeps the polling going."""
    try:
        return await future
    finally:
        future.release()


async def _running_loop() -> asyncio.AbstractEventLoop:
    return asyncio.get_running_loop()
