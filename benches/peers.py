"""torchattacks and ART on our own weights, each at its best, with every query counted."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
import torchattacks
from art.attacks.evasion import PixelAttack
from art.estimators.classification import PyTorchClassifier
from numpy.typing import NDArray
from torch import nn

from benches.support import BATCHES, CLOCK, DEVICE, THREADS
from models_onnx.export import load_in_torch
from onepixel_fast.core.edits import Image
from onepixel_fast.evaluate.timing import measure

POPULATION = 400  # ART's is fixed at this


@dataclass(frozen=True)
class PeerRun:
    """One image's attack. After each call of the network: the queries and the seconds so far."""

    fooled: bool  # by the peer's own float colours, which counts in its favour
    queries: NDArray[np.int64]
    seconds: NDArray[np.float64]

    def seconds_within(self, budget: int) -> float:
        return float(self.seconds[min(np.searchsorted(self.queries, budget), len(self.seconds) - 1)])


class Counted(nn.Module):
    """The network with batch norm folded, in its fastest memory format."""

    def __init__(self, name: str) -> None:
        super().__init__()
        torch.set_num_threads(THREADS)
        torch.backends.cudnn.benchmark = True
        self.network = load_in_torch(name).to(DEVICE)
        self.log: list[tuple[int, float]] = []
        settings = [(form, batch) for form in (torch.channels_last, torch.contiguous_format) for batch in BATCHES]
        self.form, self.batch = max(
            (setting for setting in settings if 4 <= setting[1] <= POPULATION), key=lambda pair: self._rate(*pair)
        )
        self.network.to(memory_format=self.form)
        self.eval()

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        logits = self.network(images.contiguous(memory_format=self.form))
        self.log.append((len(images), CLOCK()))
        return logits

    def run(self, attack: Callable[[], torch.Tensor], label: int) -> PeerRun:
        self.log.clear()
        start = CLOCK()
        changed = attack()
        counts, times = zip(*self.log, strict=True)
        with torch.no_grad():
            fooled = self.network(changed.to(DEVICE)).argmax().item() != label
        return PeerRun(fooled, np.cumsum(counts), np.array(times) - start)

    @torch.no_grad()
    def _rate(self, form: torch.memory_format, batch: int) -> float:
        self.network.to(memory_format=form)
        images = torch.rand(batch, 3, 32, 32, device=DEVICE).contiguous(memory_format=form)
        self.network(images).cpu()
        return batch / measure(lambda: self.network(images).cpu(), 0.3, CLOCK).seconds


@functools.cache
def counted(name: str) -> Counted:
    return Counted(name)


def run_torchattacks(
    network: Counted, image: Image, label: int, generations: int, population: int = POPULATION
) -> PeerRun:
    attack = torchattacks.OnePixel(network, pixels=1, steps=generations, popsize=population, inf_batch=network.batch)
    tensor = torch.tensor(image).permute(2, 0, 1)[None] / 255
    return network.run(lambda: attack(tensor, torch.tensor([label])), label)


def run_art(network: Counted, image: Image, label: int, generations: int) -> PeerRun:
    """Pixels from 0 to 255 spare ART a rescaling on the host."""
    classifier = PyTorchClassifier(
        _Probabilities(network),
        loss=nn.NLLLoss(),
        input_shape=(3, 32, 32),
        nb_classes=10,
        clip_values=(0, 255),
        preprocessing=None,
        device_type="gpu" if DEVICE == "cuda" else "cpu",
    )
    classifier.predict = functools.partial(classifier.predict, batch_size=network.batch)
    attack = PixelAttack(classifier, th=1, es=1, max_iter=generations)
    pixels = image.transpose(2, 0, 1)[None].astype(np.float32)
    return network.run(lambda: torch.tensor(attack.generate(pixels, np.array([label]))) / 255, label)


PEERS = {"torchattacks": run_torchattacks, "ART": run_art}


class _Probabilities(nn.Module):
    def __init__(self, network: Counted) -> None:
        super().__init__()
        self.network = network

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        return self.network(pixels / 255).softmax(1)
