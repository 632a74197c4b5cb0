"""Real processes, stopped by real signals and a real limit on file size."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import numpy as np
import pytest

from onepixel_fast.runs import load_results
from tests.support.inputs import save_brightest_channel, tinted
from tests.support.runs import onepixel, read_lines

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
COUNT = 200


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    folder = tmp_path_factory.mktemp("job")
    labels = np.arange(COUNT) % 3
    np.savez(folder / "images.npz", images=tinted(labels, np.where(np.arange(COUNT) % 4, 40, 2)), labels=labels)
    model = save_brightest_channel(folder / "model.onnx")
    arguments = ["attack", model, folder / "images.npz", "--target", "all", "--strategy", "random", "--budget", 600]
    arguments += ["--threads", 1, "--out"]
    assert onepixel(*arguments, folder / "whole").exit_code == 0
    return arguments, load_results(folder / "whole")


@contextmanager
def started(arguments, limit=None):
    def prepare():
        import resource

        signal.signal(signal.SIGINT, signal.default_int_handler)  # a background shell hands it down ignored
        if limit:
            resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

    command = [sys.executable, "-B", "-m", "onepixel_fast", *map(str, arguments)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=prepare) as process:
        try:
            yield process
        finally:
            process.kill()


def assert_resumes(job, out):
    arguments, expected = job
    kept = load_results(out)
    assert 0 < len(kept) < len(expected)
    before = b"".join((out / "results.jsonl").read_bytes().splitlines(keepends=True)[: len(kept)])
    resumed = onepixel(*arguments, out)
    assert f"{len(kept) // 2}/{COUNT}" in resumed.stderr
    assert (out / "results.jsonl").read_bytes().startswith(before)
    assert len(read_lines(out)) == len(expected)
    outcomes = [[(r.status, r.edits.tolist(), r.queries, r.png) for r in run] for run in (load_results(out), expected)]
    assert outcomes[0] == outcomes[1]
    assert onepixel("verify", out).exit_code == 0


@pytest.mark.parametrize(("name", "status"), [("SIGKILL", -9), ("SIGINT", 130)])
def test_a_signal_loses_nothing_and_leaves_no_lock(job, tmp_path, name, status):
    journal = tmp_path / "results.jsonl"
    with started([*job[0], tmp_path]) as process:
        while not (journal.exists() and journal.stat().st_size > 5000):
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.001)
        process.send_signal(signal.SIGSTOP)
        second = onepixel(*job[0], tmp_path)
        assert (second.exit_code, "another attack is writing" in second.stderr) == (2, True)
        process.send_signal(getattr(signal, name))
        process.send_signal(signal.SIGCONT)
        assert "Traceback" not in process.communicate(timeout=60)[1]
        assert process.returncode == status
    assert_resumes(job, tmp_path)


def test_a_write_that_fails_halfway_is_one_message_and_resumes(job, tmp_path):
    with started([*job[0], tmp_path], limit=20_000) as process:
        message = process.communicate(timeout=60)[1]
    assert (process.returncode, "Cannot write to" in message, "Traceback" in message) == (2, True, False)
    assert (tmp_path / "results.jsonl").stat().st_size == 20_000
    assert_resumes(job, tmp_path)
