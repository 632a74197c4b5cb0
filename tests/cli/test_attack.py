import json
import re
from pathlib import Path

import numpy as np
import pytest

import onepixel_fast as opf
from tests.support.inputs import SHAPE, save_brightest_channel, save_picture, tinted

ATTACK = "attack my.onnx images.npz --out run --device cpu --budget 200"


def test_the_summary_goes_to_standard_output_and_progress_to_standard_error(onepixel):
    ran = onepixel(ATTACK)
    assert ran.exit_code == 0
    lines = [" ".join(line.split()) for line in ran.stdout.splitlines()]
    for start in ("Device cpu", "Clean accuracy 100.0% (4 of 4", "Success rate 50.0% (2 of 4", "Report: run"):
        assert any(line.startswith(start) for line in lines), start
    assert "4/4" in ran.stderr
    assert "4/4" not in ran.stdout


def test_every_flag_reaches_the_run(onepixel):
    mask = np.zeros(SHAPE[:2], np.uint8)
    mask[3] = 255
    save_picture(Path("mask.png"), mask)
    Path("labels.txt").write_text("red\nred\nblue\nred")
    flags = "--labels labels.txt --classes classes.txt --limit 3 --pixels 2 --fewest --target green --mask mask.png"
    assert onepixel(f"{ATTACK} {flags} --seed 5 --stop never --population 10 --generations 3").exit_code == 0
    expected = opf.attack(
        opf.load_model("my.onnx", device="cpu"),
        "images.npz",
        [0, 0, 2, 0],
        **{"limit": 3, "pixels": 2, "fewest": True, "target": 1, "mask": mask, "seed": 5, "stop": "never"},
        strategy=opf.DE(population=10, generations=3),
        budget=200,
    )
    assert [r.record() | {"png": None} for r in opf.load_results("run")] == expected.records()
    assert [r.status for r in expected] == ["fooled", "misclassified", "fooled"]


def test_a_limit_that_leaves_out_classes_says_so(onepixel):
    assert "the limit reaches 2 of their 3 classes" in onepixel(f"{ATTACK} --limit 2").stdout
    assert "the limit reaches" not in onepixel(f"{ATTACK} --limit 3").stdout


def test_model_options_are_read_as_people_type_them(onepixel):
    options = "--scale 1/127.5 --mean '[1, 1, 2]' --std 0.5 --image-shape 5x9x3 --resize crop --filter Nearest"
    assert onepixel(f"{ATTACK} {options} --crop-fraction 0.875 --scores logits --threads 1").exit_code == 0
    model = json.loads(Path("run/run.json").read_text())["model"]
    assert model["preprocessing"] == {"scale": 1 / 127.5, "mean": [1, 1, 2], "std": [0.5], "bgr": False}
    assert model["resize"] == {"mode": "crop", "filter": "nearest", "crop_fraction": 0.875, "rounding": "torchvision"}


@pytest.mark.parametrize(("rate", "status"), [("0.5", 0), ("50%", 0), ("0.49", 1), ("0", 1)])
def test_the_gate(onepixel, rate, status):
    assert onepixel(f"{ATTACK} --fail-above {rate}").exit_code == status
    assert onepixel(f"{ATTACK} --fail-above {rate}").exit_code == status  # also when it only resumes


def test_a_run_that_attacked_nothing_fails_the_gate(onepixel):
    Path("wrong.txt").write_text("1\n2\n0\n1")
    ran = onepixel(f"{ATTACK} --labels wrong.txt --fail-above 1")
    assert ran.exit_code == 1
    assert "nothing was attacked" in ran.stderr


def test_damaged_images_are_named_and_counted_and_their_names_stay_text(onepixel):
    save_picture(Path("photos/good.png"), tinted([0])[0])
    for name in ("[bold red]a.png", "\x1b[2Jb.jpg"):
        Path("photos", name).write_text("no picture")
    Path("photos/labels.csv").write_text("good.png,0")
    ran = onepixel("attack my.onnx photos --out photos/run --budget 200")
    assert ran.exit_code == 0
    for text in ("could not be used: 2", "[bold red]a.png: it cannot be read", r"\x1b[2Jb.jpg", "--labels photos"):
        assert text in ran.stdout
    assert onepixel("attack my.onnx photos --out photos/run --budget 200").stdout == ran.stdout


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("attack gone.onnx images.npz --out run", "gone.onnx"),
        ("attack classes.txt images.npz --out run", "classes.txt"),
        ("attack my.onnx [/gone] --out run", "[/gone]"),
        ("attack allconv images.npz --out run", "(4, 5, 9, 3)"),
        ("attack my.onnx images.npz --out classes.txt", "is a file"),
        (f"{ATTACK} --pixels 0", "pixels"),
        (f"{ATTACK} --strategy best", "best"),
        (f"{ATTACK} --strategy random --population 9", "--strategy de"),
        (f"{ATTACK} --target green", "--classes"),
        (f"{ATTACK} --fail-above 20", "20%"),
        (f"{ATTACK} --fail-above nan", "--fail-above"),
        (f"{ATTACK} --mean a,b", "--mean"),
        (f"{ATTACK} --scale 1/0", "--scale"),
        (f"{ATTACK} --image-shape 5,9", "image_shape"),
        (f"{ATTACK} --labels gone.csv", "gone.csv"),
        (f"{ATTACK} --filter smooth", "nearest"),
    ],
)
def test_bad_input_gets_one_message_and_status_2(onepixel, line, cause):
    ran = onepixel(line)
    assert ran.exit_code == 2
    (message,) = ran.stderr.splitlines()
    assert message.startswith("Error: ")
    assert cause in message
    assert not Path("run").exists()


def test_poor_accuracy_is_warned_of_and_near_chance_stops_unless_told(onepixel):
    save_brightest_channel(Path("bgr.onnx"), order=(2, 1, 0))
    attack = "attack bgr.onnx many.npz --limit 2 --budget 1 --out"
    labels = np.resize([0, 1, 2, 1], 400)  # only green is right
    np.savez("many.npz", images=tinted(labels), labels=labels)
    warned = onepixel(f"{attack} half")
    assert warned.exit_code == 0
    assert re.search("(?s)Warning: Clean accuracy is .* --bgr .* 100.0%", warned.stderr)

    np.savez("many.npz", images=tinted(labels & 2), labels=2 - (labels & 2))
    assert "Warning" not in onepixel(f"{attack} right").stderr
    stopped = onepixel(f"{attack} run --bgr")
    assert (stopped.exit_code, Path("run").exists()) == (2, False)
    assert "near chance" in stopped.stderr
    assert onepixel(f"{attack} run --bgr --no-check-accuracy").exit_code == 0
