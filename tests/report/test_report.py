import csv
import json
import re
import shutil

import numpy as np
import pytest

import onepixel_fast as opf
from onepixel_fast.runs import load_run
from onepixel_fast.runs.report import charts, findings, gallery
from tests.support.inputs import COLOURS, brightest_channel, save_picture, tinted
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
    assert charts.positions(results).counts == [(1, 7, 3)]
    assert charts.class_pairs(results).rows == [("red", [0, 0, 2]), ("green", [0, 0, 1]), ("blue", [0, 0, 0])]


def test_a_thousand_classes_keep_the_heat_map_small(tmp_path):
    run(tmp_path, opf.load_model(brightest_channel), limit=1)
    (line,) = read_lines(tmp_path)
    write_lines(tmp_path, (line | {"index": i, "label": i, "predicted": 999 - i} for i in range(1000)))
    pairs = charts.class_pairs(opf.load_results(tmp_path))
    assert (len(pairs.rows), len(pairs.columns), pairs.left_out) == (20, 20, 980)


def test_a_full_gallery_still_shows_a_rare_class(tmp_path, monkeypatch):
    monkeypatch.setattr(gallery, "MOST_CARDS", 4)
    run(tmp_path, limit=1)
    repeat_run(tmp_path, 100)
    write_lines(tmp_path, [*read_lines(tmp_path), read_lines(tmp_path)[0] | {"index": 100, "label": 2}])
    assert [card.label for card in gallery.cards(load_run(tmp_path))] == ["red", "red", "red", "blue"]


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
    assert "unfinished: it has reached 4 of 6 images" in page
    assert page.count("PNG missing") == 1


def test_a_bad_path_is_one_message_and_overwrites_nothing(tmp_path):
    run(tmp_path / "run")
    assert "not a run folder" in onepixel("report", tmp_path / "run", tmp_path).stderr
    assert onepixel("report", tmp_path / "run", "--out", tmp_path / "run/results.jsonl").exit_code == 2
    assert len(opf.load_results(tmp_path / "run")) == len(IMAGES)
    (tmp_path / "mine.html").write_text("<h1>My thesis</h1>")
    assert "not written by onepixel" in onepixel("report", tmp_path / "run", "--out", tmp_path / "mine.html").stderr
    assert (tmp_path / "mine.html").read_text() == "<h1>My thesis</h1>"


def tags(images):
    return brightest_channel(images) - 71


def red_or_not(images):
    return brightest_channel(images)[:, :2]


@pytest.mark.parametrize(
    ("model", "options", "words"),
    [
        ({}, {"pixels": 3}, ["<h1>3-pixel attack report", "at most 3 pixels made the model give up the right answer"]),
        ({}, {"pixels": 3, "fewest": True}, ["<h1>Audit of up to 3", "1 pixel sufficed", "Fooled against pixels"]),
        ({}, {"top": 2}, ["pushed the right answer out of the model&#39;s first 2", "red left the first 2"]),
        ({"source": red_or_not, "classes": None, "threshold": 0.2}, {"labels": None}, ["across the threshold of 0.2"]),
        ({"source": tags, "multilabel": True}, {"labels": None}, ["turned a tag", " the tag ", "The weakest tags"]),
        ({"source": tags, "multilabel": True}, {"labels": None, "target": "all"}, ["turned a chosen tag"]),
    ],
)
def test_the_words_are_true_under_each_rule(tmp_path, model, options, words):
    model = opf.load_model(**{"source": brightest_channel, "classes": COLOURS} | model)
    assert run(tmp_path, model, **options).successes()
    page = (tmp_path / "report.html").read_text()
    assert [each for each in words if each not in page] == []
    assert ("From class to class" in page) == ("tag" not in words[0])
    assert opf.verify_run(tmp_path, model).passed


def test_confident_images_near_misses_and_weak_classes_are_told_apart():
    labels = [0, 0, 1, 1, 2, 2]
    results = run(images=tinted(labels, [1, 4, 4, 40, 60, 12]), labels=labels, budget=1000)
    rates = findings.by_sureness(results, 1)
    assert {name: (rate.count, rate.total) for name, rate in rates.items()} == {
        "confident": (2, 5),
        "borderline": (1, 1),
    }
    assert [(name, rate.count) for name, rate in findings.weakest(results, 1)] == [("red", 2), ("green", 1)]
    assert [miss.id for miss in findings.nearest_misses(results)] == ["5", "3", "4"]


def test_the_space_the_screen_and_a_fault_are_stated(tmp_path):
    run(tmp_path)
    page, stored = (tmp_path / "report.html").read_text(), json.loads((tmp_path / "run.json").read_text())
    assert ("after any resize or crop" in page, "no black-box" in page) == (True, False)
    stored["settings"]["space"] = "original"
    stored["fast_path"] |= {"screen": True, "fault": "A bug of ours."}
    (tmp_path / "run.json").write_text(json.dumps(stored))
    page = opf.write_report(tmp_path).read_text()
    assert [words in page for words in ("as it was given", "no black-box", "A bug of ours.")] == [True] * 3


def test_each_tile_of_the_zoom_has_its_pixel_at_the_centre():
    image = np.zeros((200, 300, 3), np.uint8)
    edits = np.array([[0, 299, 255, 0, 0], [100, 7, 0, 255, 0], [199, 0, 0, 0, 255]])
    image[edits[:, 0], edits[:, 1]] = edits[:, 2:]
    sheet = np.asarray(gallery._zoom(image, edits))[..., :3]
    assert np.argwhere(sheet).tolist() == [[3, 3, 0], [3, 11, 1], [11, 3, 2]]


def test_a_model_that_reveals_only_its_label_is_shown_with_no_confidence(tmp_path):
    model = opf.load_model(lambda images: brightest_channel(images).argmax(axis=1), classes=COLOURS)
    assert run(tmp_path, model).successes()
    page = (tmp_path / "report.html").read_text()
    assert "reveals only its label" in page
    assert not re.search("Confident or borderline|Mean confidence|nearest misses|<th>before", page)
