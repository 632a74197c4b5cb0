import csv
import json

import numpy as np
import pytest

import onepixel_fast as opf
from onepixel_fast.api.paper import metrics
from onepixel_fast.api.paper.protocols import Sizes
from onepixel_fast.api.paper.subjects import Subject
from onepixel_fast.core.edits import ImageShape
from onepixel_fast.core.rates import Rate
from tests.support.exports import from_text
from tests.support.inputs import save_picture
from tests.support.runs import IMAGES, onepixel, run, snapshot

SHAPE = ImageShape(4, 5, 3)
DE = opf.DE(population=10, generations=5)


def linear_model(path, classes):
    weights = np.random.default_rng(0).normal(0, 2, (np.prod(SHAPE), classes)).astype(np.float32)
    graph = f"g (float[n,3,4,5] x) => (float[n,{classes}] y) {{ flat = Flatten(x) \n y = MatMul(flat, w) }}"
    return from_text(graph, path, w=weights - weights.mean(axis=0))


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("paper")
    ten, thousand = linear_model(folder / "ten.onnx", 10), linear_model(folder / "thousand.onnx", 1000)
    images = np.random.default_rng(1).integers(0, 256, (16, *SHAPE), dtype=np.uint8)
    labels = opf.load_model(ten).predict(images).argmax(axis=1)
    labels[::2] = (labels[::2] + 1) % 10
    np.savez(folder / "cifar.npz", images=images, labels=labels)
    rows = ["file,label"]
    for index, label in enumerate(opf.load_model(thousand).predict(images[:4]).argmax(axis=1)):
        save_picture(folder / "photos" / f"{index}.png", images[index].repeat(2, axis=0).repeat(2, axis=1))
        rows.append(f"{index}.png,{label}")
    (folder / "photos" / "labels.csv").write_text("\n".join(rows))
    arguments = ["paper", "--cifar10", folder / "cifar.npz", "--imagenet", folder / "photos", "--out", folder / "out"]
    arguments += ["--models", f"{ten},{thousand}", "--population", 10, "--generations", 5, "--threads", 1]
    arguments += ["--limit", 6, "--size", "pixels=1"]
    outcome = onepixel(*arguments)
    assert outcome.exit_code == 0, outcome.stderr
    return folder, arguments, images, labels


def cells(folder):
    with (folder / "out" / "tables.csv").open() as file:
        return {(row["table"], row["row"], row["network"], row["column"]): row for row in csv.DictReader(file)}


def rate(cell):
    return int(cell["successes"]), int(cell["n"])


def test_every_table_and_figure_is_written(study):
    folder = study[0]
    assert {key[0] for key in cells(folder)} == {"IV", "V", "VI", "VII", "VIII", "IX"}
    figures, text = list((folder / "out" / "figures").iterdir()), (folder / "out" / "paper.md").read_text()
    assert len(figures) == 9
    assert all(f"(figures/{figure.name})" in text for figure in figures)
    assert rate(cells(folder)["IV", "Accuracy", "ten", "Our DE"]) == (8, 16)
    assert rate(cells(folder)["IV", "Targeted", "ten", "Guided"])[1] == 6 * 9


def test_imagenet_is_stretched_and_cropped_with_the_nearest_filter(study):
    for mode in ("stretch", "crop"):
        manifest = json.loads((study[0] / f"out/runs/thousand-{mode}/imagenet-de/run.json").read_text())
        rounding = {"rounding": "torchvision"} if mode == "crop" else {}
        assert manifest["inputs"]["resize"] == {"mode": mode, "filter": "nearest", "crop_fraction": 1, **rounding}
        assert rate(cells(study[0])["IV", "Untargeted", f"thousand ({mode})", "Our DE"])[1] == 4


@pytest.mark.parametrize(
    ("name", "row", "target"), [("untargeted", "Untargeted, direct", None), ("targeted", "Targeted", "all")]
)
def test_table_viii_is_what_separate_flip_runs_on_correct_images_give(study, name, row, target):
    folder, _, images, labels = study
    sampled = {result.id for result in opf.load_results(folder / f"out/runs/ten/{name}-de")}
    reference = opf.attack(opf.load_model(folder / "ten.onnx"), images, labels, strategy=DE, target=target)
    attacked = [r for r in reference if r.id in sampled and r.status != "misclassified"]
    expected = Rate.of(result.status == "fooled" for result in attacked)
    assert expected.count > 0
    assert rate(cells(folder)["VIII", row, "ten", "Our DE"]) == (expected.count, expected.total)


def test_the_runs_are_ordinary_and_a_second_call_redoes_none(study, monkeypatch):
    folder, arguments, *_ = study
    assert onepixel("verify", folder / "out/runs/ten/targeted-de").exit_code == 0

    def journals():
        return {path: state for path, state in snapshot(folder / "out").items() if path.suffix == ".jsonl"}

    before, tables = journals(), cells(folder)
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda figure, path, dpi: path.touch())  # for speed
    assert onepixel(*arguments).exit_code == 0
    assert (journals(), cells(folder)) == (before, tables)
    refused = onepixel(*arguments, "--generations", 6)
    assert (refused.exit_code, "generations was 5" in refused.stderr) == (2, True)


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        (["--size", "many=3"], "KIND=N"),
        (["--size", "targeted:nin=3"], "names the model 'nin'"),
        (["--size", "targeted/fgsm=3"], "SEARCH one of"),
        (["--guided-budget", 0], "budget"),
        (["--precision", "half"], "precision"),
        (["--strategies", "fgsm"], "choose from"),
        (["--limit", 0], "at least 1"),
    ],
)
def test_bad_options_are_one_message(study, more, cause):
    outcome = onepixel(*study[1], *more)
    assert (outcome.exit_code, cause in outcome.stderr) == (2, True)


def test_unlabelled_photos_are_attacked_but_get_no_accuracy(study, tmp_path):
    save_picture(tmp_path / "photos" / "one.png", study[2][0])
    arguments = ["--imagenet", tmp_path / "photos", "--models", study[0] / "thousand.onnx", "--resize", "crop"]
    assert (
        onepixel("paper", *arguments, "--strategies", "de", "--generations", 1, "--out", tmp_path / "out").exit_code
        == 0
    )
    assert {key[1:3] for key in cells(tmp_path) if key[0] == "IV"} == {
        ("Untargeted", "thousand (crop)"),
        ("Confidence", "thousand (crop)"),
    }


def test_the_expected_time_comes_once_and_before_any_image_is_scored_or_attacked(study, tmp_path, monkeypatch):
    def interrupt(subject):
        raise KeyboardInterrupt

    monkeypatch.setattr("onepixel_fast.api.paper.study.evaluations_a_second", lambda *_: 2.0)
    arguments = ["paper", "--cifar10", study[0] / "cifar.npz", "--models", study[0] / "ten.onnx", "--out", tmp_path]
    arguments += ["--strategies", "guided", "--guided-budget", 8, "--limit", 3, "--size", "pixels=0"]
    with monkeypatch.context() as patch:
        patch.setattr(Subject, "_survey", property(interrupt))
        assert "up to 0:02:00" in onepixel(*arguments).stdout  # 3 images, 1 + 9 searches, 4 seconds each
    assert onepixel(*arguments).stdout.count("Expected time") == 1
    assert "up to 0:00:00" in onepixel(*arguments).stdout


def test_someone_elses_folder_is_refused(study, tmp_path):
    (tmp_path / "paper.md").write_text("mine")
    (tmp_path / "runs").mkdir()
    assert onepixel(*study[1], "--out", tmp_path).exit_code == 2
    assert (tmp_path / "paper.md").read_text() == "mine"


def test_sizes_default_to_the_papers():
    assert [Sizes().of(kind, "nin", "de") for kind in ("untargeted", "targeted", "imagenet")] == [500, 500, 105]
    sizes = Sizes(200, ["targeted=9, Targeted:VGG16=0"])
    assert [sizes.of("targeted", name, "de") for name in ("nin", "vgg16")] == [9, 0]
    assert [sizes.of(kind, "nin", "de") for kind in ("untargeted", "imagenet")] == [200, 105]
    sizes = Sizes(None, ["targeted:nin=7,targeted/de=0,targeted:vgg16/de=2"])
    pairs = [("nin", "guided"), ("nin", "de"), ("vgg16", "de"), ("vgg16", "guided")]
    assert [sizes.of("targeted", *pair) for pair in pairs] == [7, 0, 2, 500]


def test_curves_and_confidence_match_runs_cut_at_that_generation():
    results = run(strategy=DE, budget=None, stop="never")
    curves = metrics.label_probability_by_generation(results, DE.population, DE.generations)
    for generation in (0, 2, 5):
        cut = run(strategy=DE, budget=10 * (generation + 1), stop="never")
        failed = [index for index, result in enumerate(cut) if result.status == "not_found"]
        assert curves[failed, generation] == pytest.approx([cut[index].label_probability for index in failed])

    long = run(strategy=DE, budget=None, stop="never", target=1, limit=1)
    cut = run(strategy=DE, budget=-(-long[0].first_success // 10) * 10, stop="never", target=1, limit=1)
    assert metrics.confidence_at_first_success(long).value == pytest.approx(cut[0].confidence)
    assert cut[0].confidence < long[0].confidence


def test_the_cost_of_a_success_follows_the_papers_definitions():
    results = run(strategy=DE, budget=None)
    successes = results.successes()
    changes = [np.abs(r.apply(IMAGES[r.index]).astype(int) - IMAGES[r.index]).sum() / 3 for r in successes]
    assert metrics.distortion(results).value == pytest.approx(np.mean(changes))
    generations = [(result.queries - 1) // 10 + 1 for result in successes]
    assert metrics.evaluations(results, 10).value == pytest.approx(10 * np.mean(generations))
