import numpy as np
import pytest
from typer.testing import CliRunner

from onepixel_fast.cli.app import app
from tests.support.inputs import COLOURS, save_brightest_channel, tinted


@pytest.fixture
def onepixel(tmp_path, monkeypatch):
    """Runs the command in a folder that holds a model, its classes, and four images of which two can be fooled."""
    monkeypatch.chdir(tmp_path)
    save_brightest_channel(tmp_path / "my.onnx")
    (tmp_path / "classes.txt").write_text("\n".join(COLOURS))
    np.savez("images.npz", images=tinted([0, 1, 2, 0], lead=[2, 40, 2, 40]), labels=[0, 1, 2, 0])
    return lambda line: CliRunner().invoke(app, line, catch_exceptions=False)
