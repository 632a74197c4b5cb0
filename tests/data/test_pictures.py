import shutil
import struct
import zlib

import numpy as np
import PIL.Image
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from onepixel_fast.core.edits import ImageShape
from onepixel_fast.core.errors import InputError
from onepixel_fast.data.images import sources
from onepixel_fast.data.images.resize import FILTERS, Resize, geometry, resized
from tests.support.inputs import SHAPE, noise, read_cases, save_folder, save_picture

(COLOUR,) = noise(1)
GREY = COLOUR[..., 0]
GREY_AS_COLOUR = np.dstack([GREY] * 3)


def palette_picture():
    picture = PIL.Image.fromarray(np.arange(45, dtype=np.uint8).reshape(5, 9))
    picture.putpalette(COLOUR.tobytes())
    return picture


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("name", "picture", "options", "expected"),
    [
        ("grey.png", PIL.Image.fromarray(GREY), {}, GREY_AS_COLOUR),
        ("grey-alpha.png", PIL.Image.fromarray(np.dstack([GREY, GREY])), {}, GREY_AS_COLOUR),
        ("palette.gif", palette_picture(), {}, COLOUR),
        ("palette-alpha.png", palette_picture(), {"transparency": bytes(range(45))}, COLOUR),
        ("alpha.PNG", PIL.Image.fromarray(np.dstack([COLOUR, GREY])), {}, COLOUR),
        ("cmyk.tiff", PIL.Image.fromarray(COLOUR).convert("CMYK"), {}, COLOUR),
        ("deep.png", PIL.Image.fromarray(GREY.astype(np.uint16) * 257), {}, GREY_AS_COLOUR),
        ("deep.pgm", PIL.Image.fromarray(GREY.astype(np.uint16) * 257), {}, GREY_AS_COLOUR),
        ("bits.Bmp", PIL.Image.fromarray(GREY > 99), {}, (GREY_AS_COLOUR > 99) * 255),
    ],
)
def test_every_mode_gives_the_colours_that_it_shows(tmp_path, name, picture, options, expected):
    picture.save(tmp_path / name, **options)
    (case,) = read_cases(tmp_path)
    assert case.id == name
    assert np.array_equal(case.image, expected)


def test_colour_photos_turn_grey_for_a_grey_model(tmp_path):
    (case,) = read_cases(save_picture(tmp_path / "a.png", GREY_AS_COLOUR), shape=ImageShape(5, 9, 1))
    assert np.array_equal(case.image, GREY[..., None])


def test_exif_rotation_is_applied(tmp_path):
    exif = PIL.Image.Exif()
    exif[0x0112] = 6  # the viewer must turn it clockwise
    PIL.Image.fromarray(np.rot90(COLOUR)).save(tmp_path / "a.png", exif=exif)
    assert np.array_equal(read_cases(tmp_path)[0].image, COLOUR)


def test_stray_files_and_earlier_runs_are_passed_over(tmp_path):
    save_folder(tmp_path, ["猫 [1].png", "B.JPG", "a.png", "._a.png", ".cache/c.png", "run/adversarial/0.png"])
    for name in (".DS_Store", "Thumbs.db", "notes.txt", "run/run.json"):
        (tmp_path / name).write_text("x")
    (tmp_path / "loop").symlink_to(tmp_path)
    cases = read_cases(tmp_path)
    assert [(case.id, case.label) for case in cases] == [("B.JPG", None), ("a.png", None), ("猫 [1].png", None)]


def test_damaged_images_become_cases_with_a_reason(tmp_path):
    images = save_folder(tmp_path, ["a.png", "b.png"])
    (tmp_path / "a.png").write_bytes((tmp_path / "a.png").read_bytes()[:90])
    (tmp_path / "c.jpg").touch()
    (tmp_path / "d.png").symlink_to(tmp_path / "gone")
    PIL.Image.fromarray(GREY.astype(np.float32)).save(tmp_path / "e.tif")
    PIL.Image.fromarray(GREY.astype(np.uint16)).save(tmp_path / "f.png")
    cases = read_cases(tmp_path)
    assert [case.image is None and "cannot be read" in case.problem for case in cases] == [True, False, *[True] * 4]
    with PIL.Image.open(tmp_path / "a.png") as cut_short:
        assert "cannot be read" in read_cases([cut_short])[0].problem
    assert np.array_equal(cases[1].image, images[1])


@pytest.mark.parametrize("suffix", ["png", "jpg", "tif", "gif", "bmp", "webp"])
def test_no_damage_to_a_file_ends_a_run(tmp_path, suffix):
    PIL.Image.fromarray(COLOUR).save(tmp_path / f"whole.{suffix}")
    whole, rng = np.fromfile(tmp_path / f"whole.{suffix}", np.uint8), np.random.default_rng(0)
    for number in range(30):
        damaged = whole[: rng.integers(len(whole) // 2, len(whole) * 2)].copy()
        damaged[rng.integers(len(damaged) // 4, len(damaged), 4)] = rng.integers(0, 256, 4)
        damaged.tofile(tmp_path / f"{number}.{suffix}")
    shapes = {None if case.problem else case.image.shape for case in read_cases(tmp_path)}
    assert shapes == {None, SHAPE}


def test_a_folder_is_read_one_image_at_a_time(tmp_path, monkeypatch):
    for index in range(300):
        (tmp_path / f"{index:03}.png").touch()
    read = []
    monkeypatch.setattr(sources, "read_picture", lambda path, channels: read.append(path.name) or COLOUR)
    cases = read_cases(tmp_path)
    assert cases.describe()["count"] == 300
    assert cases[7].id == "007.png"
    assert read == ["007.png"]


def test_paths_keep_their_order_and_are_named_from_their_common_folder(tmp_path):
    images = save_folder(tmp_path, ["b/x.png", "a/x.png"])
    cases = read_cases([tmp_path / "b/x.png", str(tmp_path / "a/x.png")])
    assert [case.id for case in cases] == ["b/x.png", "a/x.png"]
    assert np.array_equal([case.image for case in cases], images)


def test_the_size_comes_from_the_photos_only_if_they_agree(tmp_path):
    save_folder(tmp_path, ["a.png", "b.png"])
    assert read_cases(tmp_path, shape=None).shape == SHAPE
    save_folder(tmp_path, ["c.png"], (7, 7, 3))
    with pytest.raises(InputError, match="--image-shape"):
        read_cases(tmp_path, shape=None)


def test_an_empty_or_missing_folder_is_refused(tmp_path):
    with pytest.raises(InputError, match="holds no images"):
        read_cases(tmp_path)
    with pytest.raises(InputError, match="no file or folder"):
        read_cases(tmp_path / "gone")


@pytest.mark.parametrize("name", FILTERS)
def test_stretching_is_pillow_s(name):
    (photo,) = noise(1, (31, 40, 3))
    expected = PIL.Image.fromarray(photo).resize((9, 5), PIL.Image.Resampling[name.upper()])
    assert np.array_equal(resized(photo, SHAPE, Resize(filter=name)), expected)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.integers(9, 60), st.integers(9, 60), st.sampled_from([8, 10, 16]))
def test_cropping_agrees_with_scaling_the_shorter_side_and_cutting(height, width, shorter):
    (photo,) = noise(1, (height, width, 3))
    rows, columns = (shorter * side // min(height, width) for side in (height, width))
    scaled = np.asarray(PIL.Image.fromarray(photo).resize((columns, rows), PIL.Image.Resampling.BILINEAR), int)
    top, left = round((rows - 8) / 2), round((columns - 8) / 2)
    how = Resize("crop", crop_fraction=8 / shorter)
    cropped = resized(photo, ImageShape(8, 8, 3), how)
    assert np.array_equal(cropped, scaled[top : top + 8, left : left + 8])
    assert geometry(height, width, ImageShape(8, 8, 3), how) == (rows, columns, top, left)


def test_an_image_at_the_model_s_size_is_not_cropped_again():
    assert np.array_equal(resized(COLOUR, SHAPE, Resize("crop", crop_fraction=0.5)), COLOUR)


def test_a_long_strip_is_not_scaled_whole():
    strip = np.zeros((2, 1_000_000, 3), np.uint8)  # scaled whole, it would take 100 GB
    strip[:, 499_000:501_000] = 77
    assert (resized(strip, ImageShape(224, 224, 3), Resize("crop", crop_fraction=0.875)) == 77).all()


def test_a_description_gives_back_its_method():
    for how in (Resize(), Resize("crop", "box", 0.95), Resize("stretch", "box", 0.9, rounding="transformers")):
        assert Resize.from_description(how.describe()) == how
    old = {"mode": "crop", "filter": "bicubic", "crop_fraction": 0.95}
    assert Resize.from_description(old).describe() == old != Resize(**old).describe()
    assert geometry(300, 300, ImageShape(224, 224, 3), Resize.from_description(old)) == (236, 236, 6, 6)
    assert Resize().describe() == {"mode": "stretch", "filter": "bilinear", "crop_fraction": 1.0}


def save_16_bit_colour(path, levels):
    def chunk(kind, content):
        return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))

    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in levels)
    header = struct.pack(">IIBBBBB", levels.shape[1], levels.shape[0], 16, 2, 0, 0, 0)
    chunks = chunk(b"IHDR", header) + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + chunks)


@pytest.mark.parametrize("bits", [10, 12, 14, 16])
def test_a_scan_of_fewer_bits_is_skipped_and_not_blackened(tmp_path, bits):
    levels = COLOUR.astype(np.uint16) << (bits - 8)
    grey = PIL.Image.fromarray(levels[..., 0])
    grey.save(tmp_path / "grey.png")
    grey.save(tmp_path / "grey.tif")
    save_16_bit_colour(tmp_path / "colour.png", levels)
    with PIL.Image.open(tmp_path / "colour.png") as colour:
        cases = [*read_cases(tmp_path), *read_cases([grey, colour, colour])]
    if bits == 16:
        assert np.array_equal([case.image[..., 0] for case in cases], [GREY] * 6)
    else:
        assert ["12- or 14-bit" in case.problem for case in cases] == [True] * 6


def test_dark_pictures_of_a_clear_scale_are_read(tmp_path):
    save_picture(tmp_path / "a.png", GREY_AS_COLOUR // 8)
    save_picture(tmp_path / "b.png", (GREY // 8).astype(np.uint16) * 257)
    assert np.array_equal([case.image for case in read_cases(tmp_path)], [GREY_AS_COLOUR // 8] * 2)


def test_a_folder_that_has_gone_gives_a_reason(tmp_path):
    save_folder(tmp_path / "photos", ["a.png", "b.png"])
    cases = read_cases(tmp_path / "photos")
    before = cases.describe()
    shutil.rmtree(tmp_path / "photos")
    assert ["No such file" in case.problem for case in cases] == [True, True]
    assert cases.describe() == before
