"""The white-box side of the fewest-pixels comparison. It needs timm and adv-lib, not this package.

python benches/sigma_zero_side.py TIMM_NAME PHOTOS.npz STEPS

sigma-zero minimises changed channel values, not pixels. Its floats are not rounded to 8 bits, which favours it.
"""

import json
import sys
import time
from unittest.mock import Mock

import numpy as np
import timm
import torch
from torch.fx.experimental.optimization import fuse

if __name__ == "__main__":
    sys.modules["visdom"] = Mock()  # adv-lib imports it for plots that sigma-zero does not draw
    from adv_lib.attacks import sigma_zero

    name, photos, steps = sys.argv[1:]
    torch.set_num_threads(1)
    with np.load(photos) as data:
        images, labels = torch.from_numpy(data["images"]).permute(0, 3, 1, 2) / 255, torch.from_numpy(data["labels"])
        mean, std = (torch.tensor(data[key], dtype=torch.float32).reshape(3, 1, 1) for key in ("mean", "std"))
    net = fuse(timm.create_model(name, pretrained=True).eval()).requires_grad_(False)
    net = net.to(memory_format=torch.channels_last)

    def model(batch):
        return net(((batch - mean) / std).contiguous(memory_format=torch.channels_last))

    start = time.process_time()
    found = sigma_zero(model, images.contiguous(), labels, num_steps=int(steps))
    seconds = time.process_time() - start
    fooled, changed = model(found).argmax(1) != labels, (found != images).any(1).sum((1, 2))
    pixels = [int(count) if hit else None for hit, count in zip(fooled, changed, strict=True)]
    print(json.dumps({"seconds": seconds, "pixels": pixels}))
