"""Writes the folders beside this file. Run it here, with version 0.1.0 installed: it is that version's output.

`function` was written by `tests.support.runs.run` with a limit of 4.
"""

import json
from pathlib import Path

import numpy as np
import onnx
import PIL.Image
from onnx import TensorProto, helper, numpy_helper

import onepixel_fast as opf

HERE = Path(__file__).parent
DIAGONAL = np.eye(4, dtype=bool)

# Each run's model, load_model's options, images and attack's options.
RUNS = {
    "folders": ("sums.onnx", {"mean": 0.5, "std": 0.5}, "photos", {"limit": 4}),
    "targets": ("sums.onnx", {}, "images.npz", {"target": "all", "mask": DIAGONAL, "limit": 2, "strategy": "de"}),
    "fewest": ("sums.onnx", {}, "images.npz", {"pixels": 4, "fewest": True, "limit": 3, "strategy": "random"}),
    "half": ("sums.onnx", {}, "images.npz", {"strategy": "random"}),
    "sigmoids": ("sigmoids.onnx", {}, "images.npz", {"limit": 2, "labels": "none"}),
    "zipmap": ("zipmap.onnx", {}, "images.npz", {"limit": 3, "labels": "none"}),
    "crop": ("sums.onnx", {"resize": "crop", "crop_fraction": 0.7}, "large", {}),
    "scans": ("sums.onnx", {}, "scans", {}),
    "ties": ("sums.onnx", {}, "ties.npz", {}),
}


def attack(name, folder, model_options=(), **changes):
    model, loading, images, options = RUNS[name]
    model = opf.load_model(HERE / model, threads=1, **loading | dict(model_options))
    return opf.attack(model, HERE / images, out=folder, **{"budget": 60} | options | changes)


def save_model(name, last):
    nodes = [helper.make_node("Flatten", ["x"], ["flat"]), helper.make_node("Gemm", ["flat", "w", "b"], ["z"]), *last]
    weights = {"w": np.eye(3).repeat(16, axis=0) * 2, "b": np.full(3, -12.0)}
    output = helper.make_tensor_value_info("y", TensorProto.FLOAT, ["n", 3])
    if last[-1].op_type == "ZipMap":
        row = helper.make_map_type_proto(TensorProto.STRING, helper.make_tensor_type_proto(TensorProto.FLOAT, []))
        output = helper.make_value_info("y", helper.make_sequence_type_proto(row))
    inputs = [helper.make_tensor_value_info("x", TensorProto.FLOAT, ["n", 3, 4, 4])]
    constants = [numpy_helper.from_array(values.astype(np.float32), key) for key, values in weights.items()]
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", 1)]
    graph = helper.make_graph(nodes, "sums", inputs, [output], constants)
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), HERE / name)


def save_inputs():
    node = helper.make_node
    save_model("sums.onnx", [node("Identity", ["z"], ["y"])])
    save_model("sigmoids.onnx", [node("Sigmoid", ["z"], ["y"])])
    names = {"domain": "ai.onnx.ml", "classlabels_strings": ["red", "green", "blue"]}
    save_model("zipmap.onnx", [node("Softmax", ["z"], ["p"]), node("ZipMap", ["p"], ["y"], **names)])
    labels, images = np.arange(6) % 3, np.full((6, 4, 4, 3), 100, np.uint8)
    images[np.arange(6), :, :, labels] += np.array([2, 25, 3, 4, 90, 5], np.uint8)[:, None, None]
    np.savez_compressed(HERE / "images.npz", images=images, labels=labels)
    np.savez_compressed(HERE / "ties.npz", images=np.zeros((1, 4, 4, 3), np.uint8), labels=[2])
    pictures = {f"photos/{labels[index]}/{index}.png": image for index, image in enumerate(images)}
    pictures["large/a.png"] = np.random.default_rng(0).integers(90, 120, (9, 12, 3), dtype=np.uint8)
    pictures["scans/a.png"] = np.arange(16, dtype=np.uint16).reshape(4, 4) * 250
    for name, pixels in pictures.items():
        (HERE / name).parent.mkdir(parents=True, exist_ok=True)
        PIL.Image.fromarray(pixels).save(HERE / name)
    (HERE / "photos/0/3.png").write_text("not a picture")


def stop_halfway(done, total):
    if done == 3:
        raise KeyboardInterrupt


if __name__ == "__main__":
    save_inputs()
    summaries = {}
    for name in RUNS:
        folder = HERE / "runs" / name
        try:
            attack(name, folder, progress=stop_halfway if name == "half" else None)
        except KeyboardInterrupt:
            print(name, "was stopped")
        rows = dict(opf.load_results(folder).summary().rows())
        summaries[name] = {key: rows.get(key) for key in ("Clean accuracy", "Accuracy under attack", "Success rate")}
        (folder / "run.json").write_text((folder / "run.json").read_text().replace(str(HERE.absolute()), "/data"))
        if (page := folder / "report.html").exists():  # its opening is enough to show whose it is
            page.write_text("".join(page.read_text().splitlines(keepends=True)[:6]))
    (HERE / "summaries.json").write_text(json.dumps(summaries, indent=2) + "\n")
