import numpy as np
import PIL.Image
import pytest

from onepixel_fast.core.edits import ImageShape
from onepixel_fast.core.errors import InputError
from onepixel_fast.core.limits import MAX_SIDE
from onepixel_fast.data.images.arrays import as_batch, as_image
from onepixel_fast.data.images.resize import Resize
from tests.support.inputs import SHAPE, noise, read_cases, save_folder

GREY = ImageShape(5, 9, 1)
CIFAR = ImageShape(32, 32, 3)


def stacked(cases):
    return np.stack([case.image for case in cases])


@pytest.mark.parametrize("shape", [SHAPE, ImageShape(9, 5, 3), GREY])
@pytest.mark.parametrize("stated", [True, False])
@pytest.mark.parametrize(
    "keep",
    [
        lambda images: images,
        lambda images: images.transpose(0, 3, 1, 2),
        lambda images: images.astype(np.int64),
        lambda images: images.squeeze(),
        lambda images: list(images),
        lambda images: [PIL.Image.fromarray(image.squeeze()) for image in images],
        lambda images: images.tolist(),
    ],
)
def test_every_way_of_keeping_images_gives_the_same_pixels(shape, stated, keep):
    images = noise(4, shape)
    cases = read_cases(keep(images), shape=shape if stated else None)
    assert np.array_equal(stacked(cases), images)
    assert [(case.index, case.id) for case in cases] == [(0, "0"), (1, "1"), (2, "2"), (3, "3")]
    assert np.array_equal(as_batch(keep(images), shape if stated else None), images)


def test_tensors_of_images_and_labels():
    torch = pytest.importorskip("torch")
    images = noise(2)
    cases = read_cases(torch.from_numpy(images).permute(0, 3, 1, 2), torch.tensor([2, 0]))
    assert np.array_equal(stacked(cases), images)
    assert [case.label for case in cases] == [2, 0]


@pytest.mark.parametrize("shape", [SHAPE, GREY])
def test_one_image_needs_no_batch_axis(shape):
    (image,) = noise(1, shape)
    for form in (image, image.squeeze(), image.transpose(2, 0, 1), PIL.Image.fromarray(image.squeeze())):
        assert np.array_equal(stacked(read_cases(form, 1, shape=shape)), image[None])
        assert np.array_equal(as_image(form, shape), image)


def test_grey_arrays_feed_a_colour_model_as_grey_files_do(tmp_path):
    for size in (GREY, (10, 13, 1)):
        images = save_folder(tmp_path, ["a.png", "b.png"], size)
        expected = stacked(read_cases(tmp_path))
        for form in (images, images[..., 0], images.transpose(0, 3, 1, 2), list(images[..., 0])):
            assert np.array_equal(stacked(read_cases(form)), expected)
    (image,) = noise(1, GREY)
    for batch in (stacked(read_cases(image)), stacked(read_cases(image[..., 0])), as_batch(image[None], SHAPE)):
        assert np.array_equal(batch, image.repeat(3, axis=2)[None])


def test_flat_grey_rows_are_images():
    images = noise(3, GREY)
    assert np.array_equal(stacked(read_cases(images.reshape(3, -1), shape=GREY)), images)
    with pytest.raises(InputError, match="--image-shape"):
        read_cases(images.reshape(3, -1), [0, 1, 2], shape=None)


@pytest.mark.parametrize(
    ("images", "cause"),
    [
        (noise(2) / 255, "float64.*uint8"),
        (noise(2).astype(np.float32), "float32.*uint8"),
        (noise(2).astype(np.int32) + 200, "0 to 255"),
        (noise(2).astype(np.int8), "0 to 255"),
        (noise(2) > 9, "bool"),
        (noise(2, (5, 9, 4)), r"\(2, 5, 9, 4\).*\(n, 5, 9, 3\)"),
        (noise(5, (9, 4)), r"\(5, 9, 4\)"),
        (noise(3, (10, 18)), "one colour image or three grey"),
        ([noise(1)[0], noise(1, CIFAR)[0] / 255], "float64"),
        (noise(2, (9, 5, 3)), r"\(2, 9, 5, 3\).*--resize"),
        (noise(2, (135,)), r"\(2, 135\)"),
        (np.arange(7), r"\(7,\)"),
        (7, "int"),
    ],
)
def test_unclear_arrays_are_refused_at_once(images, cause):
    with pytest.raises(InputError, match=cause):
        read_cases(images)


def test_a_shape_that_fits_both_layouts_is_asked_about():
    with pytest.raises(InputError, match="channels first or last"):
        read_cases(noise(2, (3, 8, 3)), shape=None)


def test_larger_arrays_shrink_and_smaller_ones_grow_when_asked():
    images = noise(2)
    doubled = images.repeat(2, axis=1).repeat(2, axis=2)
    assert np.array_equal(stacked(read_cases(doubled.transpose(0, 3, 1, 2), resize=Resize(filter="nearest"))), images)
    asked = Resize(filter="nearest", stated=True)
    assert np.array_equal(stacked(read_cases(images, shape=ImageShape(10, 18, 3), resize=asked)), doubled)


def test_a_size_past_the_limit_is_refused():
    with pytest.raises(InputError, match="limit"):
        read_cases(np.broadcast_to(np.uint8(0), (1, MAX_SIDE + 1, 8, 3)), shape=None)


def test_a_npy_file_is_mapped_and_not_read(tmp_path):
    path = tmp_path / "IMAGES.NPY"
    on_disk = np.lib.format.open_memmap(path, "w+", np.uint8, (3, *SHAPE))
    cases = read_cases(path)
    on_disk[2] = 7
    on_disk.flush()
    assert (cases[2].image == 7).all()


@pytest.mark.parametrize(
    "names", [("images", "labels"), ("X", "y"), ("arr_0", "arr_1"), ("x_test", "y_test"), ("digits", "label")]
)
def test_npz_files_bring_their_labels(tmp_path, names):
    images = noise(3)
    others = {"x_train": noise(3, seed=1), "y_train": [0, 0, 0]} if names[0] == "x_test" else {}
    np.savez(tmp_path / "a.npz", **others, **dict(zip(names, (images, [[2], [0], [1]]), strict=True)))
    cases = read_cases(tmp_path / "a.npz")
    assert np.array_equal(stacked(cases), images)
    assert [case.label for case in cases] == [2, 0, 1]
    assert [case.label for case in read_cases(tmp_path / "a.npz", "none")] == [None] * 3


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


@pytest.mark.parametrize("name", ["a.npy", "a.npz"])
def test_pickles_are_never_loaded(tmp_path, name):
    (np.save if name.endswith("npy") else np.savez)(tmp_path / name, np.array([Trap(tmp_path / "ran")]))
    with pytest.raises(InputError, match="plain arrays"):
        read_cases(tmp_path / name)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", ["a.npy", "a.npz", "a.bin", "a.png", "data_batch_1"])
@pytest.mark.parametrize("content", [b"", b"PK\x03\x04 cut short", b"\x93NUMPY\x01\x00\x10\x00{'descr': ((    "])
def test_a_damaged_file_is_named(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=name):
        read_cases(tmp_path / name)


def test_cifar_binary_batches(tmp_path):
    images, labels = noise(3, CIFAR), np.array([9, 0, 4], np.uint8)
    records = np.column_stack([labels, images.transpose(0, 3, 1, 2).reshape(3, -1)])
    records[:2].tofile(tmp_path / "data_batch_1.bin")
    records[2:].tofile(tmp_path / "data_batch_2.bin")
    cases = read_cases(tmp_path, shape=CIFAR, count=10)
    assert np.array_equal(stacked(cases), images)
    assert [case.label for case in cases] == [9, 0, 4]

    records[1:].tofile(tmp_path / "test_batch.bin")
    for path in (tmp_path, tmp_path / "test_batch.bin"):
        assert [case.label for case in read_cases(path, shape=CIFAR, count=10)] == [0, 4]


def test_a_limit_keeps_the_input_s_identity():
    cases = read_cases(noise(5))
    assert [case.index for case in cases.first(2)] == [0, 1]
    assert len(cases.first(9)) == 5
    assert cases.first(2).describe() == cases.describe() | {"limit": 2}
    assert read_cases(noise(5, seed=1)).describe()["sha256"] != cases.describe()["sha256"]
