import errno
import json
import os
import shutil
from pathlib import Path

import numpy as np
import PIL.Image
import pytest

import onepixel_fast as opf
from onepixel_fast.core.errors import InputError
from onepixel_fast.runs import load_results
from onepixel_fast.runs.journal import read_journal
from onepixel_fast.runs.manifest import Manifest
from onepixel_fast.runs.writer import RunWriter
from tests.support.inputs import SHAPE, brightest_channel, save_brightest_channel, save_picture
from tests.support.runs import IMAGES, LABELS, colour_model, onepixel, read_lines, run, snapshot, write_lines


def pngs(folder):
    return {path.name: np.asarray(PIL.Image.open(path)).tolist() for path in (folder / "adversarial").iterdir()}


def assert_refused(folder, cause, **options):
    before = snapshot(folder)
    with pytest.raises(InputError, match=cause):
        run(folder, **options)
    assert snapshot(folder) == before


def test_a_moved_folder_reads_back_what_the_attack_returned(tmp_path):
    results = run(tmp_path / "run")
    moved = shutil.move(tmp_path / "run", tmp_path / "elsewhere")
    assert load_results(moved).records() == results.records()
    assert load_results(moved).classes == results.classes
    assert [result.status == "fooled" for result in results] == [True, False, True, True, True, False]
    for result in results.successes():
        np.testing.assert_array_equal(PIL.Image.open(moved / result.png), result.apply(IMAGES[result.index]))


def test_a_cut_at_any_byte_keeps_exactly_the_whole_images(tmp_path):
    run(tmp_path, target="all", limit=2)
    data = (tmp_path / "results.jsonl").read_bytes()
    ends = np.cumsum([len(line) for line in data.splitlines(keepends=True)])[1::2]  # two targets an image
    manifest = Manifest.read(tmp_path)
    for cut in range(len(data) + 1):
        journal = read_journal(data[:cut].splitlines(keepends=True), tmp_path, manifest)
        assert len(journal.entries) == (ends - 1 <= cut).sum()


@pytest.mark.parametrize(("lines", "more"), [(0, 0), (0, 9), (3, 0), (3, 40), (4, -1), (4, -2), (12, -1)])
def test_a_torn_journal_resumes_to_the_unbroken_run(tmp_path, lines, more):
    whole, torn = tmp_path / "whole", tmp_path / "torn"
    expected = run(whole, target="all")
    shutil.copytree(whole, torn)
    kept = (whole / "results.jsonl").read_bytes().splitlines(keepends=True)[:lines]
    os.truncate(torn / "results.jsonl", sum(map(len, kept)) + more)
    finished, starts = len(load_results(torn)) // 2, []

    assert run(torn, target="all", progress=lambda done, total: starts.append(done)) == expected
    assert starts[0] == finished == (lines - (more < -1)) // 2
    assert sorted(map(str, read_lines(torn))) == sorted(map(str, read_lines(whole)))
    assert pngs(torn) == pngs(whole)


def test_a_finished_run_is_not_searched_again(tmp_path):
    expected, seen = run(tmp_path), []
    assert run(tmp_path, colour_model(lambda images: seen.append(len(images)) or brightest_channel(images))) == expected
    # Four images show whether batches matter. It is recognised by its answers on two, before and after their edits.
    assert sum(seen) <= 8


def test_a_picture_with_no_line_goes_and_a_lost_cut_or_stale_one_comes_back(tmp_path):
    run(tmp_path)
    expected = pngs(tmp_path)
    (tmp_path / "adversarial/000000.png").unlink()
    (tmp_path / "adversarial/000002.png").write_bytes(b"")
    whole = (tmp_path / "adversarial/000003.png").read_bytes()
    for name, content in {"000001": whole[:70], "000003": whole[:70], "000004": whole, "mine": whole}.items():
        (tmp_path / f"adversarial/{name}.png").write_bytes(content)
    save_picture(tmp_path / "adversarial/000005.png", IMAGES[5])  # not ours, though it is named so
    run(tmp_path)
    assert pngs(tmp_path) == expected | {"mine.png": expected["000003.png"], "000005.png": IMAGES[5].tolist()}


def test_no_line_names_a_picture_that_a_full_disk_refused(tmp_path, monkeypatch):
    def refuse(*arguments, **options):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(PIL.Image.Image, "save", refuse)
        with pytest.raises(InputError, match=r"No space left.*same command"):
            run(tmp_path)
    assert not any(line["png"] for line in read_lines(tmp_path))
    assert run(tmp_path) == run(tmp_path / "whole")


def test_the_limit_can_be_raised_and_lowered(tmp_path):
    expected = run(tmp_path / "whole")
    assert run(tmp_path / "run", limit=2) == expected[:2]
    assert run(tmp_path / "run") == expected
    assert run(tmp_path / "run", limit=3) == expected[:3]
    assert load_results(tmp_path / "run") == expected
    assert pngs(tmp_path / "run") == pngs(tmp_path / "whole")


def test_more_images_at_the_end_extend_a_run(tmp_path):
    run(tmp_path / "run", images=IMAGES[:3], labels=LABELS[:3])
    assert run(tmp_path / "run") == run(tmp_path / "whole")


def changed(images, index):
    images = images.copy()
    images[index, 0, 0, 0] += 1
    return images


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"pixels": 2}, "pixels was 1 and is now 2"),
        ({"seed": 1, "budget": 9}, "budget was 200 and is now 9; seed was 0 and is now 1"),
        ({"strategy": "de"}, 'strategy was "random" and is now "de"'),
        ({"target": 1}, "target was not given and is now 1"),
        ({"images": changed(IMAGES, 2)}, "image '2', its pixels have changed"),
        ({"images": changed(IMAGES, 5)}, "images have changed"),  # one that the limit had not reached
        ({"images": IMAGES[:2], "labels": LABELS[:2]}, "image '2' is no longer"),
        ({"labels": [0, 2, 2, 0, 1, 2]}, "image '1', its label was 1 and is now 2"),
        ({"labels": None}, "label"),
        ({"mask": np.eye(*SHAPE[:2], dtype=bool)}, "mask has changed"),
        ({"model": colour_model(lambda images: 2 * brightest_channel(images))}, "model is another one"),
    ],
)
def test_a_different_run_is_refused_and_nothing_is_touched(tmp_path, change, cause):
    run(tmp_path, limit=4)
    with (tmp_path / "results.jsonl").open("a") as journal:
        journal.write('{"torn')
    assert_refused(tmp_path, cause, **change)


def test_a_model_file_may_move_but_not_change(tmp_path):
    first = save_brightest_channel(tmp_path / "first.onnx")
    out = tmp_path / "run"
    run(out, opf.load_model(first, threads=1), limit=2)
    moved = first.rename(tmp_path / "moved.onnx")
    assert_refused(out, "preprocessing mean", model=opf.load_model(moved, mean=0.5))
    assert_refused(out, "sha256 was", model=opf.load_model(save_brightest_channel(first, order=(1, 0, 2))))
    assert len(run(out, opf.load_model(moved, threads=2))) == len(IMAGES)
    assert json.loads((out / "run.json").read_text())["model"]["location"] == str(moved)


def test_a_folder_of_photos_may_move_but_not_be_renumbered(tmp_path):
    for name, image in zip("bcd", IMAGES, strict=False):
        save_picture(tmp_path / "photos" / f"{name}.png", image)
    expected = run(tmp_path / "run", images=tmp_path / "photos", labels=None)
    copy = shutil.copytree(tmp_path / "photos", tmp_path / "copy", copy_function=shutil.copyfile)
    assert run(tmp_path / "run", images=copy, labels=None) == expected
    save_picture(copy / "a.png", IMAGES[0])
    assert_refused(tmp_path / "run", "was 'b.png' and is now 'a.png'", images=copy, labels=None)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("thesis.txt", "mine", "holds 'thesis.txt'"),
        (".thesis.2024.draft", "mine", "holds '.thesis"),
        ("results.jsonl", "{}\n", "holds 'results.jsonl'"),
        ("run.json", '{"epochs": 3}', "not from a onepixel run"),
        ("run.json", "[1", "damaged"),
        ("run.json", '{"format_version": 3}', "version 3, which is newer"),
    ],
)
def test_someone_elses_folder_is_refused(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    assert_refused(tmp_path, cause)
    with pytest.raises(InputError):
        load_results(tmp_path)


def test_a_second_writer_is_refused_until_the_first_ends(tmp_path):
    def meanwhile(done, total):
        assert_refused(tmp_path, "another attack is writing")

    assert run(tmp_path, limit=1, progress=meanwhile) == run(tmp_path)[:1]


def test_a_run_refused_before_its_first_result_does_not_claim_the_folder(tmp_path):
    with pytest.raises(InputError, match="NaN"):
        run(tmp_path, colour_model(lambda images: np.full((len(images), 3), np.nan)))
    assert len(run(tmp_path, pixels=2)) == len(IMAGES)


@pytest.mark.parametrize("line", ["not json", '{"index": 1}', "[]"])
def test_a_damaged_line_is_named_and_deleting_it_cures_the_run(tmp_path, line):
    expected = run(tmp_path, target="all")
    lines = (tmp_path / "results.jsonl").read_text().splitlines()
    (tmp_path / "results.jsonl").write_text("\n".join([*lines[:2], line, *lines[3:], ""]))
    assert_refused(tmp_path, "Line 3 .* is damaged", target="all")
    (tmp_path / "results.jsonl").write_text("\n".join([*lines[:2], *lines[3:], ""]))
    assert run(tmp_path, target="all") == load_results(tmp_path) == expected


def test_a_repeated_line_is_not_counted_twice(tmp_path):
    run(tmp_path)
    write_lines(tmp_path, [*read_lines(tmp_path), read_lines(tmp_path)[0]])
    with pytest.raises(InputError, match="Line 7"):
        load_results(tmp_path)


def test_an_image_that_could_not_be_used_is_tried_again(tmp_path):
    for name, image in zip("abc", IMAGES, strict=False):
        save_picture(tmp_path / "photos" / f"{name}.png", image)
    (tmp_path / "photos/c.png").write_text("not yet fetched")
    first = run(tmp_path / "run", images=tmp_path / "photos", labels={"a.png": 0, "c.png": 2})
    assert [result.status for result in first] == ["fooled", "skipped", "skipped"]
    save_picture(tmp_path / "photos/c.png", IMAGES[2])
    labels = {"a.png": 0, "b.png": 1, "c.png": 2}
    second = run(tmp_path / "run", images=tmp_path / "photos", labels=labels)
    assert [result.status for result in second] == ["fooled", "not_found", "fooled"]

    (tmp_path / "photos/a.png").write_text("away for now")
    assert run(tmp_path / "run", images=tmp_path / "photos", labels=labels) == second
    assert_refused(tmp_path / "run", "its label was 0", images=tmp_path / "photos", labels=labels | {"a.png": 1})


def test_a_stop_while_a_smaller_success_is_written_leaves_a_run_that_verifies(tmp_path, monkeypatch):
    options = {"pixels": 6, "fewest": True, "limit": 1}
    (large,) = run(tmp_path, budget=2, **options)
    for owner, name in ((RunWriter, "_append"), (Path, "replace")):  # before its line is written, and just after
        original = getattr(owner, name)

        def stop(self, what, original=original):
            if isinstance(what, bytes) or what.suffix == ".png":
                raise KeyboardInterrupt
            return original(self, what)

        monkeypatch.setattr(owner, name, stop)
        with pytest.raises(KeyboardInterrupt):
            run(tmp_path, **options)
        monkeypatch.undo()
        assert opf.verify_run(tmp_path, colour_model()).passed == (name == "_append")
    assert run(tmp_path, **options)[0].pixels == 1 < large.pixels
    assert opf.verify_run(tmp_path, colour_model()).passed
    assert list(pngs(tmp_path)) == ["000000.png"]


@pytest.mark.parametrize("name", [".thesis.2024.draft", "adversarial/20240101.png", "results.csv", "report.html"])
def test_no_file_of_the_users_in_a_run_folder_is_harmed(tmp_path, name):
    run(tmp_path, limit=2)
    (tmp_path / name).write_text("mine")
    if name.startswith("re"):
        assert_refused(tmp_path, "not written by onepixel")
        assert onepixel("report", tmp_path).exit_code == 2
    else:
        run(tmp_path)
    assert (tmp_path / name).read_text() == "mine"


def test_a_module_that_changed_outside_its_weights_is_another_model(tmp_path):
    torch = pytest.importorskip("torch")

    class Sums(torch.nn.Module):
        ceiling = 1.0

        def forward(self, images):
            if torch.compiler.is_exporting() or torch.jit.is_tracing():
                raise RuntimeError("an export would take seconds")
            return images.clamp(0, self.ceiling).sum(dim=(2, 3)) * 4

    net = Sums()
    assert run(tmp_path, opf.load_model(net, threads=1), limit=2) == run(tmp_path, opf.load_model(net, threads=1))[:2]
    net.ceiling = 0.5
    assert_refused(tmp_path, "another one|sha256", model=opf.load_model(net, threads=1))
