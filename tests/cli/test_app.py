import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import onepixel_fast
from onepixel_fast.cli import progress
from onepixel_fast.cli.app import COMMANDS

pytestmark = pytest.mark.usefixtures("importable")


@pytest.fixture
def importable(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(onepixel_fast.__file__).parents[1]), prepend=os.pathsep)


def test_help_lists_every_command_and_imports_nothing_heavy():
    ran = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "onepixel_fast", "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    assert all(f"\n  {name} " in ran.stdout for name in COMMANDS)
    imported = {line.rpartition("|")[2].strip() for line in ran.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "onnxruntime", "PIL", "rich", "torch"}


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_has_help(onepixel, name):
    ran = onepixel(f"{name} --help")
    assert (ran.exit_code, ran.stdout[:6]) == (0, "Usage:")


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_ctrl_c_ends_with_130_and_no_traceback(onepixel):
    line = "attack my.onnx images.npz --out run --strategy random --stop never --budget 10000000 --threads 1"
    with subprocess.Popen(
        [sys.executable, "-m", "onepixel_fast", *line.split()],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job inherits it ignored
    ) as process:
        assert process.stderr.readline().startswith("Attacking: 0/4")
        process.send_signal(signal.SIGINT)
        assert process.stderr.read().startswith("Interrupted")
    assert process.returncode == 130


def test_a_log_gets_few_lines_and_the_time_left_counts_only_this_session(monkeypatch, capsys):
    clock = iter([0.0, 100.0, 101.0, 120.0])
    monkeypatch.setattr(progress, "monotonic", lambda: next(clock))
    with progress.progress_bar("Mapping") as report:
        for done in (50, 51, 60):
            report(done, 90)
    assert capsys.readouterr().err.splitlines() == [
        "Mapping: 50/90 images",
        "Mapping: 60/90 images, up to 0:01:00 left",
    ]


def test_a_log_moves_while_the_model_is_busy(monkeypatch, capsys):
    monkeypatch.setattr(progress, "_SECONDS_BETWEEN_LOG_LINES", 0.001)
    with progress.work_bar("Auditing") as watch:
        watch(onepixel_fast.Work(3, 8, 1, 2, 1200, 0.1, 90))
        capsys.readouterr()  # any number of lines may have come before the report
        printed = ""
        while printed.count("\n") < 4:
            printed += capsys.readouterr().err
    assert "Auditing: 3/8 images in pass 1 of 2, 1,200 queries, up to 0:01:30 left (after" in printed


def test_a_terminal_gets_a_bar_whose_title_stays_text(monkeypatch, capsys):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    with progress.progress_bar("[/odd]") as report:
        report(3, 4)
    captured = capsys.readouterr()
    assert all(text in captured.err for text in ("[/odd]", "3/4"))
    assert not captured.out
