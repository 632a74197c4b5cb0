from dataclasses import dataclass
from itertools import chain, repeat
from types import SimpleNamespace

import numpy as np
import pytest

from onepixel_fast.classifiers.encoding import Encoding, Preprocessing
from onepixel_fast.evaluate import checks
from onepixel_fast.evaluate.dense import DensePath
from onepixel_fast.evaluate.lanes import Pace
from tests.support.inputs import SHAPE


@dataclass(frozen=True)
class Runner(DensePath):
    device = "cpu"
    pixels = 1


@pytest.mark.parametrize(
    ("cone_seconds", "rival_seconds", "wins"),
    [([0.02, 0.1, 0.02], [0.025], True), ([0.025], [0.02, 0.1, 0.02], False), ([0.02], [0.02], False)],
)
def test_one_slow_moment_does_not_decide_a_race(cone_seconds, rival_seconds, wins, monkeypatch):
    spent = []
    monkeypatch.setattr(checks, "time", SimpleNamespace(thread_time=lambda: sum(spent)))

    def runner(seconds):
        calls = chain(seconds, repeat(seconds[-1]))

        def run(batch):
            spent.append(next(calls))
            return np.zeros((len(batch), 2))

        return Runner(run, SHAPE, Encoding.of(Preprocessing(), SHAPE, 3, False, np.float32), Pace(1, 4))

    assert checks.faster(runner(cone_seconds), runner(rival_seconds)) is wins
