"""A user's images, labels, targets and mask, made to fit one model."""

from typing import Any

from onepixel_fast.data.cases import Cases, open_cases
from onepixel_fast.model import Model


def cases_for(model: Model, images: Any, labels: Any = None, *, target: Any = None, mask: Any = None) -> Cases:
    cases = open_cases(
        images,
        labels,
        shape=model.image_shape,
        channels=model.channels,
        resize=model.resize,
        classes=model.classes,
        class_count=model.class_count,
        target=target,
        mask=mask,
    )
    # Each call of a plain function may be paid for, so its classes are learnt from the first real answer.
    if cases and (model.preprocessing is not None or model.classifier.class_count is not None):
        cases.check_classes(model.class_count(cases.blank()))
    return cases
