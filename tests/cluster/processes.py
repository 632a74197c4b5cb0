"""Real Dask processes on loopback, each in a folder of its own, and models that misbehave on cue."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

from distributed import Client

from tests.support.exact_models import Linear

ROOT = Path(__file__).parents[2]
LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)
    return value


class Processes:
    def __init__(self, folder):
        self.folder, self.started = folder, []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.started:
            process.kill()
            process.wait()

    def python(self, *arguments):
        home = self.folder / f"process-{len(self.started)}"
        home.mkdir()
        path = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
        environment = os.environ | {"PYTHONPATH": path, "DASK_TEMPORARY_DIRECTORY": str(home)}
        with (home / "log").open("w") as log:
            process = subprocess.Popen([sys.executable, *arguments], cwd=home, env=environment, stdout=log, stderr=log)
        self.started.append(process)
        return process

    def scheduler(self):
        file = self.folder / "scheduler.json"
        process = self.python("-m", "distributed.cli.dask_scheduler", *LOOPBACK, "--port=0", "--scheduler-file", file)
        wait_until(lambda: file.exists() and file.read_text().endswith("}"))
        self.address = json.loads(file.read_text())["address"]
        return process

    def worker(self, *options, threads=1):
        plain = ("--no-nanny", f"--nthreads={threads}")
        return self.python("-m", "distributed.cli.dask_worker", self.address, *LOOPBACK, *plain, *options)

    def client(self):
        return Client(self.address, set_as_default=False)


class Gated(Linear):
    """Signs in with its process id, then waits for as long as the file `hold` exists."""

    def __init__(self, folder):
        super().__init__()
        self.folder = folder

    def __call__(self, images):
        if (self.folder / "hold").exists():
            (self.folder / f"held-{os.getpid()}").touch()
            wait_until(lambda: not (self.folder / "hold").exists())
        return super().__call__(images)
