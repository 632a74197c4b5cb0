"""What a user waits for apart from the search: imports, loading, the command line, the demo and maps."""

import subprocess
import sys
from itertools import count

import numpy as np
import pytest

import onepixel_fast as opf
from benches.networks import MAIN, file_of, images_for, network
from benches.support import DEVICE, QUICK, THREADS

COMMAND = [sys.executable, "-m", "onepixel_fast"]


def run(command, folder):
    subprocess.run(command, cwd=folder, check=True, capture_output=True)


@pytest.mark.parametrize(
    ("name", "command"),
    [
        ("import onepixel_fast", [sys.executable, "-c", "import onepixel_fast"]),
        ("import with the engine", [sys.executable, "-c", "from onepixel_fast import attack, load_model"]),
        ("onepixel --help", [*COMMAND, "--help"]),
        ("onepixel demo", [*COMMAND, "demo"]),
    ],
)
def test_commands(timed, tmp_path, name, command):
    folders = (tmp_path / str(number) for number in count())

    def fresh():
        (folder := next(folders)).mkdir()
        run(command, folder)

    timed("start-up", name, fresh, rounds=1 if "demo" in name else 5)


@pytest.mark.parametrize("name", MAIN)
def test_loading_a_model_and_building_its_fast_path(timed, name):
    path = file_of(name)

    def load():
        model = opf.load_model(path, device=DEVICE, threads=THREADS)
        model.plan(model.image_shape, 1)

    timed("load and plan", name, load, rounds=1)


@pytest.mark.parametrize("interface", ["Python", "command line"])
@pytest.mark.parametrize("images", [1] if QUICK else [1, 1000])
def test_an_audit_with_a_run_folder(timed, tmp_path, images, interface):
    np.save(path := tmp_path / "images.npy", images_for(network("allconv"), images))
    options = ["--budget", "100", "--device", DEVICE, "--threads", str(THREADS)]

    def audit():
        if interface == "Python":
            opf.attack(
                opf.load_model("allconv", device=DEVICE, threads=THREADS), path, budget=100, out=tmp_path / "run"
            )
        else:
            run([*COMMAND, "attack", "allconv", path, "--out", "run", *options], tmp_path)

    timed(f"allconv: {images} image(s), 100 queries", interface, audit, rounds=1, baseline=interface == "Python")


@pytest.mark.parametrize("name", ["allconv", "tiny-mnist"])
def test_a_vulnerability_map(timed, name):
    model = network(name)
    image = images_for(model, 1)[0]
    timed("vulnerability map", name, lambda: opf.vulnerability_map(model, image), rounds=2)
