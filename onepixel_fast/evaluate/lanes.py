"""Spreading a call's candidates over threads, in chunks that suit the processor's cache.

Each thread runs the shared session single-threaded. That scales better than threads inside each of a
cone's small operators, and on a GPU the host prepares one chunk while another runs.
"""

import math
import os
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import NamedTuple

import numpy as np

from onepixel_fast.classifiers.runtime import out_of_memory, padded_size
from onepixel_fast.core.edits import Edits, Scores
from onepixel_fast.evaluate.base import Slots


class Pace(NamedTuple):
    threads: int
    chunk: int  # the most candidates in one run
    pad: bool = False  # each new batch size makes cuDNN plan again, so a GPU sees only a few
    least: int = 1  # fewer candidates than this take less time than waking another thread
    cached: bool = False  # a run's buffers fit in one core's own cache

    @property
    def batch(self) -> int:
        return self.threads * self.chunk


class Lanes[State]:
    """Worker threads, the caller among them, each with its own scratch state."""

    def __init__(self, pace: Pace, make_state: Callable[[], State]) -> None:
        self.threads, self.chunk, self._pad, self._least = pace.threads, pace.chunk, pace.pad, pace.least
        self._make_state = make_state
        self._states: list[State] = []
        self._pools: dict[int, ThreadPoolExecutor] = {}  # by process: a forked child has none of its parent's threads

    def each[Job](self, work: Callable[[State, Job], None], jobs: Sequence[Job]) -> None:
        queue = deque(jobs)

        def drain(state: State) -> None:
            try:
                while (job := _next(queue)) is not None:
                    work(state, job)
            finally:
                queue.clear()  # after an error or Ctrl-C, the other threads stop too

        busy = min(self.threads, len(jobs))
        self._states += [self._make_state() for _ in range(busy - len(self._states))]
        helpers = [self._pool().submit(drain, state) for state in self._states[1:busy]]
        try:
            if busy:
                drain(self._states[0])
        finally:
            wait(helpers)
        for helper in helpers:
            helper.result()

    def scores(
        self, score: Callable[[State, Slots, Edits], Scores], slots: Slots, edits: Edits, weight: float = 1
    ) -> Scores:
        """`weight` is how many usual candidates each of these counts as. Running out of memory halves the chunk."""
        parts: dict[int, Scores] = {}

        def work(state: State, span: range) -> None:
            rows: slice | np.ndarray = slice(span.start, span.stop)
            if self._pad and (size := min(padded_size(len(span), self.chunk), chunk)) != len(span):
                rows = np.arange(span.start, span.start + size).clip(max=span.stop - 1)
            parts[span.start] = score(state, slots[rows], edits[rows])[: len(span)]

        while True:
            chunk = max(1, self.chunk >> math.ceil(math.log2(weight)) if self._pad else int(self.chunk / weight))
            try:
                self.each(work, self._spans(len(slots), chunk))
                return parts[0] if len(parts) == 1 else np.concatenate([parts[start] for start in sorted(parts)])
            except Exception as error:  # ONNX Runtime's errors share no narrower base
                if chunk == 1 or not out_of_memory(error):
                    raise
                self.chunk //= 2
                parts.clear()

    def _pool(self) -> ThreadPoolExecutor:
        if (process := os.getpid()) not in self._pools:
            self._pools[process] = ThreadPoolExecutor(self.threads - 1, "onepixel")
        return self._pools[process]

    def _spans(self, count: int, chunk: int) -> list[range]:
        if self._pad:
            return [range(start, min(start + chunk, count)) for start in range(0, count, chunk)]
        # Equal chunks, as many for each thread, so that the threads finish together.
        threads = max(1, min(self.threads, count // self._least))
        pieces = min(count, threads * math.ceil(count / (chunk * threads)))
        return [range(count * piece // pieces, count * (piece + 1) // pieces) for piece in range(pieces)]


def _next[Job](queue: deque[Job]) -> Job | None:
    try:
        return queue.popleft()
    except IndexError:
        return None
