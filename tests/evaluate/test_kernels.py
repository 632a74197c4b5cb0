import numpy as np
import pytest

from onepixel_fast.classifiers.encoding import Encoding, Preprocessing
from onepixel_fast.core.edits import ImageShape
from onepixel_fast.evaluate.cone.geometry import Window
from onepixel_fast.evaluate.cone.indices import IndexProgram
from onepixel_kernels.cone import Link, live_edits
from onepixel_kernels.paint import Canvas
from tests.evaluate.reference import awkward_edits
from tests.support.evaluation_references import changed_rows_in_numpy, paint_in_numpy

SHAPE = ImageShape(5, 9, 3)


@pytest.mark.parametrize("dtype", [np.uint8, np.float16, np.float32, np.float64])
@pytest.mark.parametrize("channels_first", [True, False])
@pytest.mark.parametrize("shape", [SHAPE, ImageShape(9, 5, 1)])
def test_a_reused_canvas_equals_fresh_painting(dtype, channels_first, shape):
    rng = np.random.default_rng(0)
    encoding = Encoding.of(Preprocessing(scale=1, bgr=True), (np.prod(shape),), shape.channels, channels_first, dtype)
    canvas = Canvas(12, shape, encoding.table, encoding.order, channels_first)
    images, versions = rng.integers(0, 256, (2, *shape), dtype=np.uint8), np.array([1, 2])
    for step in range(6):
        if step == 3:
            images[0], versions[0] = 255 - images[0], 3
        slots = rng.integers(0, 2, rng.integers(7, 13), dtype=np.int32)
        edits = awkward_edits(rng, images, slots, 1 + step)
        painted = canvas.paint(encoding(images), versions, slots, edits)
        assert np.array_equal(painted, paint_in_numpy(encoding(images), shape, encoding, slots, edits))


def three_by_three(shape):
    def table(size):
        taps = np.arange(size)[:, None] + [-1, 0, 1]
        return np.where(taps < size, taps, -1)

    program, window = IndexProgram(shape), Window(table(shape.height), table(shape.width))
    region = program.image_region.through(window)
    names = [program.rows(each, 0, each.area, 1) for each in (program.image_region, region)]
    return program, [*names, *program.taps(region, program.image_region, window, Link.GATHER)]


@pytest.mark.parametrize("pixels", [1, 2, 6])
def test_indices_name_exactly_the_changed_rows_and_their_taps(pixels):
    program, names = three_by_three(SHAPE)
    rng, indexer = np.random.default_rng(pixels), program.indexer()
    images, slots = rng.integers(0, 256, (2, *SHAPE), dtype=np.uint8), rng.integers(0, 2, 9, dtype=np.int32)
    for _ in range(3):
        edits = awkward_edits(rng, images, slots, pixels)
        arrays = dict(zip(program.names(), indexer.build(images, slots, edits), strict=True))
        inputs, outputs, taps = (arrays[name] for name in names)
        expected_outputs, expected_taps = changed_rows_in_numpy(images, slots, edits)
        order = np.argsort(outputs[1:])
        assert np.array_equal(outputs[1:][order], expected_outputs)
        assert np.array_equal(np.append(inputs, -1)[taps.reshape(-1, 9)[1:][order]], expected_taps)


@pytest.mark.parametrize(("column", "value"), [(0, 5), (0, -1), (1, 9), (2, 256), (4, -1)])
def test_both_kernels_refuse_edits_out_of_range(column, value):
    images, slots, edits = np.zeros((1, *SHAPE), np.uint8), np.zeros(1, np.int32), np.zeros((1, 1, 5), np.int32)
    edits[0, 0, column] = value
    canvas = Canvas(1, SHAPE, np.zeros((3, 256), np.uint8), (0, 1, 2), False)
    with pytest.raises(ValueError, match="outside"):
        canvas.paint(images.reshape(1, -1), np.ones(1, np.int64), slots, edits)
    with pytest.raises(ValueError, match="outside"):
        three_by_three(SHAPE)[0].indexer().build(images, slots, edits)


@pytest.mark.parametrize("pixels", [1, 5])
def test_live_edits_are_those_that_change_the_image(pixels):
    rng = np.random.default_rng(0)
    images, slots = rng.integers(0, 256, (2, 3, 4, 3), dtype=np.uint8), rng.integers(0, 2, 20, dtype=np.int32)
    edits = awkward_edits(rng, images, slots, pixels)
    for slot, given, packed, count in zip(slots, edits.tolist(), *live_edits(images, slots, edits), strict=True):
        last = {(y, x): colour for y, x, *colour in given}
        wanted = [[*at, *colour] for at, colour in last.items() if colour != images[slot][at].tolist()]
        assert sorted(packed[:count].tolist()) == sorted(wanted)
        assert (packed[count:, 0] == 3).all()
    with pytest.raises(ValueError, match="outside"):
        live_edits(images, slots, edits + np.int32(4))
