"""Folders that the released version wrote."""

import json
import shutil

import pytest

import onepixel_fast as opf
from tests.runs.version_1.record import HERE, RUNS, attack
from tests.support.runs import colour_model, run, snapshot

SUMMARIES = json.loads((HERE / "summaries.json").read_text())


def copied(name, tmp_path):
    return shutil.copytree(HERE / "runs" / name, tmp_path / name)


@pytest.mark.parametrize("name", RUNS)
def test_it_opens_verifies_and_reports_as_recorded(name, tmp_path):
    folder = copied(name, tmp_path)
    before, results = snapshot(folder), opf.load_results(folder)
    rows = dict(results.summary().rows())
    assert {key: rows.get(key) for key in SUMMARIES[name]} == SUMMARIES[name]
    path, options = HERE / RUNS[name][0], RUNS[name][1]
    for model in (path, opf.load_model(path, threads=1, **options)):
        verification = opf.verify_run(folder, model)
        assert (verification.failures, verification.carried_over) == ([], None)
        assert verification.successes == len(results.successes()) > 0
    assert snapshot(folder) == before
    assert results.summary().success.basis in opf.write_report(folder).read_text()


@pytest.mark.parametrize(
    ("name", "loading"),
    [
        ("folders", {}),
        ("targets", {}),
        ("fewest", {}),
        ("half", {}),
        ("zipmap", {"classes": ["blue", "green", "red"]}),
        ("sigmoids", {"multilabel": False}),
    ],
)
def test_it_resumes_whole_and_in_its_own_order(name, loading, tmp_path):
    folder = copied(name, tmp_path)
    stored, lines = opf.load_results(folder), (folder / "results.jsonl").read_bytes()
    assert stored.unreached == 3 * (name == "half")
    resumed = attack(name, folder, loading, limit=5)
    assert {result.index for result in resumed} == set(range(5))
    assert all(result in resumed for result in stored if result.index < 5)
    assert (folder / "results.jsonl").read_bytes().startswith(lines)
    assert json.loads((folder / "run.json").read_text())["format_version"] == 2

    deeper = attack(name, folder, loading, limit=None, budget=200)
    assert deeper == opf.load_results(folder)
    assert len(deeper.successes()) >= len(resumed.successes())
    assert opf.verify_run(folder).passed


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("sigmoids", "now read as tags"),
        ("crop", "resize before a crop now rounds"),
        ("scans", "12- or 14-bit scan"),
        ("ties", "ties for first"),
        ("zipmap", "sorted a ZipMap's classes"),
    ],
)
def test_a_fix_that_changes_its_images_or_its_rule_refuses_a_resume_with_that_cause(name, cause, tmp_path):
    folder = copied(name, tmp_path)
    before = snapshot(folder)
    with pytest.raises(opf.InputError, match=f"version 1 .*{cause}"):
        attack(name, folder)
    assert snapshot(folder) == before


def test_scores_that_were_read_in_another_order_refuse_a_resume(tmp_path):
    folder = copied("fewest", tmp_path)
    journal = folder / "results.jsonl"
    journal.write_text(journal.read_text().replace('"clean_classes": [0, 1, 2]', '"clean_classes": [0, 2, 3]'))
    with pytest.raises(opf.InputError, match="class order of a ZipMap"):
        attack("fewest", folder)


def test_a_functions_run_is_extended(tmp_path):
    folder = copied("function", tmp_path)
    stored = opf.load_results(folder)
    assert [result.status for result in stored] == ["fooled", "not_found", "fooled", "misclassified"]
    assert stored.classes == ("red", "green", "blue")
    assert opf.verify_run(folder, colour_model()).passed
    assert run(folder, labels=[0, 1, 2, 1, 1, 2])[:4] == stored
