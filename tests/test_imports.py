"""Nothing heavy is imported before it is needed. One process does ever more, and lists its modules after each step."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import onepixel_fast
from tests.support.inputs import brightest_channel, save_brightest_channel, tinted

GRAPHS = {"onnx", "onnx_ir", "onnxruntime"}
HEAVY = GRAPHS | {"charset_normalizer", "dask", "huggingface_hub", "jinja2", "matplotlib", "rich", "scipy", "torch"}
SCRIPT = """
import json, sys
import onepixel_fast as opf

def command(line):
    from onepixel_fast.cli.app import app
    assert not app(line.split(), standalone_mode=False)

loaded = []
for step in sys.argv[1:]:
    exec(step)
    loaded.append(list(sys.modules))
print(json.dumps(loaded))
"""
STEPS = {  # and the heavy packages that are loaded by its end
    "opf.load_results('one').summary()": set(),
    "assert opf.compare('one', 'five').p_value < 1": set(),
    "from onepixel_fast import attack, audit, load_model": set(),
    "opf.audit(lambda images: images.mean((1, 2)), 'images.npy', budget=20)": set(),
    "command('report one five')": {"jinja2"},
    "command('verify graph')": {"jinja2", *GRAPHS},
    "command('attack my.onnx images.npy --budget 20 --threads 1 --out new')": {"jinja2", *GRAPHS},
    "command('audit my.onnx images.npy --budget 20 --threads 1 --out audit')": {"jinja2", *GRAPHS},
}


@pytest.fixture(scope="module")
def loaded(tmp_path_factory):
    folder, images = tmp_path_factory.mktemp("imports"), tinted([0, 1, 2], lead=10)
    np.save(folder / "images.npy", images)
    for name, pixels in (("one", 1), ("five", 5)):
        onepixel_fast.attack(brightest_channel, images, pixels=pixels, budget=300, out=folder / name)
    graph = save_brightest_channel(folder / "my.onnx")
    onepixel_fast.attack(onepixel_fast.load_model(graph, threads=1), images, pixels=5, budget=300, out=folder / "graph")
    path = os.pathsep.join(filter(None, [str(Path(onepixel_fast.__file__).parents[1]), os.environ.get("PYTHONPATH")]))
    ran = subprocess.run(
        [sys.executable, "-c", SCRIPT, *STEPS],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": path},
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )
    return dict(zip(STEPS, json.loads(ran.stdout.splitlines()[-1]), strict=True))


@pytest.mark.parametrize("step", STEPS)
def test_a_step_loads_only_what_it_uses(step, loaded):
    assert HEAVY.intersection(loaded[step]) == STEPS[step]
