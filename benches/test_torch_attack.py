"""One torchattacks loop, run with torchattacks' OnePixel and then with TorchAttack.

    pip install ".[bench]" && pip install --no-deps torchattacks
    ONEPIXEL_CIFAR10=test.npz pytest benches/test_torch_attack.py

ONEPIXEL_IMAGES sets how many correctly classified images are attacked, and ONEPIXEL_GENERATIONS the DE's length.
"""

import numpy as np
import pytest
import torch
import torchattacks
from torch.utils.data import DataLoader, TensorDataset

import onepixel_fast as opf
from benches.support import DEVICE, THREADS, correctly_classified, named, size
from models_onnx.export import load_in_torch

IMAGES, GENERATIONS, POPULATION, BATCH = size("IMAGES", 16, quick=2), size("GENERATIONS", 10), 100, 8


def torchattacks_de(net, pixels):
    np.random.seed(0)  # noqa: NPY002 (it draws from the global generator)
    return torchattacks.OnePixel(net, pixels=pixels, steps=GENERATIONS, popsize=POPULATION)


def ours(net, pixels):
    return opf.TorchAttack(net, pixels=pixels, budget=POPULATION * (GENERATIONS + 1), device=DEVICE, threads=THREADS)


@pytest.mark.parametrize("make", [torchattacks_de, ours])
@pytest.mark.parametrize("pixels", [1, 3])
def test_the_same_loop(timed, pixels, make):
    """Each is allowed about as many queries. Our time includes the export."""
    torch.set_num_threads(THREADS)
    net = load_in_torch("nin").to(DEVICE).eval()
    images, labels = correctly_classified(named("nin"), IMAGES)
    loader = DataLoader(TensorDataset(torch.tensor(images).permute(0, 3, 1, 2) / 255, torch.tensor(labels)), BATCH)

    def loop():
        attack, count = make(net, pixels), 0
        for batch in loader:
            x, y = (part.to(DEVICE) for part in batch)
            adversarial = attack(x, y)
            fooled = net(adversarial).argmax(dim=1) != y
            count += int(fooled.sum())
            assert (adversarial.shape, adversarial.dtype, adversarial.device) == (x.shape, x.dtype, x.device)
            assert (adversarial != x).any(dim=1).sum(dim=(1, 2)).max() <= pixels
            if make is ours:
                assert fooled.tolist() == [result.status == "fooled" for result in attack.results]
        return count

    timed(
        f"nin: a torch loop, {pixels} pixel(s)",
        "TorchAttack" if make is ours else "torchattacks",
        loop,
        rounds=1,
        baseline=make is not ours,
        note=lambda count: f"fools {count} of {len(images)}",
    )
