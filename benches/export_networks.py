"""Export the pretrained ImageNet networks that the benches time. It needs timm and transformers, not this package.

python benches/export_networks.py FOLDER [NAME...]
"""

import sys
from pathlib import Path

import timm
import torch
import torchvision
import transformers


class Logits(torch.nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, image):
        return self.model(image).logits


NETWORKS = {
    "resnet18": lambda: timm.create_model("resnet18.a1_in1k", pretrained=True),
    "resnet50": lambda: timm.create_model("resnet50.a1_in1k", pretrained=True),
    "efficientnet-b0": lambda: timm.create_model("efficientnet_b0.ra_in1k", pretrained=True),
    "convnext-atto": lambda: timm.create_model("convnext_atto.d2_in1k", pretrained=True),
    "mobilenetv3": lambda: timm.create_model("mobilenetv3_small_100.lamb_in1k", pretrained=True),
    "vgg16-224": lambda: timm.create_model("vgg16.tv_in1k", pretrained=True),
    "vit": lambda: Logits(transformers.ViTForImageClassification.from_pretrained("google/vit-base-patch16-224")),
    # These two have seeded weights, which take as long as trained ones.
    "alexnet-torchvision": torchvision.models.alexnet,
    "mobilenetv2": torchvision.models.mobilenet_v2,
}

if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for name in sys.argv[2:] or NETWORKS:
        torch.manual_seed(0)
        torch.onnx.export(
            NETWORKS[name]().eval(),
            (torch.zeros(1, 3, 224, 224),),
            folder / f"{name}.onnx",
            input_names=["image"],
            output_names=["logits"],
            dynamic_axes={"image": {0: "batch"}, "logits": {0: "batch"}},
            opset_version=17,
            dynamo=False,
        )
