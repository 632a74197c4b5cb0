"""What an evaluation on CUDA costs the host, measured on the stand-in. It says nothing of a card's own speed.

ONEPIXEL_RELEASED names the Python of another installed version, to measure beside this one.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from benches.networks import ALL, file_of
from tests.cuda import stand_in

IMAGES = {"allconv": 32, "resnet18": 8}
SIDE = Path(__file__).with_name("host_side.py")


@pytest.fixture(scope="module")
def libraries(tmp_path_factory):
    if obstacle := stand_in.obstacle():
        pytest.skip(obstacle)
    return stand_in.build(tmp_path_factory.mktemp("null_cuda"))


@pytest.mark.parametrize("strategy", ["de", "guided"])
@pytest.mark.parametrize("name", [name for name in IMAGES if name in ALL])
def test_the_hosts_share(libraries, record, name, strategy):
    sides = {"earlier": [os.environ["ONEPIXEL_RELEASED"], "-I"]} if "ONEPIXEL_RELEASED" in os.environ else {}
    for side, python in (sides | {"this version": [sys.executable]}).items():
        command = [*python, SIDE, libraries, file_of(name), strategy, str(IMAGES[name])]
        figures = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
        for part, words in ("all", "the whole attack"), ("evaluator", "the evaluator"):
            spent = figures[part]
            note = f"{spent['microseconds']:.2f} us, {spent['sent']:,.0f} B sent, {spent['returned']:,.0f} B returned"
            rate = 1e6 / spent["microseconds"]
            record(f"{name}, {strategy}: {words}", side, rate, "a host second", baseline=side == "earlier", note=note)
    assert figures["plans"] == 0
