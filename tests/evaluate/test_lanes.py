import multiprocessing
import threading
from functools import partial

import numpy as np
import pytest

from onepixel_fast.evaluate.lanes import Lanes, Pace

SLOTS, EDITS = np.arange(37, dtype=np.int32), np.zeros((37, 1, 5), np.int32)


def run(pace, score):
    return Lanes(pace, list).scores(lambda _, slots, edits: score(slots), SLOTS, EDITS)


def echo(slots):
    return slots[:, None].astype(float)


def test_threads_work_at_once_and_rows_keep_their_order():
    meeting = threading.Barrier(3, timeout=30)

    def score(slots):
        meeting.wait()
        return echo(slots)

    assert np.array_equal(run(Pace(3, 13), score), echo(SLOTS))


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="there is no fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_child_forked_after_the_threads_have_run_starts_its_own():
    lanes = Lanes(Pace(2, 8), list)
    call = partial(lanes.scores, lambda _, slots, edits: echo(slots), SLOTS, EDITS)
    call()
    child = multiprocessing.get_context("fork").Process(target=call, daemon=True)
    child.start()
    child.join(20)
    assert child.exitcode == 0


def test_work_too_small_to_share_stays_on_the_calling_thread():
    threads = []
    run(Pace(4, 64, least=40), lambda slots: threads.append(threading.current_thread()) or echo(slots))
    assert threads == [threading.current_thread()]


def test_a_gpu_sees_only_a_few_sizes():
    sizes = []
    assert np.array_equal(
        run(Pace(1, 16, pad=True), lambda slots: sizes.append(len(slots)) or echo(slots)), echo(SLOTS)
    )
    assert sizes == [16, 16, 8]


def test_running_out_of_memory_shrinks_the_chunk_and_goes_on():
    def score(slots):
        if len(slots) > 4:
            raise RuntimeError("BFCArena: Failed to allocate memory for requested buffer of size 1073741824")
        return echo(slots)

    assert np.array_equal(run(Pace(2, 32, pad=True), score), echo(SLOTS))


@pytest.mark.parametrize("message", ["CUDA failure 2: out of memory", "something else"])
def test_an_error_that_shrinking_cannot_cure_reaches_the_caller(message):
    def score(slots):
        if 30 in slots:
            raise RuntimeError(message)
        return echo(slots)

    with pytest.raises(RuntimeError, match=message):
        run(Pace(2, 8), score)
