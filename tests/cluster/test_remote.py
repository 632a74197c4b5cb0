import os
import socket
import subprocess
import sys
import threading
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx
import pytest
from onnx import numpy_helper, parser

import onepixel_fast as opf
from models_onnx import FOLDER
from onepixel_fast.core.case import Case
from onepixel_fast.engine import Settings
from onepixel_fast.engine.cluster import Cluster, feeder
from tests.cluster.processes import wait_until
from tests.support.exact_models import Linear, noise, outcomes

OPTIONS = {"pixels": 2, "budget": 150}


def engines(client):
    return client.run(lambda dask_worker: [name for name in dask_worker.plugins if name.startswith("onepixel")])


def save_with_side_file(folder):
    graph = parser.parse_model("""
        <ir_version: 8, opset_import: ["": 17]>
        linear (float[n, 6, 7, 3] x) => (float[n, 4] y) { flat = Flatten(x)  y = MatMul(flat, w) }
    """)
    weights = Linear().weights - Linear().weights.mean(axis=0).round()
    graph.graph.initializer.append(numpy_helper.from_array((weights / 1024).astype(np.float32), "w"))
    (folder / "weights").mkdir()
    onnx.save(graph, folder / "net.onnx", save_as_external_data=True, location="weights/w.bin", size_threshold=0)
    return folder / "net.onnx"


@pytest.mark.parametrize("strategy", ["guided", "de", "random", "sparse-rs"])
def test_a_cluster_gives_the_outcome_of_one_process(shared, strategy):
    options = OPTIONS | {"strategy": strategy, "target": "all", "mask": noise(12)[..., 0] > 90}
    results = opf.attack(Linear(), noise(12), scheduler=shared.address, **options)
    assert outcomes(results) == outcomes(opf.attack(Linear(), noise(12), **options))


def test_workers_edit_photos_of_mixed_sizes_in_chunks_of_bounded_bytes(shared, monkeypatch):
    model = opf.load_model(Linear(), image_shape=(6, 7, 3), crop_fraction=0.8, filter="bicubic")
    photos, sent, dumps = [noise(1, (6 + 2 * at, 12, 3), at)[0] for at in range(8)], [], feeder.cloudpickle.dumps
    monkeypatch.setattr(feeder, "CHUNK_BYTES", 200)
    monkeypatch.setattr(feeder, "cloudpickle", SimpleNamespace(dumps=lambda cases: sent.append(cases) or dumps(cases)))
    options = OPTIONS | {"space": "original", "strategy": "sparse-rs"}
    results = opf.attack(model, photos, scheduler=shared.address, **options)
    assert outcomes(results) == outcomes(opf.attack(model, photos, **options))
    assert list(map(len, sent)) == [1] * 8


def test_workers_load_their_own_copy_of_the_files_once_and_then_let_it_go(shared, tmp_path):
    model = opf.load_model(save_with_side_file(tmp_path), scale=1, mean=128, device="cpu")
    expected, copies = outcomes(opf.attack(model, noise(40), **OPTIONS)), set()

    def look(done, total):
        if done == 1:
            (tmp_path / "weights" / "w.bin").unlink()
        copies.update(shared.folder.rglob("w.bin") if done == total else ())

    with shared.client() as client:
        assert outcomes(opf.attack(model, noise(40), client=client, progress=look, **OPTIONS)) == expected
        assert 1 <= len(copies) <= 2
        assert not any(map(Path.exists, copies))
        assert not any(engines(client).values())


def test_cases_in_flight_are_bounded_and_unreadable_ones_pass_through(shared, monkeypatch):
    monkeypatch.setattr(feeder, "CHUNK_IMAGES", 4)
    read = []

    def cases():
        for index in range(120):
            read.append(index)
            yield Case(index, "x", None, problem="damaged") if index % 50 == 0 else Case(index, "x", noise(1)[0])

    model, settings = opf.load_model(Linear()), Settings.of(strategy="random", budget=1)
    with Cluster(scheduler=shared.address) as cluster:
        stream = enumerate(cluster.run_cases(model, cases(), settings))
        seen = [(finished.case.index, finished.results[0].status, len(read) - done) for done, finished in stream]
    assert sorted(index for index, _, _ in seen) == read
    assert sorted(index for index, status, _ in seen if status == "skipped") == [0, 50, 100]
    assert max(ahead for _, _, ahead in seen) <= 2 * 4 * feeder.CHUNKS_PER_THREAD * 3  # in flight, and read ahead


def test_one_hard_image_holds_up_no_other(shared, tmp_path):
    images, rest_done = noise(30), tmp_path / "rest-done"

    def slow_on_the_first(batch):
        if (batch == images[0]).all(axis=(1, 2, 3)).any():
            wait_until(rest_done.exists, 20)
        return Linear()(batch)

    def release(done, total):
        if done == total - 1:
            rest_done.touch()

    with shared.client() as client:
        assert len(opf.attack(slow_on_the_first, images, client=client, budget=20, progress=release)) == 30


def test_a_model_that_raises_ends_the_run_with_its_own_error(shared):
    def broken(images):
        raise ZeroDivisionError("my bug")

    with shared.client() as client:
        with pytest.raises(ZeroDivisionError, match="my bug"):
            opf.attack(broken, noise(9), client=client)
        assert not any(engines(client).values())


def test_a_model_that_cannot_be_sent_is_refused(shared):
    lock = threading.Lock()
    with pytest.raises(opf.InputError, match="cannot be sent"):
        opf.attack(lambda images: lock and Linear()(images), noise(1), scheduler=shared.address)


def test_the_model_of_a_client_that_died_is_unloaded_by_the_next(shared):
    with shared.client() as dead:
        cases = [Case(index, "x", image) for index, image in enumerate(noise(9))]
        abandoned = Cluster(client=dead).run_cases(opf.load_model(Linear()), cases, Settings.of(budget=5))
        next(abandoned)
    with shared.client() as client:
        assert all(engines(client).values())
        opf.attack(Linear(), noise(1), client=client, budget=5)
        assert not any(engines(client).values())
    abandoned.close()


@pytest.mark.parametrize("protocol", ["tcp", "tls"])  # the second without a certificate
def test_an_unreachable_address_is_one_message_and_a_prompt_exit(tmp_path, protocol):
    command = [sys.executable, "-m", "onepixel_fast", "attack", "nin", FOLDER / "demo_images.npz", "--out", tmp_path]
    impatient = os.environ | {"DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "2s"}
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        command += ["--scheduler", f"{protocol}://127.0.0.1:{deaf.getsockname()[1]}"]
        done = subprocess.run(command, env=impatient, capture_output=True, text=True, timeout=60)
    assert done.returncode == 2
    assert done.stderr.splitlines()[-1].startswith("Error: No Dask scheduler answers")
    assert "Traceback" not in done.stderr


def test_a_torch_module_travels_as_its_export(shared):
    torch = pytest.importorskip("torch")
    module = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(126, 4, bias=False))
    module[1].weight.data = torch.tensor(Linear().weights.T / 1024, dtype=torch.float32)
    model = opf.load_model(module, scale=1, mean=128, device="cpu")
    results = opf.attack(model, noise(6), scheduler=shared.address, **OPTIONS)
    assert model.files()
    assert outcomes(results) == outcomes(opf.attack(model, noise(6), **OPTIONS))
