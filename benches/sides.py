"""Running one side of a comparison in a process of its own, perhaps under another install's Python."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent


def needs(*variables):
    return pytest.mark.skipif(not all(map(os.environ.get, variables)), reason=f"it needs {', '.join(variables)}")


def side(python, script, *arguments, kept_as=None):
    """A rival takes hours, so its figures are kept in ONEPIXEL_KEPT, if that is set, and read from there again."""
    kept = Path(os.environ["ONEPIXEL_KEPT"], f"{kept_as}.json") if kept_as and "ONEPIXEL_KEPT" in os.environ else None
    if kept and kept.exists():
        return json.loads(kept.read_text())
    environment = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    if python != sys.executable:
        environment.pop("PYTHONPATH", None)
    command = [python, HERE / script, *map(str, arguments)]
    printed = subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE, text=True).stdout
    if kept:
        kept.write_text(printed)
    return json.loads(printed)
