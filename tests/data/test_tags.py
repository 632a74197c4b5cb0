"""Labels for multi-label models, and tables with a column a class."""

import numpy as np
import pytest

from onepixel_fast.core.errors import InputError
from tests.support.inputs import labels_of, noise, read_cases, save_folder, saved

TAGS = ("red", "sea green", "blue")
EXPECTED = [(0, 2), (), (1, 2)]
ROWS = [[1, 0, 1], [0, 0, 0], [0, 1, 1]]


@pytest.fixture
def photos(tmp_path):
    save_folder(tmp_path, ["a.png", "b.png", "c.png"])
    return tmp_path


@pytest.mark.parametrize("multilabel", [True, None])
@pytest.mark.parametrize(
    "labels",
    [
        ROWS,
        *(np.array(ROWS, kind) for kind in (bool, np.uint8, np.float32)),
        list(np.array(ROWS)),
        [[2, 0], [], (1, 2)],
        [{"Blue", "red"}, set(), {1, "blue"}],
        ["red blue", "", "sea green blue"],
        {"2": ["sea_green", 2], 0: np.array([0, 2]), 1: []},
        dict(enumerate(ROWS)),
    ],
)
def test_tags_from_python(labels, multilabel):
    assert labels_of(noise(3), labels, classes=TAGS, multilabel=multilabel) == EXPECTED


def test_tags_in_array_files(tmp_path):
    np.savez(tmp_path / "a.npz", images=noise(3), labels=ROWS)
    np.save(tmp_path / "b.npy", np.array(ROWS, bool))
    assert labels_of(tmp_path / "a.npz", multilabel=None) == EXPECTED
    assert labels_of(noise(3), tmp_path / "b.npy", multilabel=True) == EXPECTED


@pytest.mark.parametrize(
    "content",
    [
        "file,red,sea green,blue\na.png,1,0,1\nb.png,0,0,0\nc.png,0,1,1",
        "Tags\n\nBLUE;image;Sea_Green;age;red;checked\n1,0;a.png;0;31;1;1\n0;b;0;4;0;1\nTRUE;c.png;1;7;;0",
        ",file,0,1,2\n0,a.png,1,0,1\n1,b.png,0,0,0\n2,c.png,0,1,1",
        "a.png,1,0,1\nb.png,0,0,0\nc.png,0,1,1",
        "a.png 1 0 1\nb.png 0 0 0\nc.png 0 1 1",
        *(f"file,tags\na.png,red{gap}blue\nb.png,\nc.png,sea green{gap}blue" for gap in (" ", ";", "|", ",", "; ")),
        'file,labels,split\na.png,"2,0",test\nb.png,,test\nc.png,"1, 2",test',
        "file,labels\na.png,\"['red', 'blue']\"\nb.png,[]\nc.png,\"['sea green', 'blue']\"",
        "file,tag\na.png,red\nc.png,blue\na.png,blue\nb.png,\nc.png,sea green",
        "a.png 0 2\nb.png\nc.png 1 2",
    ],
)
def test_tags_in_a_table(photos, content):
    assert labels_of(photos, saved(photos, content), classes=TAGS, multilabel=None) == EXPECTED


@pytest.mark.parametrize(
    "content",
    ["blue,red,sea green\n1,1,0\n0,0,0\n1,0,1", "1,0,1\n0,0,0\n0,1,1", "index,tags\n1,\n0,red blue\n2,1 2"],
)
def test_a_table_tags_an_array_row_by_row(tmp_path, content):
    assert labels_of(noise(3), saved(tmp_path, content), classes=TAGS, multilabel=True) == EXPECTED


def test_unnamed_tags_are_numbered_by_column_or_in_sorted_order(photos):
    cases = read_cases(photos, saved(photos, "file,z,y,w\na.png,1,0,1\nb.png,0,0,0"), multilabel=True, target="w")
    assert (cases.labels.indices, cases.classes, cases.target) == ([(0, 2), (), None], ["z", "y", "w"], 2)
    assert "no label" in cases[2].problem
    assert labels_of(photos, saved(photos, "a.png,ant cow\nb.png,\nc.png,cow bee"), multilabel=True) == EXPECTED


def test_the_width_tells_rows_of_0_and_1_from_lists_of_indices():
    assert labels_of(noise(2), [[0, 1], [0, 1]], count=2, multilabel=True) == [(1,), (1,)]
    assert labels_of(noise(2), [[0, 1], [0, 1]], count=3, multilabel=True) == [(0, 1), (0, 1)]
    assert labels_of(noise(2), [{0, 1}, {0, 1}], count=2, multilabel=True) == [(0, 1), (0, 1)]
    assert labels_of(noise(1), [1, 0, 1], multilabel=True) == [(0, 2)]


def test_one_class_an_image_is_asked_about_unless_the_user_has_said(tmp_path):
    save_folder(tmp_path / "photos", ["blue/a.png", "red/b.png"])
    for labels in (None, [2, 0], np.array([[2], [0]]), ["blue", "red"], saved(tmp_path, "a.png,blue\nb.png,red")):
        with pytest.raises(InputError, match=r"multilabel=True.*multilabel=False"):
            read_cases(tmp_path / "photos", labels, classes=TAGS, multilabel=None)
        assert labels_of(tmp_path / "photos", labels, classes=TAGS, multilabel=True) == [(2,), (0,)]


@pytest.mark.parametrize(
    ("labels", "multilabel", "cause"),
    [
        (ROWS, False, "multilabel=True"),
        ([[0, 2], [], [1]], False, "multilabel=True"),
        ("file,red,sea green,blue\na.png,1,0,1", False, "multilabel=True"),
        ([[0, 3], [], []], True, "label 3 .* out of range"),
        (np.ones((3, 4)), True, "4 zeros and ones.*3 tags"),
        (np.full((3, 3), 0.5), True, "0.5"),
        ([["red", "pink"], [], []], True, "'pink'"),
        ("file,red,blue\na.png,1,1", True, "no column.*'sea green'"),
        ("file,red,sea green,blue\na.png,1,-1,0", True, "line 2.*'sea green' holds '-1'"),
        ("file,red,sea green,blue\na.png,n/a,1,0", False, "line 2.*'red' holds 'n/a'"),
    ],
)
def test_unclear_tags_are_refused(photos, labels, multilabel, cause):
    with pytest.raises(InputError, match=cause):
        read_cases(
            photos, saved(photos, labels) if isinstance(labels, str) else labels, classes=TAGS, multilabel=multilabel
        )


@pytest.mark.parametrize(
    ("content", "classes"),
    [
        ("filename, ripe, rotten, raw\na.png, 0, 0, 1\nb.png, 1, 0, 0\nc.png, 0, 0, 0", ("ripe", "rotten", "raw")),
        ("image,Y,W,UNK,X\na,1.0,0.0,0.0,0.0\nb,0.0,1.0,0.0,0.0\nc,0.0,0.0,1.0,0.0", ("W", "X", "Y")),
        ("file,label,other\na.png,1,0\nb.png,0,1", ("other", "unseen", "label")),
        ("file,Y,Z,A\na.png,0,0,1\nb.png,1,0,0", None),
        ("a.png,0,0,1\nb.png,1,0,0", None),
        ("a.png 0 0 1\nb.png 1 0 0", None),
        ("file,label\na.png,[0. 0. 1.]\nb.png,[1. 0. 0.]", None),
        ("file,label,blurred,indoors\na.png,2,0,1\nb.png,0,1,0", None),
    ],
)
def test_one_hot_tables(photos, content, classes):
    assert labels_of(photos, saved(photos, content), classes=classes) == [2, 0, None]
