"""Passes, stopping and going on. The search itself is tested with the strategies."""

import logging
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest

import onepixel_fast as opf
from onepixel_fast.api import progress
from onepixel_fast.cli.audit import _seconds
from onepixel_fast.runs.manifest import Manifest
from tests.support.exact_models import Linear, Recording, noise, outcomes
from tests.support.graphs import Net
from tests.support.inputs import COLOURS, brightest_channel, save_picture, tinted
from tests.support.runs import onepixel

LABELS = np.repeat([0, 1, 2], 6)
LEADS = np.tile([2, 8, 15, 22, 29, 70], 3)
IMAGES = tinted(LABELS, LEADS)


def needed(lead):
    """A pixel takes 100 + lead from the label's channel and gives 155 to another."""
    return 45 * lead // (255 + lead) + 1


@pytest.fixture
def model():
    return opf.load_model(brightest_channel, classes=COLOURS)


@pytest.fixture
def clock(monkeypatch):
    """The meter's time is the number of images that the model has seen, in milliseconds."""
    seen = Recording(brightest_channel)
    now = SimpleNamespace(monotonic=lambda: sum(map(len, seen.calls)) / 1000)
    monkeypatch.setattr(progress, "time", now)
    monkeypatch.setattr("onepixel_fast.api.audit.clock", now)
    return opf.load_model(seen, classes=COLOURS)


def test_the_curve_is_the_true_one(model):
    calls = []
    results = opf.audit(model, IMAGES, LABELS, pixels=8, budget=2000, progress=lambda *call: calls.append(call))
    assert [result.pixels for result in results] == [needed(lead) if lead < 70 else None for lead in LEADS]
    assert [results.curve()[k].count for k in range(1, 9)] == [sum(needed(LEADS) <= k) for k in range(1, 9)]
    assert calls == [(done, 18) for done in range(19)]
    assert "no cone (the model is not an ONNX graph)" in str(results.summary())


def test_time_leaves_a_fair_sample_and_more_time_gives_the_unbroken_run(clock, model, tmp_path, monkeypatch):
    options = {"pixels": 8, "budget": 700}
    monkeypatch.setattr("onepixel_fast.engine.batcher.LIVE_BYTES", 2 * 10**6)  # a few images at a time
    early = opf.audit(clock, IMAGES, LABELS, time=3, out=tmp_path, **options)
    classes = Counter(result.label for result in early)
    assert 3 <= len(early) < 18 == len(early) + early.unreached
    assert max(classes.values()) - min(classes[label] for label in range(3)) <= 1
    assert not early.gate(0.99).passed
    later = opf.audit(clock, IMAGES, LABELS, time=7, out=tmp_path, **options)
    assert (len(later), {result.budget for result in later}) == (18, {300, 700})
    whole = opf.audit(clock, IMAGES, LABELS, out=tmp_path, **options)
    assert outcomes(whole) == outcomes(opf.audit(model, IMAGES, LABELS, **options))
    assert opf.verify_run(tmp_path, clock).passed


@pytest.mark.parametrize("options", [{}, {"strategy": "de"}, {"pixels": 6, "fewest": True}, {"target": "all"}])
def test_a_higher_budget_keeps_every_success_and_goes_on(tmp_path, options):
    before = opf.attack(Linear(), noise(16), budget=6, out=tmp_path, **options)
    after = opf.attack(Linear(), noise(16), budget=500, out=tmp_path, **options)
    assert 0 < len(before.successes()) < len(after.successes())
    for old, new in zip(before, after, strict=True):
        assert max(new.queries, new.evaluations) <= 500
        if old.status == "fooled":
            assert len(new.edits) <= len(old.edits) if "fewest" in options else new.edits.tolist() == old.edits.tolist()
    assert opf.load_results(tmp_path) == after
    assert opf.verify_run(tmp_path, Linear()).passed
    with pytest.raises(opf.InputError, match="budget was 500 and is now 6"):
        opf.attack(Linear(), noise(16), budget=6, out=tmp_path, **options)


def test_leaving_out_the_budget_turns_a_trial_into_the_full_audit_and_never_lowers_it(model, tmp_path):
    def budget_of_the_run(budget):
        opf.audit(model, IMAGES[:2], LABELS[:2], pixels=8, budget=budget, out=tmp_path)
        return Manifest.read(tmp_path).settings["budget"]

    assert [budget_of_the_run(budget) for budget in (10, None, 12_000, None)] == [10, 10_000, 12_000, 12_000]


def test_a_limit_on_class_folders_takes_the_classes_in_turn_and_a_higher_one_extends_it(model, tmp_path):
    for index, (image, label) in enumerate(zip(IMAGES, LABELS, strict=True)):
        save_picture(tmp_path / "photos" / COLOURS[label] / f"{index:02}.png", image)
    few, more = (opf.attack(model, tmp_path / "photos", budget=5, limit=n, out=tmp_path / "run") for n in (3, 6))
    assert Counter(result.label for result in more) == {0: 2, 1: 2, 2: 2}
    assert {result.label for result in few} == {0, 1, 2}
    assert set(few) <= set(more)


def test_the_expected_time_comes_early_and_is_not_cut_by_easy_images(clock, caplog):
    images, seen = tinted([0] * 60, [2] * 6 + [70] * 54), []
    with caplog.at_level(logging.INFO, "onepixel_fast"):
        opf.attack(clock, images, strategy="random", budget=1000, watch=seen.append)
    first = next(work for work in seen if work.seconds_left is not None)
    assert first.queries < 0.15 * seen[-1].queries
    assert first.seconds_left == pytest.approx((seen[-1].queries - first.queries) / 1000, rel=0.45)
    assert "Expected time" in caplog.text
    assert [work.share for work in seen] == sorted(work.share for work in seen)
    assert (seen[-1].share, seen[-1].images) == (1, 60)


def test_a_graph_is_screened_and_the_command_says_so(tmp_path):
    net = Net(0, (72, 72, 3))
    x = net.image
    for stride in (2, 2, *[1] * 9):
        x = net.same("Relu", net.conv(x, 32, strides=[stride] * 2))
    path = net.save(net.average_head(x), tmp_path / "net.onnx")
    np.save(tmp_path / "images.npy", noise(2, (72, 72, 3)))
    arguments = [
        "--out",
        tmp_path / "run",
        "--budget",
        40,
        "--time",
        "1h",
        "--threads",
        1,
        "--fail-above",
        1,
        "--at",
        5,
    ]
    ran = onepixel("audit", path, tmp_path / "images.npy", *arguments)
    assert (ran.exit_code, "reads the graph's insides" in ran.stdout) == (0, True), ran.output
    for result in opf.load_results(tmp_path / "run"):
        assert result.queries <= 40 < result.screened
    assert opf.verify_run(tmp_path / "run").passed
    assert not opf.attack(path, tmp_path / "images.npy", budget=20).setup.fast_path.screen


@pytest.mark.parametrize(
    ("text", "seconds"), [("90", 90), ("10m", 600), ("1.5 H", 5400), ("1h30min", 5400), ("2 hours", 7200)]
)
def test_durations(text, seconds):
    assert _seconds(text) == seconds


@pytest.mark.parametrize("time", ["soon", 0, -1, True, float("nan")])
def test_a_bad_time_is_refused(model, time):
    with pytest.raises(opf.InputError, match=r"^time is"):
        opf.audit(model, IMAGES, time=time)
    with pytest.raises(opf.InputError, match="--time is"):
        _seconds(f"{time}x")


@pytest.mark.parametrize("budget", [90, 700])
def test_a_function_sees_no_more_than_its_allowance(budget):
    seen = Recording(brightest_channel)
    results = opf.audit(seen, IMAGES, LABELS, pixels=30, budget=budget)
    assert max(len(result.descent) for result in results) > 1
    assert max(result.evaluations for result in results) <= budget
    assert len(seen.images) <= sum(r.evaluations + 2 + 2 * (r.status == "fooled") for r in results) + 12
