"""A graph's own label, its own class names, and its 8-bit ends."""

import numpy as np
import onnx
import onnxruntime as ort
import pytest
from onnx import TensorProto, helper
from skl2onnx import to_onnx
from sklearn.datasets import load_digits
from sklearn.svm import SVC

import onepixel_fast as opf
from models_onnx import FOLDER
from onepixel_fast.classifiers.graph_outputs import _votes
from tests.model.test_contract import IMAGES, WEIGHTS, linear, load
from tests.support.exports import Network, assert_edits_agree, from_text, pictures, probabilities, tensor

LOGITS = tensor(IMAGES).reshape(12, -1) @ WEIGHTS
LABELLED = "int64[n] label, float[n,k] y"
NAMES = ["Apple", "Bread", "cake", "Donut"]  # not in sorted order


def svc_graph(path, classes, **options):
    rows, labels = load_digits(return_X_y=True)
    rows, labels = (rows[labels < classes] * 15).astype(np.float32), labels[labels < classes] + 1
    fitted = SVC(**options).fit(rows[:150], labels[:150])
    path.write_bytes(to_onnx(fitted, rows[:1], options={"zipmap": classes < 4}, target_opset=17).SerializeToString())
    return fitted, rows[150:170].reshape(-1, 8, 8, 1).astype(np.uint8)


@pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::DeprecationWarning")
@pytest.mark.parametrize(("classes", "shape"), [(2, "ovr"), (3, "ovo"), (10, "ovo"), (10, "ovr")])
def test_an_svc_s_label_is_its_answer(classes, shape, tmp_path):
    fitted, images = svc_graph(tmp_path / "m.onnx", classes, decision_function_shape=shape)
    model = load(tmp_path / "m.onnx", scale=1, image_shape=(8, 8, 1))
    truth = fitted.predict(images.reshape(20, -1))
    results = opf.attack(model, images, truth, pixels=12, budget=150, out=tmp_path / "run")
    assert (results.summary().misclassified, model.classes[0]) == (0, "1")
    assert "label output" in model.reading(model.rule())
    assert results.successes()
    for result in results.successes():
        assert fitted.predict(result.apply(images[result.index]).reshape(1, -1)) == result.predicted + 1
    assert opf.verify_run(tmp_path / "run").passed
    if classes == 2:
        with pytest.raises(opf.InputError, match="wrong way round"):
            load(tmp_path / "m.onnx", scale=1, image_shape=(8, 8, 1), threshold=0.3)


def test_pairs_become_votes():
    assert _votes(np.array([[-1.0, 2.0, 3.0]])).round().tolist() == [[1, 2, 0]]


def test_a_label_with_its_own_bias_decides_unless_there_is_a_threshold(tmp_path):
    weights = WEIGHTS[:, :2] / 10
    gaps = tensor(IMAGES).reshape(12, -1) @ weights @ [-1, 1]
    tail, bias = "y = Softmax(z) b = Add(z, c) label = ArgMax<axis=1, keepdims=0>(b)", np.median(gaps)
    path = linear(tail, tmp_path / "m.onnx", LABELLED, w=weights, c=np.float32([bias, 0]))
    assert load(path).predict(IMAGES).argmax(1).tolist() == (gaps > bias).tolist() != (gaps > 0).tolist()
    assert load(path, threshold=0.5).predict(IMAGES).argmax(1).tolist() == (gaps > 0).tolist()


@pytest.mark.parametrize(
    ("last", "classes"), [("Identity(a)", None), ("Add(a, one)", tuple("1234")), ("Gather(table, a)", tuple("7358"))]
)
def test_a_plain_argmax_keeps_the_fast_path_and_its_class_numbers(last, classes, tmp_path):
    tail = f"y = Softmax(z) a = ArgMax<axis=1, keepdims=0>(z) label = {last}"
    model = load(linear(tail, tmp_path / "m.onnx", LABELLED, one=np.int64(1), table=np.int64([7, 3, 5, 8])))
    assert (model.classifier.untouched_only, model.classes) == (None, classes)
    assert model.predict(IMAGES).argmax(1).tolist() == LOGITS.argmax(1).tolist()


def test_a_label_that_is_no_class_is_refused(tmp_path):
    tail = "y = Softmax(z) a = ArgMax<axis=1, keepdims=0>(z) label = Sub(nine, a)"
    with pytest.raises(opf.InputError, match="label output, 'label', gives"):
        load(linear(tail, tmp_path / "m.onnx", LABELLED, nine=np.int64(9))).predict(IMAGES)


def zipped(path, names):
    model = onnx.load(path)
    scores = model.graph.output.pop().name
    model.graph.node.append(
        helper.make_node("ZipMap", [scores], ["loss"], domain="ai.onnx.ml", classlabels_strings=names)
    )
    entry = helper.make_map_type_proto(TensorProto.STRING, helper.make_tensor_type_proto(TensorProto.FLOAT, []))
    model.graph.output.append(helper.make_value_info("loss", helper.make_sequence_type_proto(entry)))
    model.opset_import.append(helper.make_opsetid("ai.onnx.ml", 1))
    onnx.save(model, path)
    return path


@pytest.mark.parametrize("order", [None, [0, 1, 2, 3], [2, 0, 3, 1]])
def test_zipmap_s_names_are_matched_by_name(order, tmp_path):
    path = zipped(Network().save(tmp_path / "m.onnx", outputs="float[n,4] scores"), NAMES)
    model = load(path, classes=order and [NAMES[index].lower() for index in order])
    order = order or [0, 1, 2, 3]
    assert [name.lower() for name in model.classes] == [NAMES[index].lower() for index in order]
    np.testing.assert_allclose(model.predict(IMAGES), probabilities(Network(), IMAGES)[:, order], atol=1e-4)
    assert_edits_agree(model, IMAGES[0])
    assert model.plan(model.image_shape, 3).fault is None


def test_a_zipmap_keeps_the_cone(tmp_path):
    (tmp_path / "m.onnx").write_bytes((FOLDER / "nin.onnx").read_bytes())
    model = load(zipped(tmp_path / "m.onnx", list("jihgfedcba")))
    assert model.plan(model.image_shape, 1).kind == "cone"


def test_names_in_another_order_than_the_configuration_s_are_asked_about(tmp_path):
    path = linear("y = Softmax(z)", tmp_path / "m.onnx")
    (tmp_path / "config.json").write_text('{"id2label": {"0": "a", "1": "b", "2": "c", "3": "d"}}')
    with pytest.raises(opf.InputError, match="'b' at index 0"):
        load(path, classes=list("bacd"))
    assert load(path, classes=list("bacd"), configs=False).classes == tuple("bacd")


@pytest.mark.parametrize(("dtype", "zero"), [("uint8", 0), ("int8", -128)])
@pytest.mark.parametrize("outputs", [1, 4])
@pytest.mark.parametrize("options", [{}, {"scale": 1 / 255}, {"mean": 0.0001}])
def test_8_bit_ends_are_dequantised(dtype, zero, outputs, options, tmp_path):
    text = f"""g ({dtype}[1,9,7,3] x) => ({dtype}[1,{outputs}] y) {{
        u = DequantizeLinear(x, s, z) f = Flatten(u) l = MatMul(f, w)
        p = {"Softmax" if outputs > 1 else "Sigmoid"}(l) y = QuantizeLinear(p, t, z) }}"""
    weights = {"s": np.float32(1 / 255), "t": np.float32(1 / 256), "z": np.array(zero, dtype)}
    path = from_text(text, tmp_path / "m.onnx", w=WEIGHTS[:, :outputs] / 9, **weights)
    session = ort.InferenceSession(path, providers=["CPUExecutionProvider"])
    levels = session.run(None, {"x": (IMAGES[:1].astype(int) + zero).astype(dtype)})[0].astype(int)
    model = load(path, **options)
    np.testing.assert_allclose(model.predict(IMAGES[:1])[:, -outputs:], (levels - zero) / 256, atol=0.01)
    assert_edits_agree(model, IMAGES[0])


def test_side_files_may_be_links_to_other_folders_and_may_change_after_loading(tmp_path):
    (snapshot := tmp_path / "snapshot").mkdir()
    graph = onnx.load(linear("y = Add(z, b)", tmp_path / "m.onnx", b=np.float32([1, 2, 3, 4])))
    onnx.save(graph, snapshot / "model.onnx", save_as_external_data=True, location="weights", size_threshold=0)
    for file in list(snapshot.iterdir()):
        (tmp_path / file.stem).mkdir()
        file.symlink_to(file.rename(tmp_path / file.stem / "blob"))
    model = load(snapshot)
    with (snapshot / "weights").open("r+b") as file:
        file.write(bytes((snapshot / "weights").stat().st_size))
    np.testing.assert_allclose(model.scores(IMAGES), LOGITS + np.arange(1, 5), atol=1e-4)
    assert_edits_agree(model, pictures(1)[0])
    assert load(snapshot).describe()["sha256"] != model.describe()["sha256"]
