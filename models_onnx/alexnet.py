"""Export AlexNet weights in torchvision's layout: `python -m models_onnx.alexnet WEIGHTS.pth OUT.onnx`."""

from pathlib import Path

import torch
import typer

from models_onnx.export import export
from models_onnx.networks import IMAGENET_MEAN, IMAGENET_STD, AlexNet, Normalized


def main(weights: Path, out: Path) -> None:
    """The graph holds its normalisation, so it loads with the default preprocessing."""
    with torch.device("meta"):
        network = AlexNet()
    network.load_state_dict(torch.load(weights, map_location="cpu", weights_only=True), assign=True)
    export(Normalized(network, IMAGENET_MEAN, IMAGENET_STD), out, side=224)


if __name__ == "__main__":
    typer.run(main)
