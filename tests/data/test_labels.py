import unicodedata

import numpy as np
import pytest

from onepixel_fast.core.errors import InputError
from tests.support.inputs import COLOURS, labels_of, noise, read_cases, save_folder, saved

FILES = ["a.png", "b b.png", "café.png"]
TABLE = "file,label\ncafé.png,1\na.png,2\nb b.png,0\n"


@pytest.fixture
def photos(tmp_path):
    save_folder(tmp_path / "photos", FILES)
    return tmp_path / "photos"


@pytest.mark.parametrize(
    "content",
    [
        TABLE,
        *(TABLE.replace("\n", "\r\n").encode(codec) for codec in ("utf-8-sig", "utf-16", "cp1252")),
        *(TABLE.replace(",", separator) for separator in (";", "\t", "|", " , ", " ")),
        TABLE.replace("\n", "\r"),
        TABLE.upper(),
        TABLE.replace(" ", "\N{NO-BREAK SPACE}"),
        unicodedata.normalize("NFD", TABLE),
        TABLE.partition("\n")[2],
        "sep=;\n" + TABLE.replace(",", ";"),
        "Labels\nMade on Monday, by hand\n\n" + TABLE + ",\n\n",
        TABLE.replace("\n", ",,\n"),
        TABLE.replace(".png", ""),
        TABLE + "a.png,2.0\ngone.png,1\n",
        '"Class","Image"\n"1","café.png"\n2.0,a.png\n0,"b b.png"',
        ",path,label,split\n0,C:\\photos\\café.png,1,test\n1,./a.png,2,test\n2,photos/b b.png,0,test",
        "others/a.png,0\nphotos/a.png,2\nphotos/b b.png,0\nphotos/café.png,1\nothers/café.png,2",
        "file,colour\ncafé.png,Green\na.png,BLUE\nb b.png,red",
        "file;label\ncafé.png;1,0\na.png;2,0\nb b.png;0,0",
    ],
)
def test_a_table_gives_the_same_labels_however_it_was_saved(photos, content):
    assert labels_of(photos, saved(photos, content), classes=COLOURS) == [2, 0, 1]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("2\n0\n1\n", "name of an image"),
        ("file,label\nother.png,1\n", "such as a.png"),
        (TABLE + "a.png,1\n", "line 5: a.png has two labels"),
        (TABLE.replace(",2", ",3"), r"label 3 of image a.png \(from labels.csv\) is out of range"),
        (TABLE.replace(",2", ",-1"), "label -1"),
        (TABLE.replace(",2", ",1.5"), "'1.5'"),
        (TABLE.replace(",2", ",n/a"), "'n/a' .image a.png.*correct it"),
        ("a.png,purple", "'purple'.*--classes"),
        ("file,label\na.png,", "No image has a label"),
        ("a.png,1,2\nb b.png,0,1\n", "Which column"),
        (b"\x00\x01\x02\xff\xfe\x00", "not text"),
    ],
)
def test_an_unclear_table_is_refused_with_its_cause(photos, content, cause):
    with pytest.raises(InputError, match=cause):
        read_cases(photos, saved(photos, content), classes=COLOURS)


def test_an_image_without_a_label_is_skipped_and_not_given_the_model_s(photos):
    cases = read_cases(photos, saved(photos, "a.png,2\nb b.png,\n"))
    assert [case.problem for case in cases] == [None, *["it has no label in labels.csv"] * 2]


def test_numbered_files_are_not_confused_with_numbered_labels(tmp_path):
    save_folder(tmp_path, ["0.png", "1.png", "2.png"])
    for content in ("label,id\n1,0\n2,1\n0,2", "1,0.png\n2,1.png\n0,2.png", ",id,label\n0,2,0\n1,0,1\n2,1,2"):
        assert labels_of(tmp_path, saved(tmp_path, content)) == [1, 2, 0]


def test_numbered_files_are_found_after_a_spreadsheet_drops_their_zeros(tmp_path):
    save_folder(tmp_path, ["007.png", "010.png"])
    assert labels_of(tmp_path, saved(tmp_path, "id,label\n10,0\n7,2")) == [2, 0]


def test_numbers_that_cannot_be_indices_are_matched_to_numbered_classes():
    assert labels_of(noise(3), [8, 1, 3], classes=("1", "3", "8")) == [2, 0, 1]
    assert labels_of(noise(3), [2, 0, 1], classes=("1", "3", "8")) == [2, 0, 1]


def test_a_name_that_two_folders_hold_needs_its_path(tmp_path):
    save_folder(tmp_path, ["one/x.png", "two/x.png"])
    assert labels_of(tmp_path, saved(tmp_path, "two\\x.png,0\none\\x.png,2")) == [2, 0]
    with pytest.raises(InputError, match=r"one/x\.png or two/x\.png"):
        read_cases(tmp_path, saved(tmp_path, "x.png,0"))


@pytest.mark.parametrize(
    "content",
    [
        "2\n0\n1\n1",
        "2,0,1,1",
        "2.000e+00\n0.000e+00\n1.000e+00\n1.000e+00",
        "index,label\n0,2\n1,0\n2,1\n3,1\nTotal,4",
        "Label\n2\n0\n\n1\n1\n",
        "digit\n2\n0\n1\n1",
        "blue\nred\ngreen\ngreen",
        "index,label\n3,1\n0,2\n1,0\n2,1",
        "1;2\n2;0\n3;1\n4;1",
    ],
)
def test_a_table_labels_an_array_row_by_row(tmp_path, content):
    assert labels_of(noise(4), saved(tmp_path, content), classes=COLOURS) == [2, 0, 1, 1]


@pytest.mark.parametrize(
    "labels",
    [
        [2, 0, 1],
        np.array([2.0, 0.0, 1.0]),
        np.eye(3)[[2, 0, 1]],
        ["blue", "Red", 1],
        np.array([b"blue", b"red", b"green"]),
        {0: "blue", "1": 0, 2: 1},
    ],
)
def test_labels_from_python(labels):
    assert labels_of(noise(3), labels, classes=COLOURS) == [2, 0, 1]


@pytest.mark.parametrize(
    "labels", [[0, 1], [0, 1, 1.5], [0, 1, np.nan], [0, 1, 3], np.full((3, 3), 0.3), [0, 1, 2**70]]
)
def test_bad_labels_from_python(labels):
    with pytest.raises(InputError, match="label"):
        read_cases(noise(3), labels)


@pytest.mark.parametrize(
    ("folders", "classes", "expected"),
    [
        (["Blue", "green"], COLOURS, [2, 1]),
        (["blue", "green", "red"], COLOURS, [2, 1, 0]),
        (["0", "2"], None, [0, 2]),
        (["1", "3"], ("1", "2", "3"), [0, 2]),
        (["ant", "bee", "cow"], None, [0, 1, 2]),
        (["ant", "bee", "cow"], ("LABEL_0", "LABEL_1", "LABEL_2"), [0, 1, 2]),
        (["Tinca_tinca", "n01484850"], ("goldfish", "n01484850 white shark", "tench, Tinca tinca"), [2, 1]),
    ],
)
def test_class_folders_are_never_renumbered(tmp_path, folders, classes, expected):
    save_folder(tmp_path, [f"{folder}/x.png" for folder in folders])
    assert labels_of(tmp_path, classes=classes) == expected


@pytest.mark.parametrize(
    ("folders", "classes", "cause"),
    [
        (["ant", "bee"], None, "3 unnamed classes.*2 names.*--classes"),
        (["blue", "crimson", "green"], COLOURS, "'crimson'"),
        (["1", "2", "3"], None, "out of range"),
        (["crane"], ("crane", "ant", "crane"), r"fits classes \[0, 2\]"),
    ],
)
def test_class_folders_that_do_not_match_are_asked_about(tmp_path, folders, classes, cause):
    save_folder(tmp_path, [f"{folder}/x.png" for folder in folders])
    with pytest.raises(InputError, match=cause):
        read_cases(tmp_path, classes=classes)


@pytest.mark.parametrize(
    ("classes", "labels", "expected"),
    [
        (("1", "2", "3"), [1, 2], [0, 1]),
        (("1", "2", "3"), np.array([1.0, 3.0]), [0, 2]),
        (("1.0", "2.0", "3.0"), ["1", None], [0, None]),
        (("1", "2", "3"), [0, 2], [0, 2]),
        (("-1", "0", "1"), [0, 1], [1, 2]),
        (("0", "2", "1"), ["1", "2"], [2, 1]),
    ],
)
def test_classes_that_are_numbers_stay_themselves(classes, labels, expected):
    assert labels_of(noise(2), labels, classes=classes) == expected


def test_a_numbered_target_stays_itself():
    assert [read_cases(noise(1), classes=("1", "2", "3"), target=target).target for target in (1, "2", 0)] == [0, 1, 0]


@pytest.mark.parametrize("classes", [("0", "2", "1"), ("1", "2", "other")])
def test_an_integer_with_two_meanings_is_asked_about(classes):
    with pytest.raises(InputError, match="may be the class named"):
        read_cases(noise(2), [1, 2], classes=classes)


@pytest.mark.parametrize(
    ("folders", "classes", "cause"),
    [
        (["reds", "greens", "blues"], COLOURS, "'blues'.*not among"),
        (["train/cat", "test/cat", "val/cat"], None, "parts of a data set.*test;"),
        (["Training", "Testing", "extra"], None, "parts of a data set"),
        (["seg_train/red", "seg_test/red"], COLOURS, "parts of a data set.*seg_test"),
        ([f"{site}/{name}" for site in ("one", "two", "three") for name in COLOURS], None, "parts of a data set"),
    ],
)
def test_sorted_order_is_no_cure_for_folders_that_are_not_the_classes(tmp_path, folders, classes, cause):
    save_folder(tmp_path, [f"{folder}/x.png" for folder in folders])
    with pytest.raises(InputError, match=cause):
        read_cases(tmp_path, classes=classes)
    assert set(labels_of(tmp_path, "none", classes=classes)) == {None}


def test_a_train_may_be_a_vehicle(tmp_path):
    save_folder(tmp_path, ["bus/x.png", "car/x.png", "train/x.png"])
    assert labels_of(tmp_path) == [0, 1, 2]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("filename,x,y,width,class\n1.png,0,0,8,1\n2.png,1,1,8,2\n3.png,1,1,8,0", [1, 2, 0]),
        ("x,y\n1.png,1\n2.png,2\n3.png,0", [1, 2, 0]),
        ("file,y,split\n1.png,1,a\n2.png,2,a\n3.png,0,a", [1, 2, 0]),
        ("id,image_id,label\n1,3,0\n2,1,1\n3,2,2", [1, 2, 0]),
        ("row,id,label\n1,3,0\n2,1,1\n3,2,2", [1, 2, 0]),
        ("index,label\n1,1\n2,2\n3,0", [1, 2, 0]),
        ("train/1.png,1\ntrain/2.png,1\ntest/1.png,2", [2, None, None]),
        ("day1/1.png,1\nday1/2.png,1\n/data/test/1.png,2", [2, None, None]),
        ("cat/1.png,1\ndog/2.png,2", [1, 2, None]),
        ("| file | label |\n|---|--:|\n| 1.png | 1 |\n| 3.png | 0 |", [1, None, 0]),
        ("filename,x,y\n1.png,0,1\n2.png,2,0", "Which column"),
        ("file,class,target\n1.png,0,1\n2.png,2,0", "Which column"),
        ("id,scan,label\n1,3,0\n2,1,1\n3,2,2", "may both name the images"),
        ("index,label\n0,1\n1,2\n2,0", "name of an image"),
        ("id,image,label\n1,ant,0\n2,bee,1\n3,cow,2", "name of an image"),
        ("train/1.png,1\ntrain/2.png,1", "another folder"),
        ("copy/1.png,1", "another folder"),
        ("day1/1.png,1\nday2/1.png,2", "day1/1.png and day2/1.png"),
    ],
)
def test_only_the_right_column_and_this_folder_s_rows_are_taken(tmp_path, content, expected):
    save_folder(tmp_path, ["test/1.png", "test/2.png", "test/3.png", "copy/1.png"])
    if isinstance(expected, str):
        with pytest.raises(InputError, match=expected):
            read_cases(tmp_path / "test", saved(tmp_path, content))
    else:
        assert labels_of(tmp_path / "test", saved(tmp_path, content)) == expected
