"""Whatever is done to a field of a run's files, each command either works or ends with one message."""

import json
import shutil
from contextlib import suppress

import pytest

import onepixel_fast as opf
from tests.runs.version_1.record import HERE, attack
from tests.support.runs import read_lines, write_lines

ABSENT = object()
EVERY = 4  # one in so many goes through every command
VALUES = (ABSENT, None, "x", -1, 10**30, 0.5, float("nan"), True, [], [[1], "x"], {})


def spoilt(stored):
    for name, value in stored.items():
        for other in VALUES:
            yield {key: old for key, old in stored.items() if key != name} | ({} if other is ABSENT else {name: other})
        if isinstance(value, dict) and name not in ("versions", "strategy_settings"):
            yield from (stored | {name: inner} for inner in spoilt(value))


@pytest.fixture(params=["version 1", "version 2", "tags"])
def folder(request, tmp_path):
    if request.param == "version 1":
        shutil.copytree(HERE / "runs/fewest", tmp_path / "run")
    elif request.param == "tags":
        attack("sigmoids", tmp_path / "run", target="all", limit=1)
    else:
        attack("fewest", tmp_path / "run")
    return tmp_path / "run"


def is_refused(folder, model, thoroughly):
    """Any error but an InputError fails the test."""
    try:
        str(opf.load_results(folder).summary())
    except opf.InputError as error:
        if "damaged" in str(error) or "newer" in str(error):
            return True
        raise
    commands = [lambda: opf.verify_run(folder, model), lambda: opf.write_report(folder)]
    commands += [lambda: opf.verify_run(folder, threads=1), lambda: attack("fewest", folder)]
    for command in commands if thoroughly else commands[:1]:
        with suppress(opf.InputError):
            command()
    return False


@pytest.mark.parametrize("folder", ["version 2"], indirect=True)
def test_a_spoilt_manifest(folder):
    good, model = json.loads((folder / "run.json").read_text()), opf.load_model(HERE / "sums.onnx", threads=1)
    refused = []
    for number, stored in enumerate(spoilt(good)):
        (folder / "run.json").write_text(json.dumps(stored))
        refused.append(is_refused(folder, model, number % EVERY == 0))
    assert sum(refused) > len(refused) / 2


def test_a_spoilt_line(folder):
    (first, *rest), model = read_lines(folder), opf.load_model(HERE / "sums.onnx", threads=1)
    refused = []
    for number, line in enumerate(spoilt(first)):
        write_lines(folder, [line, *rest])
        refused.append(is_refused(folder, model, number % EVERY == 0))
    assert sum(refused) > len(refused) / 2
