import signal
from concurrent.futures import ThreadPoolExecutor

import dask
import pytest

import onepixel_fast as opf
from tests.cluster.processes import Gated, wait_until
from tests.support.exact_models import Linear, noise, outcomes

OPTIONS = {"strategy": "random", "budget": 100}
OLD_VERSION = ("--preload", "import onepixel_fast; onepixel_fast.__version__ = '0.0.1'")


def unbroken():
    return outcomes(opf.attack(Linear(), noise(40), **OPTIONS))


def attack_and_hold(processes, folder):
    """Run on the cluster. Once three images are written, the model stalls until the file `hold` is removed."""

    def hold(done, total):
        if done == 3:
            (folder / "hold").touch()

    return opf.attack(
        Gated(folder), noise(40), out=folder / "run", scheduler=processes.address, progress=hold, **OPTIONS
    )


def test_a_worker_killed_in_mid_chunk_is_relieved_by_one_that_joins_late(processes, tmp_path):
    processes.scheduler()
    doomed = processes.worker()
    with ThreadPoolExecutor() as background:
        run = background.submit(attack_and_hold, processes, tmp_path)
        wait_until((tmp_path / f"held-{doomed.pid}").exists)
        doomed.kill()
        (tmp_path / "hold").unlink()
        processes.worker()
        assert outcomes(run.result(60)) == unbroken()
    assert len((tmp_path / "run" / "results.jsonl").read_text().splitlines()) == 40


@pytest.mark.parametrize("how", ["SIGKILL", "SIGSTOP"])
def test_a_lost_scheduler_ends_the_run_which_then_resumes(processes, tmp_path, how):
    scheduler = processes.scheduler()
    worker = processes.worker()
    with ThreadPoolExecutor() as background:
        run = background.submit(attack_and_hold, processes, tmp_path)
        wait_until((tmp_path / f"held-{worker.pid}").exists)
        with dask.config.set({"distributed.comm.timeouts.connect": "2s"}):
            scheduler.send_signal(getattr(signal, how))
            with pytest.raises(opf.ClusterError, match="scheduler was lost"):
                run.result(60)
    (tmp_path / "hold").unlink()
    assert len(opf.load_results(tmp_path / "run")) >= 3
    assert outcomes(opf.attack(Gated(tmp_path), noise(40), out=tmp_path / "run", **OPTIONS)) == unbroken()


def test_no_worker_and_a_worker_of_another_version_are_refused(processes):
    processes.scheduler()
    with processes.client() as client:
        impatient = dask.config.set({"distributed.comm.timeouts.connect": "1s"})
        client.run_on_scheduler(
            lambda: __import__("onepixel_fast.engine.cluster") and None
        )  # so that it answers in time
        with impatient, pytest.raises(opf.ClusterError, match="no worker"):
            opf.attack(Linear(), noise(2), client=client)
        processes.worker(*OLD_VERSION)
        for _ in ("it joins during the run", "it is there at the start"):
            with pytest.raises(opf.InputError, match=rf"worker tcp://.* version 0\.0\.1.* {opf.__version__}"):
                opf.attack(Linear(), noise(2), client=client)
