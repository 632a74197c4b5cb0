"""Each rule's criterion against its definition, written out plainly."""

import numpy as np
import pytest
from scipy.special import expit, logit, softmax

from onepixel_fast.core.rates import Rate
from onepixel_fast.core.rules import RULES, MultiLabel, Threshold, TopClasses, rule_from
from tests.support.kernel_references import reference_fitness
from tests.support.rule_references import EXAMPLES, fooled, right


def test_the_examples_cover_every_rule():
    assert {type(rule) for rule, _ in EXAMPLES.values()} == set(RULES.values())


@pytest.mark.parametrize("name", EXAMPLES)
def test_a_criterion_holds_exactly_where_the_definition_does(name):
    (rule, classes), rng, outcomes = EXAMPLES[name], np.random.default_rng(0), set()
    assert rule_from(rule.describe()) == rule
    for clean, scores, other in rng.integers(-2, 3, (400, 3, classes)).astype(float):  # with many ties
        label, target = rule.answer(other), rng.choice([None, *range(classes)])
        assert rule.is_right(clean, label, target) == right(rule, clean, label, target)
        if not rule.is_right(clean, label, target) or (target is not None and rule.needless(clean, label, target)):
            continue
        criterion = rule.criterion(label, target, clean)
        assert not criterion.holds(clean)
        assert criterion.holds(scores) == fooled(rule, scores, clean, label, target) == (criterion.margins(scores) > 0)
        outcomes.add((target is None, criterion.holds(scores)))
        scores[rng.integers(classes)] = np.nan
        assert not criterion.holds(scores)
    assert len(outcomes) == 4


def test_certainty_is_the_log_odds_of_the_winner():
    for scores in np.random.default_rng(0).normal(size=(50, 6)):
        winner = scores.argmax()
        expected = reference_fitness(scores[None], None, winner)[0]
        for target in (None, winner):
            criterion = TopClasses().criterion(scores.argmin(), target, scores)
            assert criterion.certainty_of(scores) == pytest.approx(expected)


def test_a_float32_probability_on_the_threshold_is_a_tie():
    on = np.log(np.array([0.8, 0.2], np.float32).astype(float))
    assert Threshold(0.2).answer(on) == 0
    assert not Threshold(0.2).criterion(1, None, on).holds(on)
    assert MultiLabel((0.2,)).answer(logit([float(np.float32(0.2)), 0.21])) == (1,)


def test_tags_keep_their_own_probabilities():
    scores = np.array([[4.6, 3.9, 4.6]])
    np.testing.assert_allclose(MultiLabel().probabilities(scores), expit(scores))
    np.testing.assert_allclose(TopClasses().probabilities(scores), softmax(scores, axis=1))


def test_tag_accuracy_is_balanced_between_present_and_absent():
    assert Rate.of_tags([((3,), ())] * 10, 100).value == 0.5
    assert Rate.of_tags([((0, 1), (0, 2))], 6).value == (1 / 2 + 3 / 4) / 2


@pytest.mark.parametrize("classes", [2, 8, 9, 17, 1000])
@pytest.mark.parametrize("spread", [0.1, 5, 300])
def test_fitness_is_the_log_odds_for_any_length_of_row(classes, spread):
    for scores in np.random.default_rng(0).normal(0, spread, (20, classes)):
        criterion = TopClasses().criterion(0, classes - 1, scores)
        assert criterion.margins(scores) == scores[-1] - scores[:-1].max()
        expected = reference_fitness(scores[None], 0, classes - 1)[0]
        assert criterion.certainty_of(scores) == pytest.approx(expected, rel=0, abs=1e-11)
        scores[classes // 2] = np.inf
        assert np.isnan(criterion.margins(scores))
