"""The slow way to score edits, and a cone that is used whether or not it pays."""

import numpy as np
import onnx
import onnx_ir as ir
from scipy.special import log_softmax

from onepixel_fast.classifiers.runtime import open_session
from onepixel_fast.core.edits import apply_edits
from onepixel_fast.evaluate.cone import rewrite
from onepixel_fast.evaluate.cone.rules import apply_rule, convolution
from onepixel_fast.evaluate.graph.builder import GraphBuilder
from onepixel_fast.evaluate.paths import Simplified

WHOLE_GRAPH = 10**6


def awkward_edits(rng, images, slots, pixels):
    """Random candidates, among them every corner, a pixel named twice, neighbours, and one that changes nothing."""
    height, width, channels = images.shape[1:]
    edits = rng.integers(0, [height, width, *[256] * channels], (len(slots), pixels, 2 + channels), dtype=np.int32)
    edits[:4, 0, :2] = [(y, x) for y in (0, height - 1) for x in (0, width - 1)]
    edits[4, -1, :2] = edits[4, 0, :2]
    edits[5, :, 0], edits[5, :, 1] = edits[5, 0, 0], np.arange(pixels) % width
    edits[6, :, 2:] = images[slots[6], edits[6, :, 0], edits[6, :, 1]]
    return edits


def slow_scores(model, images, slots, edits):
    return model.scores(np.stack([apply_edits(images[slot], each) for slot, each in zip(slots, edits, strict=True)]))


def assert_same_scores(actual, expected, tolerance=1e-4):
    actual, expected = (log_softmax(scores, axis=1) for scores in (actual, expected))
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance)


def assert_path_is_exact(path, model, seed=0, pixels=3, tolerance=1e-4):
    rng = np.random.default_rng(seed)
    images = rng.integers(0, 256, (3, *path.shape), dtype=np.uint8)
    evaluator = path.evaluator(len(images))
    for _ in range(2):  # the second call reuses buffers, with one image replaced
        images[1] = rng.integers(0, 256, path.shape)
        for slot, image in enumerate(images):
            evaluator.load(slot, image)
        slots = rng.integers(0, len(images), 11, dtype=np.int32)
        edits = awkward_edits(rng, images, slots, pixels)
        expected = slow_scores(model, images, slots, edits)
        assert np.ptp(expected[slots == slots[0]], axis=0).max() > 0 or (slots == slots[0]).sum() == 1
        assert_same_scores(evaluator.scores(slots, edits), expected, tolerance)


def forced_cone(model, *, end=WHOLE_GRAPH, pixels=1):
    simplified = Simplified(model.classifier, model.image_shape, exact=True)
    rewritten = simplified.rewrite(pixels, end)
    return simplified.cone(rewritten, pixels), rewritten


def spy_on_rules(monkeypatch):
    """A dictionary that fills with each node that a rule takes, and the rule's outputs."""
    seen = {}

    def apply(node, inputs):
        seen[node] = apply_rule(node, inputs)
        return seen[node]

    monkeypatch.setattr(rewrite, "apply_rule", apply)
    return seen


def as_written(path):
    return ir.from_proto(onnx.load(path))


def masked_scores(simplified, masks, gates, image, edits):
    """The whole graph, where each masked value keeps its clean self outside the mask, and each gate everywhere."""
    model, encoding = simplified._model, simplified._encoding
    graph, source = GraphBuilder(model), model.graph.inputs[0]
    clean, edited = ({source: graph.input(name, source.dtype, source.shape)} for name in ("clean", "edited"))
    for node in model.graph:
        for side in clean, edited:
            side.update(
                zip(node.outputs, graph.copy(node, [side.get(each, each) for each in node.inputs]), strict=True)
            )
        if (value := node.outputs[0]) in gates:
            edited[value] = clean[value]
        elif value in masks:
            mask = graph.input(f"mask {value.name}", ir.DataType.BOOL, None)
            edited[value] = graph.op("Where", mask, edited[value], clean[value])
    graph.output("scores", edited[model.graph.outputs[0]], ir.DataType.FLOAT)
    session = open_session(ir.to_proto(graph.finish()).SerializeToString(), "cpu", threads=1)

    def run(candidate):
        changing = [edit for edit in candidate if (image[edit[0], edit[1]] != edit[2:]).any()] or candidate[:1]
        feed = {f"mask {value.name}": np.any([at(*edit[:2]) for edit in changing], 0) for value, at in masks.items()}
        feed |= {"clean": encoding(image[None]), "edited": encoding(apply_edits(image, candidate)[None])}
        return session.run(None, feed)[0].reshape(-1)

    return np.stack([run(candidate) for candidate in edits])


def force_a_form(monkeypatch, family, seed):
    """Every convolution takes a random form of this family. Gives a list that grows with each one written."""
    rng, written = np.random.default_rng(seed), []

    def one_form(conv):
        forms = list(family.forms(conv))
        form = forms[rng.integers(len(forms))]
        return [form._replace(write=lambda: written.append(form.write()))]

    monkeypatch.setattr(convolution, "FORMS", [one_form])
    return written
