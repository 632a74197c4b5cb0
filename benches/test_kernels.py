"""The search kernels beside the NumPy and Python references that the tests hold them to."""

import numpy as np
import pytest

from onepixel_fast.core.rules import TopClasses
from onepixel_kernels.de import Evolution
from onepixel_kernels.memo import Memo
from onepixel_kernels.tally import Tally
from tests.support.kernel_references import ReferenceEvolution, ReferenceMemo, random_candidates, reference_fitness

SHAPE, POPULATION, ROUNDS = (32, 32, 3), 400, 100
CLEAN = np.eye(10)[0] * 50

pytestmark = [pytest.mark.parametrize("compiled", [False, True]), pytest.mark.parametrize("pixels", [1, 5])]


def time_rounds(timed, job, pixels, compiled, run):
    name = "Cython" if compiled else "NumPy reference"
    timed(f"{job}, {pixels} pixel(s)", name, run, work=POPULATION * ROUNDS, unit="candidates", baseline=not compiled)


def test_de_generations(timed, pixels, compiled):
    rng = np.random.default_rng(0)
    genes, fitness = random_candidates(rng, POPULATION, pixels, SHAPE).astype(float), rng.random((ROUNDS, POPULATION))

    def run():
        evolution = (Evolution if compiled else ReferenceEvolution)(genes, 0, [31, 31, 255, 255, 255], 0.5, rng)
        for answers in fitness:
            evolution.ask()
            evolution.tell(answers)

    time_rounds(timed, "DE generations", pixels, compiled, run)


def test_memo_and_fitness(timed, pixels, compiled):
    """About half of the candidates are repeats, as in a converging DE."""
    rng, image = np.random.default_rng(0), np.zeros(SHAPE, np.uint8)
    pool = random_candidates(rng, POPULATION * ROUNDS * 5 // 8, pixels, SHAPE)
    rounds = pool[rng.integers(len(pool), size=(ROUNDS, POPULATION))]
    scores = CLEAN + rng.normal(size=(POPULATION, 10))

    def kernels():
        memo = Memo(image, CLEAN, None, 2**24)
        tally = Tally(memo, TopClasses().criterion(0, None, CLEAN))
        for candidates in rounds:
            memo.store(scores[: len(memo.look_up(candidates))])
            tally.scan()
            tally.answers()

    def reference():
        memo = ReferenceMemo(image, CLEAN)
        for candidates in rounds:
            memo.store(scores[: len(memo.look_up(candidates))])
            reference_fitness(memo.scores(), 0, None)

    time_rounds(timed, "memo and fitness", pixels, compiled, kernels if compiled else reference)
