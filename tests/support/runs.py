"""Small real runs, and ways to look at and doctor their folders."""

import json

from typer.testing import CliRunner

import onepixel_fast as opf
from onepixel_fast.cli.app import app
from tests.support.inputs import COLOURS, brightest_channel, tinted

LABELS = [0, 1, 2, 0, 1, 2]
IMAGES = tinted(LABELS, lead=[2, 40, 2, 2, 2, 40])  # images 1 and 5 cannot be fooled


def colour_model(function=brightest_channel):
    return opf.load_model(function, classes=COLOURS)


def run(out=None, model=None, images=IMAGES, labels=LABELS, **options):
    options = {"strategy": "random", "budget": 200} | options
    return opf.attack(model or colour_model(), images, labels, out=out, **options)


def onepixel(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def snapshot(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder): (path.read_bytes(), path.stat().st_mtime_ns) for path in files}


def read_lines(folder):
    return [json.loads(line) for line in (folder / "results.jsonl").read_text().splitlines()]


def write_lines(folder, records):
    (folder / "results.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))


def repeat_run(folder, images):
    """Grow a finished run to this many images, by repeating its lines under new indices. They share its PNGs."""
    records = read_lines(folder)
    write_lines(folder, ({**records[i % len(records)], "index": i, "id": str(i)} for i in range(images)))
