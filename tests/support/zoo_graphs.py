"""The nine Model Zoo graphs that the onnx wheel ships, with seeded weights in place of its placeholders."""

from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

FOLDER = Path(onnx.__file__).parent / "backend/test/data/light"
NAMES = sorted(path.stem.removeprefix("light_") for path in FOLDER.glob("*.onnx"))


def seeded_zoo_graph(name, path, *, narrow=True):
    """`narrow` cuts fully connected layers of 4,096 to 64, which makes the file small."""
    model = onnx.load(FOLDER / f"light_{name}.onnx")
    graph, rng = model.graph, np.random.default_rng(0)
    stored = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    biases = {
        node.input[2]
        for node in graph.node
        if node.op_type in ("Conv", "Gemm", "BatchNormalization") and len(node.input) > 2
    }
    biases |= {node.input[3] for node in graph.node if node.op_type == "BatchNormalization"}
    for node in [node for node in graph.node if node.op_type == "ConstantOfShape"]:
        shape = [64 if narrow and size == 4096 else int(size) for size in stored[node.input[0]]]
        if len(shape) > 1:
            weights = rng.standard_normal(shape, np.float32) * np.float32(np.prod(shape[1:]) ** -0.5)
        else:
            weights = rng.uniform(*((-0.1, 0.1) if node.output[0] in biases else (0.7, 1.1)), shape).astype(np.float32)
        graph.initializer.append(numpy_helper.from_array(weights, node.output[0]))
        graph.input.append(helper.make_tensor_value_info(node.output[0], onnx.TensorProto.FLOAT, shape))
        graph.node.remove(node)
    onnx.save(model, path)
    return path
