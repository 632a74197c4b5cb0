"""Runs each page's examples in order, in a fresh folder that holds the files that the manual speaks of."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from inspect import signature
from pathlib import Path

import numpy as np
import pytest
from typer.main import get_command
from typer.testing import CliRunner

import onepixel_fast as opf
from models_onnx import FOLDER
from onepixel_fast.cli.app import COMMANDS, app
from onepixel_fast.model.zoo import CIFAR10_CLASSES
from tests.support.inputs import save_picture

ROOT = Path(__file__).parents[1]
PAGES = sorted(path.relative_to(ROOT).as_posix() for path in [*ROOT.glob("README.md"), *ROOT.glob("docs/*.md")])
BLOCK = re.compile(r"^(?P<skip><!-- not run -->\n)?```(?P<language>\w*)\n(?P<code>.*?)^```$", re.MULTILINE | re.DOTALL)
LINK = re.compile(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)")
OPTION = re.compile(r"(?<![\w-])--[a-z][\w-]*")
REFERENCE = "docs/reference.md"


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


def sections(page):
    """Each heading, with the text up to the next."""
    _, *parts = re.split(r"^#+ (.+)$", BLOCK.sub("", read(page)), flags=re.MULTILINE)
    return dict(zip(parts[::2], parts[1::2], strict=True))


def anchors(page):
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in sections(page)}


@pytest.mark.parametrize("page", [*PAGES, "CHANGELOG.md", "models_onnx/README.md"])
def test_links_lead_to_files_and_headings(page):
    for file, anchor in LINK.findall(BLOCK.sub("", read(page))):
        target = (ROOT / page).parent / (file or Path(page).name)
        assert target.exists()
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"


def spellings(command):
    """Each option's names, such as `--bgr` and `--no-bgr`."""
    names = ({*parameter.opts, *parameter.secondary_opts} for parameter in command.params)
    return [each for each in names if min(each).startswith("--")]


@pytest.mark.parametrize("name", COMMANDS)
def test_the_reference_names_every_option_under_its_command(name):
    parts = sections(REFERENCE)
    text = "".join(part for heading, part in parts.items() if f"`{name}`" in heading)
    text += parts["Model options"] if f"`{name}`" in parts["Model options"] else ""
    text += read("docs/paper.md") if name == "paper" else ""
    options, named = spellings(get_command(app).commands[name]), set(OPTION.findall(text))
    assert options
    assert [names for names in options if not names & named] == []


def test_the_reference_names_no_option_that_is_gone():
    program = get_command(app)
    real = {name for command in (program, *program.commands.values()) for each in spellings(command) for name in each}
    assert set(OPTION.findall(read(REFERENCE))) - real == {"--help"}


def test_the_manual_names_every_export_and_keyword():
    text = read(REFERENCE) + read("docs/strategies.md")
    assert [name for name in opf.__all__ if not re.search(rf"[`.]{name}\b", text)] == []
    keywords = {name for call in (opf.attack, opf.audit, opf.load_model) for name in signature(call).parameters}
    named = {option.removeprefix("--").removeprefix("no-").replace("-", "_") for option in OPTION.findall(text)}
    assert keywords - named - set(re.findall(r"`(\w+)`", read(REFERENCE))) == {"source"}
