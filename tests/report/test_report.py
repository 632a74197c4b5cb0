import csv
import re
import shutil

import numpy as np
import pytest

import onepixel_fast as opf
from onepixel_fast.runs import load_run
from onepixel_fast.runs.report import charts, gallery
from tests.support.inputs import brightest_channel, save_picture
from tests.support.runs import IMAGES, onepixel, read_lines, repeat_run, run, write_lines


def read_table(folder):
    with (folder / "results.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_both_files_are_rebuilt_from_a_moved_folder_alone(tmp_path):
    results = run(tmp_path / "a" / "run")
    moved = shutil.move(tmp_path / "a" / "run", tmp_path / "run")
    derived = {name: (moved / name).read_bytes() for name in ("report.html", "results.csv")}
    for name in derived:
        (moved / name).unlink()
    assert onepixel("report", moved).exit_code == 0
    assert {name: (moved / name).read_bytes() for name in derived} == derived
    rows = read_table(moved)
    assert [(row["id"], row["status"], row["png"]) for row in rows] == [(r.id, r.status, r.png or "") for r in results]
    assert [row["label_name"] for row in rows[:3]] == ["red", "green", "blue"]
    page = derived["report.html"].decode()
    assert "4 of 6; 95% interval 30.0% to 90.3%" in page
    assert "is not proof" in page
    assert not re.search(r"https?:|(src|href)=\"(?!data:)", page)


def test_names_stay_text_in_the_csv_and_out_of_the_png_paths(tmp_path):
    names = ["=1+1.png", "@é, 猫.png", "plain.png"]
    for name, image in zip(names, IMAGES[[0, 2, 3]], strict=True):
        save_picture(tmp_path / "photos" / name, image)
    model = opf.load_model(brightest_channel, classes=["-2+3", "../../green", "+blue"])
    run(tmp_path / "run", model, tmp_path / "photos", None)
    rows = read_table(tmp_path / "run")
    assert [row["id"] for row in rows] == ["'=1+1.png", "'@é, 猫.png", "plain.png"]
    assert [row["label_name"] for row in rows] == ["'-2+3", "'+blue", "'-2+3"]
    assert [row["png"] for row in rows] == [f"adversarial/00000{index}.png" for index in range(3)]
    assert (tmp_path / "run" / "results.csv").read_bytes().startswith(b"\xef\xbb\xbf")


def test_the_curve_counts_first_successes_over_attacked_images():
    results = run(labels=[0, 1, 2, 1, 1, 2], stop="never")
    firsts = [result.first_success for result in results.successes()]
    queries = np.arange(1, 201)
    expected = [sum(first <= query for first in firsts) / 5 for query in queries]
    assert charts.success_by_queries(results, queries).tolist() == expected
    assert expected[0] < expected[-1] == 0.6


def test_the_maps_put_rows_and_columns_the_right_way_round():
    mask = np.zeros(IMAGES.shape[1:3], bool)
    mask[1, 7] = True
    results = run(mask=mask, target=2)
    assert charts.positions(results, 5, 9).counts == [(1, 7, 3)]
    assert charts.positions(results, 64, 64).counts == [(0, 3, 3)]
    assert charts.class_pairs(results).rows == [("red", [0, 0, 2]), ("green", [0, 0, 1]), ("blue", [0, 0, 0])]


def test_a_thousand_classes_keep_the_heat_map_small(tmp_path):
    run(tmp_path, opf.load_model(brightest_channel), limit=1)
    (line,) = read_lines(tmp_path)
    write_lines(tmp_path, (line | {"index": i, "label": i, "predicted": 999 - i} for i in range(1000)))
    pairs = charts.class_pairs(opf.load_results(tmp_path))
    assert (len(pairs.rows), len(pairs.columns), pairs.left_out) == (20, 20, 980)


def test_a_full_gallery_still_shows_a_rare_class(tmp_path):
    run(tmp_path, limit=1)
    repeat_run(tmp_path, 100)
    write_lines(tmp_path, [*read_lines(tmp_path), read_lines(tmp_path)[0] | {"index": 100, "label": 2}])
    assert [card.label for card in gallery.cards(load_run(tmp_path), 4)] == ["red", "red", "red", "blue"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"images": IMAGES[:0], "labels": []}, "nothing was attacked"),
        ({"images": IMAGES[1:2], "labels": [1]}, "No success was found"),
        ({"labels": None}, "the model&#39;s own answers"),
    ],
)
def test_a_thin_run_says_so(tmp_path, options, words):
    run(tmp_path, **options)
    assert words in (tmp_path / "report.html").read_text()


def test_an_unfinished_run_and_a_lost_picture_are_said(tmp_path):
    run(tmp_path)
    write_lines(tmp_path, [line for line in read_lines(tmp_path) if line["index"] < 4])
    (tmp_path / "adversarial/000000.png").unlink()
    page = opf.write_report(tmp_path).read_text()
    assert "Unfinished: 4 of 6 images" in page
    assert page.count("PNG missing") == 1


def test_a_bad_path_is_one_message_and_overwrites_nothing(tmp_path):
    run(tmp_path / "run")
    assert "not a run folder" in onepixel("report", tmp_path / "run", tmp_path).stderr
    assert onepixel("report", tmp_path / "run", "--out", tmp_path / "run/results.jsonl").exit_code == 2
    assert len(opf.load_results(tmp_path / "run")) == len(IMAGES)
