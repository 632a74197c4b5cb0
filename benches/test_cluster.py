"""What a cluster gains, and what it costs the client.

ONEPIXEL_CLUSTER_IMAGES sizes the scaling runs: 48 keep one worker busy for a few minutes.
ONEPIXEL_CLUSTER_RESULTS sizes the client's runs, which have that many images and ten times as many.
"""

import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import psutil
import pytest

import onepixel_fast as opf
from benches.support import correctly_classified, named, size, slow
from onepixel_fast.engine.cluster import feeder

IMAGES = size("CLUSTER_IMAGES", 16)
RESULTS = size("CLUSTER_RESULTS", 1000, quick=200)


@slow
@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize(("strategy", "count"), [("de", IMAGES), ("guided", 3 * IMAGES // 2)])
def test_one_thread_workers(timed, strategy, count, workers):
    """The whole call is timed, the start of the cluster included."""
    images, labels = correctly_classified(named("allconv"), count)
    rows = np.arange(count) % len(images)
    model = opf.load_model("allconv", device="cpu", threads=workers)
    timed(
        f"{strategy} on AllConv, {count} images",
        f"{workers} one-thread worker(s)",
        lambda: opf.attack(model, images[rows], labels[rows], strategy=strategy, workers=workers),
        rounds=1,
        baseline=workers == 1,
    )


def fragile(images):
    """Costs nothing and always falls, so that the client has a PNG to write for every result."""
    edited = (images % 2).any(axis=(1, 2, 3))
    return np.eye(10)[edited.astype(int)] * 5


def watch_client(folder, count, chunk_images):
    """CPU seconds per result, and the most memory held, up to the last result. The local scheduler is counted too."""
    feeder.CHUNK_IMAGES = chunk_images
    me, marks = psutil.Process(), []

    def mark(done, total):
        if done and done % (total // 10) == 0:
            memory = me.memory_info()
            marks.append((done, time.process_time(), memory.rss - getattr(memory, "shared", 0)))  # less mapped files

    opf.attack(
        fragile, folder / "images.npy", strategy="random", limit=count, out=folder / "run", workers=1, progress=mark
    )
    done, seconds, memory = np.transpose(marks)
    return (seconds[-1] - seconds[0]) / (done[-1] - done[0]), memory.max()


@pytest.mark.parametrize(
    ("count", "chunk_images"), [(RESULTS, feeder.CHUNK_IMAGES), (10 * RESULTS, feeder.CHUNK_IMAGES), (RESULTS, 1)]
)
def test_the_client(benchmark, record, tmp_path, count, chunk_images):
    np.save(
        tmp_path / "images.npy", 2 * np.random.default_rng(0).integers(128, size=(count, 32, 32, 3), dtype=np.uint8)
    )
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
        job = fresh.submit(watch_client, tmp_path, count, chunk_images)
        seconds, memory = benchmark.pedantic(job.result, rounds=1)
    how = f"{count:,} images, chunks of up to {chunk_images}"
    record("the client's CPU time", how, 1 / seconds, "results/s", note=f"{1000 * seconds:.2f} ms a result")
    if chunk_images > 1:
        record("the client's memory", how, memory / 2**20, "MB")
