"""What a run's results mean for someone who must act on them, in words that are true under each rule."""

import heapq
import math
from collections import Counter, defaultdict
from typing import NamedTuple

from onepixel_fast.core.rates import Rate
from onepixel_fast.core.result import Result
from onepixel_fast.core.results import Results
from onepixel_fast.core.rules import MultiLabel, Rule, Threshold, TopClasses
from onepixel_fast.core.setup import Setup
from onepixel_fast.core.summary import Summary
from onepixel_fast.core.words import counted

CONFIDENT, BORDERLINE, UNKNOWN = "confident", "borderline", "not recorded"
SPACES = {
    "input": "The edited pixels are those of the model's input, after any resize or crop. The same edits to a larger "
    "photo, before it is resized, need not work.",
    "original": "The edited pixels are those of each photo as it was given. The findings hold after the model's own "
    "resize and crop.",
}
_ROWS = 8
_ODDS = 10  # by which a confident answer leads


class Change(NamedTuple):
    """One class's or tag's probability."""

    name: str
    before: str
    after: str
    wrong: bool = False


class Miss(NamedTuple):
    id: str
    target: str
    change: Change


def title(setup: Setup) -> str:
    if setup.pixels == 1:
        return "One-pixel attack report"
    return f"Audit of up to {setup.pixels} pixels" if setup.fewest else f"{setup.pixels}-pixel attack report"


def conclusion(summary: Summary) -> str:
    setup, rate = summary.setup, summary.images_fooled
    if not rate.total:
        return "Nothing was attacked, so this run says nothing about the model."
    pixels = "one pixel" if setup.pixels == 1 else f"at most {setup.pixels} pixels"
    opening = "So far, changing" if summary.extent else "Changing"
    attacked = counted(rate.total, "attacked image")
    if not rate.count:
        return f"{opening} {pixels} was not found to fool the model on any of {attacked}, which is not proof of safety."
    text = f"{opening} {pixels} {_effect(setup)} on {rate.count:,} of {attacked} ({rate.percent})"
    if summary.has_curve and (median := summary.curve.median) is not None:
        whole = "the attacked images" if rate.total == summary.success.total else "the targets"
        text += f"; for half of {whole}, {counted(median, 'pixel')} sufficed"
    return f"{text}."


def _effect(setup: Setup) -> str:
    rule, targeted = setup.rule, setup.settings.get("target") is not None
    if isinstance(rule, MultiLabel):
        return f"turned {'a chosen tag' if targeted else 'a tag'} that was right into a wrong one"
    if isinstance(rule, Threshold):
        return f"moved the score across the threshold of {rule.threshold:g}"
    answer = "the right answer" if setup.labelled else "its first answer"
    if isinstance(rule, TopClasses) and rule.top > 1:
        moved = "brought a chosen class into" if targeted else f"pushed {answer} out of"
        return f"{moved} the model's first {rule.top}"
    return "made the model give a chosen answer" if targeted else f"made the model give up {answer}"


def telling_pixels(summary: Summary) -> int:
    """The count at which to tell classes and images apart. At an audit's most, nearly all may be fooled."""
    return (summary.has_curve and summary.curve.median) or summary.setup.pixels


def sureness(result: Result, rule: Rule) -> str:
    """How far the unedited image was from the decision that the attack went for."""
    known, least = dict(zip(result.clean_classes, result.clean_probabilities, strict=True)), _least(result)
    if isinstance(rule, TopClasses):
        rival = result.clean_probabilities[min(rule.top, len(known) - 1)]
        return CONFIDENT if (result.clean_label_probability or 0) >= _ODDS * rival else BORDERLINE
    index = 1 if result.tags is None else result.predicted
    if index is None:
        return UNKNOWN
    lead = _lead(known.get(index, least), rule, index)
    if index not in known:  # it is at most the least that was recorded
        return CONFIDENT if lead <= -math.log(_ODDS) else UNKNOWN
    return CONFIDENT if abs(lead) >= math.log(_ODDS) else BORDERLINE


def sureness_words(rule: Rule) -> str:
    if isinstance(rule, TopClasses):
        rival = "any other class" if rule.top == 1 else f"the class in place {min(rule.top + 1, 5)}"
        return f"Confident: before any edit, the label was at least {_ODDS} times as likely as {rival}."
    whose = "of the tag that changed, or came closest," if isinstance(rule, MultiLabel) else "of class 1"
    return f"Confident: before any edit, the odds {whose} were at least a factor of {_ODDS} from the threshold's."


def by_sureness(results: Results, pixels: int) -> dict[str, Rate]:
    groups: dict[str, list[Result]] = {CONFIDENT: [], BORDERLINE: [], UNKNOWN: []}
    for result in results:
        if result.attacked:
            groups[sureness(result, results.setup.rule)].append(result)
    return {name: _rate(group, pixels) for name, group in groups.items() if group or name != UNKNOWN}


def weakest(results: Results, pixels: int) -> list[tuple[str, Rate]]:
    """Classes, or tags, by the low end of their interval, so that one image in one does not lead."""
    attacked = [result for result in results if result.attacked]
    if attacked and attacked[0].tags is not None and attacked[0].target is None:
        changed = Counter(result.predicted for result in attacked if _within(result, pixels))
        rates = {tag: Rate(count, len(attacked)) for tag, count in changed.items()}
    else:
        groups: defaultdict[int | None, list[Result]] = defaultdict(list)
        for result in attacked:
            groups[result.target if result.label is None else result.label].append(result)
        rates = {index: _rate(group, pixels) for index, group in groups.items()}
    fooled = (index for index, rate in rates.items() if rate.count)
    chosen = heapq.nlargest(_ROWS, fooled, key=lambda index: rates[index].interval[0])
    return [(results.class_name(index), rates[index]) for index in chosen]


def nearest_misses(results: Results) -> list[Miss]:
    rule = results.setup.rule

    def nearness(result: Result) -> float:
        if isinstance(rule, TopClasses):
            targeted = result.target is not None and result.history
            return result.history[-1][1] if targeted else -_log_odds(result.label_probability or 0)
        probability, index = result.confidence or 0, result.predicted or 0
        return -abs(_lead(probability if index or result.tags is not None else 1 - probability, rule, index))

    missed = (result for result in results if result.status == "not_found" and len(result.edits))
    return [
        Miss(result.id, "" if result.label is None else results.class_name(result.target), changes(result)[0])
        for result in heapq.nlargest(_ROWS, missed, key=nearness)
    ]


def changes(result: Result) -> list[Change]:
    """The label's probability, and that of the class or tag that the edits led to."""
    shown: dict[int | None, float | None] = {} if result.label is None else {result.label: result.label_probability}
    shown.setdefault(result.predicted, result.confidence)
    return [
        Change(
            result.context.class_name(index),
            _clean_probability(result, index),
            "-" if after is None else f"{after:.1%}",
            index != result.label,
        )
        for index, after in shown.items()
    ]


def outcome(result: Result, rule: Rule) -> str:
    name = result.context.class_name
    if result.tags is not None:
        return f"{'lost' if result.predicted in result.tags else 'gained'} the tag {name(result.predicted)}"
    if isinstance(rule, TopClasses) and rule.top > 1:
        moved = f"{name(result.label)} left" if result.target is None else f"{name(result.target)} entered"
        return f"{moved} the first {rule.top}"
    return f"{name(result.label)} taken for {name(result.predicted)}"


def reached(result: Result) -> int | None:
    """Where the first few classes count, a target may have been reached without being the answer."""
    return result.predicted if result.target is None else result.target


def _clean_probability(result: Result, index: int | None) -> str:
    """Only the top five are stored, and the least of them bounds the rest."""
    if index in result.clean_classes:
        return f"{result.clean_probabilities[result.clean_classes.index(index)]:.1%}"
    return f"<{max(math.ceil(1000 * _least(result)), 1) / 1000:.1%}"


def _least(result: Result) -> float:
    return min(result.clean_probabilities, default=1.0)


def _within(result: Result, pixels: int) -> bool:
    return result.pixels is not None and result.pixels <= pixels


def _rate(results: list[Result], pixels: int) -> Rate:
    trials = Counter(result.index for result in results)
    hits = Counter(result.index for result in results if _within(result, pixels))
    return Rate.of_groups((hits[index], count) for index, count in trials.items())


def _lead(probability: float, rule: Rule, index: int) -> float:
    """Over its threshold, in log-odds."""
    thresholds = rule.thresholds if isinstance(rule, MultiLabel) else (getattr(rule, "threshold", 0.5),)
    return _log_odds(probability) - _log_odds(thresholds[index if index < len(thresholds) else 0])


def _log_odds(probability: float) -> float:
    return math.log(max(probability, 1e-300)) - math.log(max(1 - probability, 1e-300))
