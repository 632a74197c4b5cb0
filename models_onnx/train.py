"""Train AllConv, NiN and VGG16 on CIFAR-10, and export them: `python -m models_onnx.train TRAIN.npz TEST.npz OUT`."""

from pathlib import Path

import numpy as np
import torch
import typer
from torch import nn

from models_onnx.export import export, store_weights_as_int8
from models_onnx.networks import CIFAR10_NETWORKS, Normalized

BATCH, PEAK_RATE, WEIGHT_DECAY, SEED = 256, 0.1, 5e-4, 0


def read_images(path: Path, device: str) -> tuple[torch.Tensor, torch.Tensor]:
    with np.load(path) as data:
        images, labels = torch.from_numpy(data["images"]), torch.from_numpy(data["labels"])
    return images.to(device).permute(0, 3, 1, 2) / 255, labels.long().to(device)


def train(network: nn.Module, images: torch.Tensor, labels: torch.Tensor, epochs: int) -> None:
    """Without augmentation, which gives accuracies near the paper's."""
    steps = max(1, len(images) // BATCH)
    optimizer = torch.optim.SGD(network.parameters(), PEAK_RATE, momentum=0.9, nesterov=True, weight_decay=WEIGHT_DECAY)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, PEAK_RATE, total_steps=epochs * steps)
    network.train()
    for _ in range(epochs):
        for rows in torch.randperm(len(images), device=images.device).split(BATCH)[:steps]:
            with torch.autocast("cuda", torch.bfloat16, enabled=images.is_cuda):
                loss = nn.functional.cross_entropy(network(images[rows]), labels[rows])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            schedule.step()
    network.eval()


@torch.no_grad()
def accuracy(network: nn.Module, images: torch.Tensor, labels: torch.Tensor) -> float:
    answers = torch.cat([network(part).argmax(1) for part in images.split(BATCH)])
    return (answers == labels).float().mean().item()


def main(training_set: Path, test_set: Path, out: Path, epochs: int = 20) -> None:
    """Each .npz holds `images` (uint8, n x 32 x 32 x 3) and `labels`."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    training, test = read_images(training_set, device), read_images(test_set, device)
    out.mkdir(parents=True, exist_ok=True)
    for name, build in CIFAR10_NETWORKS.items():
        torch.manual_seed(SEED)
        network = Normalized(build()).to(device)
        train(network, *training, epochs)
        print(f"{name}: test accuracy {accuracy(network, *test):.2%}", flush=True)
        export(network.cpu(), out / f"{name}.onnx", side=32)
        store_weights_as_int8(out / f"{name}.onnx")


if __name__ == "__main__":
    typer.run(main)
