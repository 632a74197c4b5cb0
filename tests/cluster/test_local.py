import json
import os
import signal
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest
from distributed import Security

import onepixel_fast as opf
from onepixel_fast.engine.cluster import local
from onepixel_fast.engine.cluster.connection import connect
from tests.cluster.processes import wait_until
from tests.support.exact_models import Linear, noise, outcomes

OPTIONS = {"strategy": "random", "budget": 100, "target": "all", "seed": 3}

# It has no `if __name__ == "__main__"`, as scripts often do not.
STALLING_SCRIPT = """
import sys, time
from pathlib import Path
import onepixel_fast as opf
from tests.support.exact_models import Linear, noise

def stall(done, total):
    if done == 5:
        Path(sys.argv[1], "stalled").touch()
        time.sleep(600)

opf.attack(Linear(), noise(30), out=Path(sys.argv[1], "run"), workers=2, progress=stall, **{options})
"""


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def test_a_local_cluster_finishes_a_run_begun_without_one_on_loopback_and_leaves_nothing(tmp_path, capfd):
    me, environment, workers, hosts = psutil.Process(), dict(os.environ), set(), set()
    already = {connection.laddr for connection in me.net_connections()}

    def look(done, total):
        if done == total:
            workers.update(child for child in me.children() if "spawn_main" in " ".join(child.cmdline()))
            for worker in workers:
                worker.send_signal(signal.SIGINT)  # as a terminal's Ctrl-C would; it must print nothing
            connections = [connection for process in (me, *workers) for connection in process.net_connections()]
            hosts.update(c.laddr.ip for c in connections if c.status == psutil.CONN_LISTEN and c.laddr not in already)

    opf.attack(Linear(), noise(30), out=tmp_path / "run", limit=4, **OPTIONS)
    results = opf.attack(Linear(), noise(30), out=tmp_path / "run", workers=2, progress=look, **OPTIONS)
    assert outcomes(results) == outcomes(opf.attack(Linear(), noise(30), **OPTIONS))
    assert (len(workers), hosts) == (2, {"127.0.0.1"})
    assert not any(map(is_alive, workers))
    assert dict(os.environ) == environment
    assert capfd.readouterr() == ("", "")


def test_a_local_cluster_admits_only_the_holder_of_its_key(monkeypatch):
    with local.local_cluster([{}], 1) as client:
        address, other = client.scheduler.address, Security.temporary()
        assert {each.partition(":")[0] for each in (address, *client.nthreads())} == {"tls"}
        other.tls_ca_file = client.security.tls_ca_file  # it trusts the cluster, so only the cluster can refuse
        monkeypatch.setattr("onepixel_fast.engine.cluster.connection.patience", lambda: 3)
        with pytest.raises(opf.InputError, match="No Dask scheduler answers"):
            connect(address, other)
        connect(address, client.security).close()


def test_a_killed_client_leaves_no_process_and_resumes_without_a_cluster(tmp_path, processes):
    (tmp_path / "script.py").write_text(STALLING_SCRIPT.format(options=OPTIONS))
    client = processes.python(tmp_path / "script.py", tmp_path)
    wait_until((tmp_path / "stalled").exists)
    children = psutil.Process(client.pid).children(recursive=True)
    client.kill()
    wait_until(lambda: not any(map(is_alive, children)))

    starts = []
    results = opf.attack(
        Linear(), noise(30), out=tmp_path / "run", progress=lambda done, _: starts.append(done), **OPTIONS
    )
    assert (len(children) >= 2, starts[0]) == (True, 5)
    assert outcomes(results) == outcomes(opf.attack(Linear(), noise(30), **OPTIONS))
    lines = [json.loads(line) for line in (tmp_path / "run" / "results.jsonl").read_text().splitlines()]
    assert len({(line["index"], line["target"]) for line in lines}) == len(lines) == 90


@pytest.mark.parametrize(("workers", "gpus"), [(2, ["5", "7"]), (8, ["5", "7", "2"])])
def test_each_gpu_gets_one_worker(monkeypatch, workers, gpus):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "5,7, 2,-1")
    monkeypatch.setattr(local, "card_count", lambda: 3)
    assert local.worker_environments(workers, "cuda") == [{"CUDA_VISIBLE_DEVICES": gpu} for gpu in gpus]


@pytest.mark.parametrize(
    ("options", "message"),
    [({"workers": 0}, "workers is 0"), ({"workers": 2, "scheduler": "x"}, "just one"), ({"client": "x"}, "Client")],
)
def test_bad_cluster_options_are_refused(options, message):
    with pytest.raises(opf.InputError, match=message):
        opf.attack(Linear(), noise(1), **options)


def test_without_dask_the_message_says_what_to_install():
    code = "import sys; sys.modules['distributed'] = None; import onepixel_fast.engine.cluster"
    assert (
        "onepixel-fast[cluster]" in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    )
