"""The search for the fewest pixels, on linear models, where the best pixels in order give the true minimum."""

from collections import Counter

import numpy as np
import pytest

import onepixel_fast as opf
from onepixel_fast.core.case import Goal
from onepixel_fast.core.edits import apply_edits
from onepixel_fast.core.rules import TopClasses
from onepixel_fast.strategies.base import Costs, Head, Screening, Task
from tests.support.exact_models import Linear, noise

pytestmark = pytest.mark.filterwarnings("error")
SHAPE = (12, 12, 3)


class Subject:
    def __init__(self, needed, seed=0):
        rng = np.random.default_rng(seed)
        self.image = noise(1, SHAPE, seed)[0]
        self.weights = rng.normal(size=SHAPE) * rng.lognormal(size=(*SHAPE[:2], 1))
        gains = np.maximum(self.weights * (255 - self.image), -self.weights * self.image).sum(axis=2)
        best = np.cumsum([0, *np.sort(gains.ravel())[::-1]])
        self.gap = 0.7 * best[needed - 1] + 0.3 * best[needed]

    def __call__(self, images):
        lead = np.tensordot(images - self.image.astype(float), self.weights, 3) / self.gap - 1
        return np.column_stack([np.zeros(len(images)), 5 * lead])

    def search(self, screen, budget=600):
        """Drives the search by hand. `screen` turns true scores into a level's."""
        clean, nothing = self(self.image[None])[0], np.empty((0, 5), np.int32)
        criterion, rng = TopClasses().criterion(0, None, clean), np.random.default_rng(0)
        known = lambda: (nothing[:, None], np.empty((0, 2)))  # noqa: E731
        task = Task(self.image, Goal(0, None), criterion, 40, None, budget, clean, rng, known, Costs(1, (0.1, 0.2)))
        search, levels, queries, fewest = opf.Screened().start_fewest(task, Head(nothing, nothing, 0)), [], 0, None
        while queries < budget and len(request := search.ask()):
            if isinstance(request, Screening):
                base = apply_edits(self.image, request.base)
                scores = screen(request.level, self(np.stack([apply_edits(base, move) for move in request.moves])))
                scores = np.concatenate([scores, self(base[None])[: request.with_base]])
                levels.append(request.level)
            else:
                painted = np.stack([apply_edits(self.image, edits) for edits in request])
                scores, queries = self(painted), queries + len(request)
                sizes = (painted != self.image).any(axis=3).sum(axis=(1, 2))[scores[:, 1] > 0]
                fewest = min([*sizes, fewest or 99]) if len(sizes) else fewest
            search.tell(scores, scores[:, 1])
        return fewest, levels, queries


@pytest.mark.parametrize("needed", [1, 2, 5, 17])
def test_a_function_gets_the_true_minimum_and_the_search_then_stops(needed):
    subject = Subject(needed)
    (result,) = opf.attack(opf.load_model(subject, scores="logits"), subject.image[None], pixels=40, fewest=True)
    assert (result.status, len(result.edits)) == ("fooled", needed)
    assert result.queries < 10_000
    sizes = [pixels for _, pixels in result.descent]
    assert (sizes, sizes[-1]) == (sorted(set(sizes), reverse=True), needed)


@pytest.mark.parametrize("needed", [1, 2, 5, 17])
def test_a_screen_of_the_wrong_scale_gets_the_true_minimum_in_few_queries(needed):
    fewest, levels, queries = Subject(needed).search(lambda level, scores: scores / (3 - level) + [0, 1], budget=600)
    assert (fewest, set(levels)) == (needed, {0, 1})
    assert queries < 600


def test_a_screen_that_misleads_is_widened_and_then_dropped():
    rng = np.random.default_rng(0)
    fewest, levels, _ = Subject(5).search(lambda _, scores: rng.normal(size=scores.shape) - [0, 5], budget=3000)
    assert fewest == 5
    assert levels[-4:] == [1] * 4
    assert Counter(levels)[0] > 0
    assert len(levels) < 100


def test_a_screened_success_is_never_believed():
    assert Subject(60).search(lambda _, scores: scores * 9 + [0, 40])[0] is None


def test_an_image_that_is_far_out_of_reach_is_given_up():
    assert Subject(120).search(lambda _, scores: scores, budget=2000)[2] < 500


@pytest.mark.parametrize("seed", range(12))
def test_any_small_job_ends_with_true_results_that_a_higher_budget_never_worsens(seed, tmp_path):
    rng = np.random.default_rng(seed)
    shape, pixels = (rng.integers(4, 9), rng.integers(4, 9), rng.choice([1, 3])), int(rng.choice([1, 2, 3, 9, 60]))
    linear, images = Linear(shape, seed=seed), noise(3, shape, seed)
    steps, bias = rng.choice([1, 64]), rng.choice([0, 6, 20]) * np.eye(4)[0]  # plateaus, and hard images
    model = opf.load_model(lambda x: np.round(linear(x) * steps) / steps + bias, scores="logits")
    mask = rng.random(shape[:2]) < rng.choice([0.1, 1])
    mask[0, 0] = True
    options = {"pixels": pixels, "mask": mask, "target": [None, 2, "all"][seed % 3], "out": tmp_path}
    before, after = (opf.audit(model, images, budget=budget, **options) for budget in (int(rng.integers(1, 90)), 900))
    assert all((new.pixels or 99) <= (old.pixels or 99) for old, new in zip(before, after, strict=True))
    assert opf.verify_run(tmp_path, model).passed
