"""The manual's table of rules, in plain Python."""

from scipy.special import expit

from onepixel_fast.core.rules import MultiLabel, Threshold, TopClasses

EXAMPLES = {  # a rule, and how many outputs its model has
    "one class": (TopClasses(), 4),
    "top 2": (TopClasses(2), 5),
    "threshold": (Threshold(0.2), 2),
    "tags": (MultiLabel((0.5, 0.3, 0.8)), 3),
}


def _probability(rule, scores, tag):
    """Of class 1 or of the tag, with its threshold."""
    if isinstance(rule, Threshold):
        return expit(scores[1] - scores[0]), rule.threshold
    return expit(scores[tag]), rule.thresholds[tag]


def _tag_right(rule, scores, present, tag):
    probability, threshold = _probability(rule, scores, tag)
    return (probability > threshold) == present


def _tag_wrong(rule, scores, present, tag):
    probability, threshold = _probability(rule, scores, tag)
    return probability < threshold if present else probability > threshold


def _tags(scores, target):
    return range(len(scores)) if target is None else [target]


def right(rule, scores, label, target):
    if isinstance(rule, MultiLabel):
        return any(_tag_right(rule, scores, tag in label, tag) for tag in _tags(scores, target))
    if isinstance(rule, Threshold):
        return _tag_right(rule, scores, label == 1, None)
    return label in sorted(range(len(scores)), key=lambda index: -scores[index])[: rule.top]


def fooled(rule, scores, clean, label, target):
    if isinstance(rule, MultiLabel):
        return any(
            _tag_right(rule, clean, tag in label, tag) and _tag_wrong(rule, scores, tag in label, tag)
            for tag in _tags(scores, target)
        )
    if isinstance(rule, Threshold):
        return _tag_wrong(rule, scores, label == 1, None)
    if target is None:
        return sum(score > scores[label] for score in scores) >= rule.top
    return sum(score >= scores[target] for score in scores) <= rule.top
