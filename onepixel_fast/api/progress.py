"""How far a run has come, and how long it will take. Both are counted in queries, since images differ so much."""

import logging
import time
from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import NamedTuple

from onepixel_fast.api.facts import tell

Progress = Callable[[int, int], None]

_SECONDS_TO_MEASURE = 3.0  # before a pace is trusted
_SECONDS_BETWEEN_REPORTS = 0.25
_WORTH_SAYING, _WORTH_A_WARNING = 30, 3600  # seconds


class Work(NamedTuple):
    """What `watch` is called with, several times a second."""

    images: int  # finished in this pass
    images_in_all: int  # in this pass
    number: int  # of this pass, from 1
    passes: int
    queries: int  # that the model has computed for this call
    share: float  # of the expected work; it never falls
    seconds_left: float | None  # None until the pace is known


class OutOfTime(Exception):
    """`time` has run out."""


def announce_time(seconds: float) -> None:
    text = f"up to {timedelta(seconds=round(seconds))}, and less where searches end early"
    tell("Expected time", text, logging.WARNING if seconds > _WORTH_A_WARNING else logging.INFO)


class Meter:
    """Easy images finish first. So one that is still being searched is expected to use all that it is allowed."""

    def __init__(
        self,
        allowances: Sequence[int],
        watch: Callable[[Work], None] | None,
        deadline: float | None,
        announces: bool = True,
    ) -> None:
        """`allowances` are the most queries that an image may get in each pass."""
        self._allowances, self._watch, self._deadline = allowances, watch, deadline
        self._number = self._images = self._done = self._searched = 0
        self._before = self._finished = 0  # queries: in earlier passes, and of this one's finished images
        self._started: tuple[float, int] | None = None
        self._next_report = self._share = 0.0
        self._announces = announces

    def begin_pass(self, number: int, images: int, done: int) -> None:
        self._before += self._finished
        self._number, self._images, self._done, self._searched, self._finished = number, images, done, 0, 0
        self._report((), time.monotonic())

    def finish_image(self, queries: int) -> None:
        self._done, self._searched, self._finished = self._done + 1, self._searched + 1, self._finished + queries

    def pulse(self, live: Sequence[int]) -> None:
        now = time.monotonic()
        if self._deadline is not None and now > self._deadline:
            raise OutOfTime
        if now >= self._next_report:
            self._report(live, now)

    def end(self) -> None:
        self._report((), time.monotonic())

    def _report(self, live: Sequence[int], now: float) -> None:
        self._next_report = now + _SECONDS_BETWEEN_REPORTS
        spent, left = self._before + self._finished + sum(live), self._queries_left(live)
        if self._started is None and spent:  # so that planning the fast path does not count toward the pace
            self._started = now, spent
        seconds = None
        if self._started and now - self._started[0] >= _SECONDS_TO_MEASURE and spent > self._started[1]:
            seconds = left * (now - self._started[0]) / (spent - self._started[1])
            seconds = seconds if self._deadline is None else min(seconds, max(self._deadline - now, 0))
            if self._announces and seconds > _WORTH_SAYING:
                announce_time(seconds)
            self._announces = False
        self._share = max(self._share, spent / (spent + left) if left else 1.0)
        if self._watch:
            passes = len(self._allowances)
            self._watch(Work(self._done, self._images, self._number + 1, passes, spent, self._share, seconds))

    def _queries_left(self, live: Sequence[int]) -> float:
        allowance, waiting = self._allowances[self._number], self._images - self._done - len(live)
        # One more image, which uses it all, keeps a few easy ones from deciding.
        used = (self._finished / allowance + len(live) + 1) / (self._searched + len(live) + 1)
        later = self._images * sum(self._allowances[self._number + 1 :])
        return sum(max(allowance - asked, 0) for asked in live) + used * (max(waiting, 0) * allowance + later)
