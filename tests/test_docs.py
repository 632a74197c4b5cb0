"""Runs each page's examples in order, in a fresh folder that holds the files that the manual speaks of."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from models_onnx import FOLDER
from onepixel_fast.cli.app import COMMANDS, app
from onepixel_fast.model.zoo import CIFAR10_CLASSES
from tests.support.inputs import save_picture

ROOT = Path(__file__).parents[1]
PAGES = sorted(path.relative_to(ROOT).as_posix() for path in [*ROOT.glob("README.md"), *ROOT.glob("docs/*.md")])
BLOCK = re.compile(r"^(?P<skip><!-- not run -->\n)?```(?P<language>\w*)\n(?P<code>.*?)^```$", re.MULTILINE | re.DOTALL)
LINK = re.compile(r"\]\((?!\w+:)([^)#]+)[^)]*\)")


def read(page):
    return (ROOT / page).read_text(encoding="utf-8")


def examples(page):
    return [
        block for block in BLOCK.finditer(read(page)) if block["language"] in ("python", "sh") and not block["skip"]
    ]


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(FOLDER / "demo_images.npz", "images.npz")
    shutil.copy(FOLDER / "nin.onnx", "my.onnx")
    Path("classes.txt").write_text("\n".join(CIFAR10_CLASSES))
    rows = ["file,label"]
    with np.load("images.npz") as data:
        for index, (image, label) in enumerate(zip(data["images"], data["labels"], strict=True)):
            name = f"{CIFAR10_CLASSES[label]}/{index}.png"
            save_picture(Path("photos", name), image)
            rows.append(f"{name},{label}")
    Path("labels.csv").write_text("\n".join(rows))


def run_line(line):
    """A plain `onepixel` line runs in this process, which saves a start-up for each."""
    words = shlex.split(line, comments=True)
    if words[:1] == ["onepixel"] and not re.search(r"[|&;<>$*]", line):
        ran = CliRunner().invoke(app, words[1:], catch_exceptions=False)
        assert ran.exit_code == 0, f"{line}\n{ran.output}"
    elif words:
        assert not {"pip", "pytest", "git"} & set(words), f"{line}: put <!-- not run --> before this block"
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        subprocess.run(line, shell=True, check=True, timeout=120, env=os.environ | {"PATH": path})


@pytest.mark.usefixtures("workspace")
@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)])
def test_the_examples_run(page):
    names = {"__name__": "__main__"}
    for block in examples(page):
        if block["language"] == "python":
            lines_above = block.string.count("\n", 0, block.start("code"))
            exec(compile("\n" * lines_above + block["code"], ROOT / page, "exec"), names)
        else:
            for line in block["code"].replace("\\\n", " ").splitlines():
                run_line(line)


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_to_files(page):
    targets = LINK.findall(BLOCK.sub("", read(page)))
    assert [target for target in targets if not (ROOT / page).parent.joinpath(target).exists()] == []


@pytest.mark.parametrize("command", COMMANDS)
def test_the_reference_names_every_option(command):
    listing = CliRunner().invoke(app, [command, "--help"]).stdout
    spellings = re.findall(r"^  (--[\w-]+)(?: / (--[\w-]+))?", listing, re.MULTILINE)
    reference = read("docs/commands.md") + (read("docs/paper.md") if command == "paper" else "")
    assert spellings
    assert [names for names in spellings if not any(name and name in reference for name in names)] == []
