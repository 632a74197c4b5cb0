"""One network behind every kind of input gives the same answers."""

import functools

import numpy as np
import onnx
import pytest
from onnxruntime import quantization

from onepixel_fast import attack, load_model
from onepixel_fast.core.errors import InputError
from tests.support.exports import (
    Network,
    assert_edits_agree,
    from_text,
    list_weights_as_inputs,
    pictures,
    probabilities,
    tensor,
)

NET, GREY = Network(), Network(channels=1)
MEAN, STD = np.array([0.2, 0.5, 0.7]), np.array([0.3, 0.2, 0.4])
TO_NCHW = "x = Transpose<perm=[0,3,1,2]>(image)"


def behind(before, image=None, **constants):
    return {"before": before, "image": image, **constants}


def scaled(gain, shift, last="Identity(shifted)"):
    gain, shift = (np.float32(values).reshape(-1, 1, 1) for values in (gain, shift))
    steps = f"gained = Mul(image, gain) shifted = Add(gained, shift) x = {last}"
    return behind(steps, gain=gain, shift=shift)


KINDS = {  # how it is saved, and how it is loaded
    "open batch": ({}, {}),
    "batch 1": ({"image": "float[1,3,9,7]"}, {}),
    "batch 16": ({"image": "float[16,3,9,7]"}, {}),
    "batch open in name only": ({"after": "scores = Reshape(z, row)", "row": [1, -1]}, {}),
    "no batch axis": (behind("x = Unsqueeze(image, at)", "float[3,9,7]", after="scores = Squeeze(z, at)", at=[0]), {}),
    "open sizes": ({"image": "float[n,3,h,w]"}, {}),
    "all symbolic": ({"image": "float[n,c,h,w]"}, {}),
    "nhwc": (behind(TO_NCHW, "float[n,9,7,3]"), {}),
    "nhwc, all symbolic": (behind(TO_NCHW, "float[n,h,w,c]"), {}),
    "flat, reshaped inside": (behind("x = Reshape(image, sizes)", "float[n,189]", sizes=[-1, 3, 9, 7]), {}),
    "float64": (behind("x = Cast<to=1>(image)", "double[n,3,9,7]"), {}),
    "uint8": (behind("f = Cast<to=1>(image) x = Div(f, most)", "uint8[n,3,9,7]", most=np.float32(255)), {}),
    "opset 9": ({"opset": 9}, {}),
    "0 to 255": (scaled(1 / 255, 0), {"scale": 1}),
    "-1 to 1": (scaled(0.5, 0.5), {"mean": 0.5, "std": 0.5}),
    "mean and std": (scaled(STD, MEAN), {"mean": MEAN, "std": STD}),
    "bgr": (
        scaled(STD, MEAN, "Gather<axis=1>(shifted, order)") | {"order": [2, 1, 0]},
        {"mean": MEAN, "std": STD, "bgr": True},
    ),
}


def assert_answers_as(model, network, images, tolerance=1e-4):
    np.testing.assert_allclose(model.predict(images), probabilities(network, images), atol=tolerance)
    assert_edits_agree(model, images[0], max(tolerance, 1e-3))


def findings(model):
    results = attack(model, pictures(6), pixels=2, strategy="random", budget=30)
    return [(result.status, result.queries, result.edits.tolist()) for result in results]


@functools.cache
def findings_in_numpy():
    found = findings(load_model(lambda images: NET(tensor(images))))
    assert {status for status, *_ in found} == {"fooled", "not_found"}
    return found


def assert_is_the_network(model, kind):
    assert_answers_as(model, NET, pictures(17))
    assert model.classifier.batch_dependent == (kind in ("batch open in name only", "no batch axis"))
    assert model.predict(pictures(0)).shape == (0, 4)
    assert findings(model) == findings_in_numpy()


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_answers_as_the_network(kind, tmp_path):
    saving, loading = KINDS[kind]
    assert_is_the_network(load_model(NET.save(tmp_path / "m.onnx", **saving), **loading), kind)


@pytest.mark.parametrize("shape", ["1,9,7", "9,7,1", "9,7", "63"])
def test_grey_inputs(shape, tmp_path):
    path = GREY.save(tmp_path / "m.onnx", "x = Reshape(image, sizes)", image=f"float[n,{shape}]", sizes=[-1, 1, 9, 7])
    model, images = load_model(path), pictures(shape=(9, 7, 1))
    assert_answers_as(model, GREY, images)
    np.testing.assert_array_equal(model.predict(images[..., 0]), model.predict(images))


def test_float16(tmp_path):
    halves = {name: values.astype(np.float16) for name, values in NET.weights.items()}
    model = load_model(NET.save(tmp_path / "m.onnx", image="float16[n,3,9,7]", outputs="float16[n,4] scores", **halves))
    assert_answers_as(model, NET, pictures(), tolerance=2e-2)
    assert not model.classifier.batch_dependent


def test_weights_listed_as_inputs(tmp_path):
    path = list_weights_as_inputs(NET.save(tmp_path / "m.onnx", opset=8))
    assert_answers_as(load_model(path), NET, pictures())


def test_side_file_is_found_hashed_and_missed(tmp_path):
    path = NET.save(tmp_path / "m.onnx")
    onnx.save(onnx.load(path), path, save_as_external_data=True, location="m.onnx.data")
    model, side = load_model(path), tmp_path / "m.onnx.data"
    assert model.files() == [path, side]
    assert_answers_as(model, NET, pictures())
    before, weights = model.describe()["sha256"], side.read_bytes()
    side.unlink()
    with pytest.raises(InputError, match=r"m\.onnx\.data, which is missing"):
        load_model(path)
    side.write_bytes(bytes([weights[0] ^ 1]) + weights[1:])
    assert load_model(path).describe()["sha256"] != before


@pytest.mark.parametrize("location", ["../weights", "{folder}/weights"])
def test_side_files_outside_the_models_folder_are_refused(location, tmp_path):
    (tmp_path / "weights").write_bytes(bytes(1000))
    (tmp_path / "inner").mkdir()
    model = onnx.load(NET.save(tmp_path / "m.onnx"))
    onnx.external_data_helper.set_external_data(model.graph.initializer[0], location.format(folder=tmp_path))
    (tmp_path / "inner/m.onnx").write_bytes(model.SerializeToString())
    with pytest.raises(InputError, match="outside its own folder"):
        load_model(tmp_path / "inner/m.onnx")


@pytest.mark.parametrize("form", ["QDQ", "QOperator", "dynamic"])
def test_int8_rows_do_not_depend_on_their_neighbours(form, tmp_path):
    source, path, images = NET.save(tmp_path / "float.onnx"), tmp_path / "int8.onnx", pictures(8)
    if form == "dynamic":
        quantization.quantize_dynamic(source, path, weight_type=quantization.QuantType.QUInt8)
    else:
        feeds = iter([{"image": tensor(images).copy()}])
        reader = type("Reader", (quantization.CalibrationDataReader,), {"get_next": lambda _: next(feeds, None)})()
        quantization.quantize_static(source, path, reader, quantization.QuantFormat[form], reduce_range=True)
    model = load_model(path, device="cpu")
    assert model.classifier.batch_dependent == (form == "dynamic")
    np.testing.assert_allclose(model.predict(images), [model.predict(image[None])[0] for image in images], atol=1e-6)
    np.testing.assert_allclose(model.predict(images), probabilities(NET, images), atol=0.1)
    assert_edits_agree(model, images[0], tolerance=0.02)


@pytest.mark.parametrize("batch", ["n", 16])
def test_a_graph_that_mixes_its_batch_sees_one_image_at_a_time(batch, tmp_path):
    path = NET.save(tmp_path / "m.onnx", "m = ReduceMean(image) x = Sub(image, m)", image=f"float[{batch},3,9,7]")
    alone = [probabilities(lambda x: NET(x - x.mean()), image[None])[0] for image in pictures()]
    np.testing.assert_allclose(load_model(path).predict(pictures()), alone, atol=1e-4)


@pytest.mark.parametrize("layout", ["nchw", "nhwc"])
@pytest.mark.parametrize(("height", "width"), [(5, 9), (9, 5)])
def test_rows_and_columns_are_not_swapped(layout, height, width, tmp_path):
    """Class k's score is the red value at corner k."""
    corners = [(0, 0), (0, width - 1), (height - 1, 0), (height - 1, width - 1)]
    weights = np.zeros((height, width, 3, 4), np.float32)
    for k, corner in enumerate(corners):
        weights[(*corner, 0, k)] = 1
    weights = weights.transpose(2, 0, 1, 3) if layout == "nchw" else weights
    text = f"g (float[n,{str(weights.shape[:3])[1:-1]}] x) => (float[n,4] y) {{ f = Flatten(x) y = MatMul(f, w) }}"
    model = load_model(from_text(text, tmp_path / "m.onnx", w=weights.reshape(-1, 4)))
    edits = [[[*corner, 255, 0, 0]] for corner in corners]
    assert model.predict_edits(np.zeros((height, width, 3), np.uint8), edits).argmax(1).tolist() == [0, 1, 2, 3]


def test_two_layouts_are_asked_about(tmp_path):
    path = NET.save(tmp_path / "m.onnx", TO_NCHW, image="float[n,3,8,3]")
    with pytest.raises(InputError, match=r"two layouts.*image_shape"):
        load_model(path)
    assert_answers_as(load_model(path, image_shape=(3, 8, 3)), NET, pictures(shape=(3, 8, 3)))
    path = NET.save(tmp_path / "cube.onnx", TO_NCHW, image="float[n,3,3,3]")
    with pytest.raises(InputError, match=r"two layouts.*layout="):
        load_model(path, image_shape=(3, 3, 3))
    assert_answers_as(load_model(path, layout="NHWC"), NET, pictures(shape=(3, 3, 3)))


@pytest.mark.parametrize(
    ("options", "axes"), [({"image_shape": (9, 7, 3)}, (0, 1, 2, 3)), ({"layout": "nchw"}, (0, 3, 1, 2))]
)
def test_the_order_of_a_flat_colour_input_is_asked_about(options, axes, tmp_path):
    weights, images = np.random.default_rng(0).normal(size=(189, 4)).astype(np.float32), pictures()
    path = from_text("g (float[n,189] x) => (float[n,4] y) { y = MatMul(x, w) }", tmp_path / "m.onnx", w=weights)
    with pytest.raises(InputError, match="two layouts"):
        load_model(path).predict(images)
    expected = images.transpose(axes).reshape(5, -1) / 255 @ weights
    np.testing.assert_allclose(load_model(path, **options).scores(images), expected, atol=1e-4)


def test_a_model_of_open_size_serves_several_sizes(tmp_path):
    model = load_model(NET.save(tmp_path / "m.onnx", image="float[n,3,h,w]"))
    assert (model.image_shape, model.channels) == (None, 3)
    for shape in [(9, 7, 3), (6, 12, 3), (9, 7, 3)]:
        assert_answers_as(model, NET, pictures(shape=shape))
    with pytest.raises(InputError, match=r"fails on an input of shape.*image_shape"):
        model.predict(pictures(shape=(2, 2, 3)))


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("(float[n,4] a, float[n,4] b) => (float[n,4] y) { y = Add(a, b) }", {}, "2 inputs .'a', 'b'"),
        ("(float[n,4,8,8] x) => (float[n,256] y) { y = Flatten(x) }", {}, "C is 1 or 3"),
        ("(float[n,2,3,8,8] x) => (float[n,384] y) { y = Flatten(x) }", {}, "not a batch of"),
        ("(string[n,4] x) => (string[n,4] y) { y = Identity(x) }", {}, "string"),
        ("(float[n,3,8,8] x) => (float[n,192] y) { y = Flatten(x) }", {"image_shape": (8, 9, 3)}, "does not fit"),
        ("(float[n,1,8,8] x) => (float[n,64] y) { y = Flatten(x) }", {"mean": (1, 2, 3)}, "grey"),
        ("(float[n,3,9000,9000] x) => (float[n,k] y) { y = Flatten(x) }", {}, "limit"),
        ("(uint8[n,8,8] x) => (float[n,k] y) { f = Flatten(x) y = Cast<to=1>(f) }", {"scale": 0.5}, "cannot hold"),
        ("(float[n,8,8] x) => (float[n,k] y) { f = Flatten(x) y = RandomUniformLike(f) }", {}, "evaluation mode"),
    ],
)
def test_graphs_that_cannot_be_fed_are_refused(text, options, message, tmp_path):
    with pytest.raises(InputError, match=message):
        load_model(from_text(f"g {text}", tmp_path / "m.onnx"), **options)


@pytest.mark.parametrize(("opset", "message"), [(1, "opset, 1, is too old"), (99, "opset 17 to 21")])
def test_opsets_that_the_runtime_lacks(opset, message, tmp_path):
    path = from_text("g (float[n,4] x) => (float[n,4] y) { y = Div(x, x) }", tmp_path / "m.onnx", opset=opset)
    with pytest.raises(InputError, match=message):
        load_model(path)


def test_damaged_files(tmp_path, capfd):
    whole = NET.save(tmp_path / "m.onnx").read_bytes()
    for content in (b"", whole[: len(whole) // 2], b"version https://git-lfs.github.com/spec/v1\n", b"PK\x03\x04"):
        (tmp_path / "m.onnx").write_bytes(content)
        with pytest.raises(InputError, match="damaged or is not an ONNX model"):
            load_model(tmp_path / "m.onnx")
    model = onnx.load_from_string(whole)
    del model.graph.initializer[0]
    onnx.save(model, tmp_path / "m.onnx")
    with pytest.raises(InputError, match="cannot load"):
        load_model(tmp_path / "m.onnx")
    assert capfd.readouterr() == ("", "")
