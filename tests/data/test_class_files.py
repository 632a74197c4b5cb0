import json

import pytest

from onepixel_fast.core.errors import InputError
from onepixel_fast.data.labels.classes import class_names
from tests.support.inputs import saved


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "tabby cat\nÄffchen\ndog\n"),
        ("a.txt", "tabby cat \r\n\r\nÄffchen\r\ndog".encode("utf-16")),
        ("a.txt", "tabby cat, Äffchen, dog"),
        ("a.txt", "0 tabby cat\n1 Äffchen\n2 dog"),
        ("a.txt", "0: tabby cat\n1: Äffchen\n2: dog"),
        ("a.csv", "Class name\ntabby cat,\nÄffchen,\ndog,\n".encode("cp1252")),
        ("a.csv", "Animals\nindex;name\n2;dog\n0;tabby cat\n1;Äffchen"),
        ("a.csv", "tabby cat,0\nÄffchen,1\ndog,2"),
        ("a.txt", "1. tabby cat\n2. Äffchen\n3. dog"),
        ("a.txt", "index name\n0 tabby cat\n1 Äffchen\n2 dog"),
        ("a.txt", "names:\n  0: tabby cat\n  2: dog\n  1: 'Äffchen'"),
        ("a.txt", "# My classes\n- tabby cat\n- Äffchen\n- dog"),
        ("a.txt", "{0: 'tabby cat',\n 1: 'Äffchen',\n 2: \"dog\"}"),
        ("a.txt", "{'dog': 2, 'tabby cat': 0, 'Äffchen': 1}"),
        ("a.py", "classes = ('tabby cat', 'Äffchen',\n  'dog')"),
        ("a.json", "['tabby cat', 'Äffchen', 'dog']"),
        ("a.csv", "index,name,count\n0,tabby cat,2\n1,Äffchen,0\n2,dog,1"),
        ("a.csv", "index,name,count\n2,dog,1\n0,tabby cat,5\n1,Äffchen,3\nTotal,,9"),
        ("a.csv", "count,name\n2,tabby cat\n0,Äffchen\n1,dog"),
        ("a.csv", "0,tabby cat,120\n1,Äffchen,80\n2,dog,9"),
        ("a.csv", ",label,name\n0,2,dog\n1,0,tabby cat\n2,1,Äffchen"),
        ("a.csv", "id,code,display_name\n0,/m/1,tabby cat\n1,/m/2,Äffchen\n2,/m/3,dog"),
        ("a.md", "The classes:\n```csv\nindex,name\n0,tabby cat\n1,Äffchen\n2,dog\n```\nThat is all."),
        ("a.md", "```\n| index | name |\n| --- | :-- |\n| 0 | tabby cat |\n| 1 | Äffchen |\n| 2 | dog |\n```"),
        ("a.json", json.dumps(["tabby cat", "Äffchen", "dog"])),
        ("a.JSON", json.dumps({"dog": 2, "tabby cat": 0, "Äffchen": 1})),
        ("a.json", json.dumps({"id2label": {"2": "dog", "0": "tabby cat", "1": "Äffchen"}})),
    ],
)
def test_a_class_file_gives_the_same_names_however_it_was_saved(tmp_path, name, content):
    assert class_names(saved(tmp_path, content, name)) == ("tabby cat", "Äffchen", "dog")


@pytest.mark.parametrize(
    "names",
    [
        ("tench, Tinca tinca", "goldfish", "hen, layer"),
        ("0", "1", "10"),
        ("1 euro", "2 euro"),
        ("0 fingers", "1 finger", "2 fingers"),
        ("0 stars", "1 star"),
        ("0 mm", "5 mm"),
        ("0 low", "5 high"),
        ("label", "box", "tape"),
        ("name", "date", "total"),
        ("#", "$", ",", ";", '"', "§"),
        ("#", "at", "#1"),
        ("(none)", "(other)"),
        ("[PAD]", "cat", "[UNK]"),
        ("12:30", "13:30"),
        ("猫", "狗"),
    ],
)
def test_names_may_hold_commas_and_numbers(tmp_path, names):
    assert class_names(saved(tmp_path, "\n".join(names), "a.txt")) == names


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.txt", "\n", "no class names"),
        ("a.csv", "1,cat\n2,dog", "not 0 to 1"),
        ("a.json", "[cat", "not valid JSON"),
        ("a.txt", "{0: __import__('os').getcwd()}", "nor a printed list"),
        ("a.txt", "{'cat', 'dog'}", "no order"),
        *(
            ("a.txt", text.encode(codec), "UTF-8")
            for text, codec in (("0 飞机\n1 汽车", "gbk"), ("猫\n犬", "shift_jis"), ("cat\ndog\nфилин", "cp1251"))
        ),
    ],
)
def test_an_unclear_class_file_is_refused(tmp_path, name, content, cause):
    with pytest.raises(InputError, match=cause):
        class_names(saved(tmp_path, content, name))


def test_a_long_numbered_list_may_repeat_a_name(tmp_path):
    names = ("crane", *(f"bird {index}x" for index in range(200)), "crane")
    assert class_names(saved(tmp_path, "\n".join(f"{at} {name}" for at, name in enumerate(names)))) == names
