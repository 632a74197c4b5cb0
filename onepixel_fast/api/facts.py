"""What was understood of a model and its images, in words."""

import logging

from onepixel_fast.data.cases import Cases
from onepixel_fast.data.images.resize import Resize
from onepixel_fast.model import Model
from onepixel_fast.model.presets import as_options

Facts = list[tuple[str, str]]


def tell(name: str, text: str, level: int = logging.INFO) -> None:
    """Log a fact about a run. The command line prints it."""
    logging.getLogger(__name__).log(level, "%s: %s", name, text, extra={"fact": (name, text)})


def model_facts(model: Model) -> Facts:
    threads = f", {counted(model.threads, 'thread')}" if model.device == "cpu" else ""
    facts = [("Model", model.name), ("Device", model.device + threads)]
    return facts if model.preprocessing is None else [*facts, ("Preprocessing", as_options(model.preprocessing))]


def input_facts(cases: Cases) -> Facts:
    source = cases.source
    count = counted(cases.available, "image")
    count = count if len(cases) == cases.available else f"the first {len(cases):,} of {count}"
    place = f" from {source.location}" if source.location else ""
    which = "other sizes" if cases.space == "input" else "every image, after its edits"
    return [
        ("Input", f"{count}{place} ({source.kind})"),
        ("Size", "{}x{}x{}; {}: {}".format(*cases.shape, which, resize_words(cases.resize))),
        ("Labels", _label_words(cases)),
    ]


def resize_words(resize: Resize) -> str:
    part = f", central {resize.crop_fraction:.1%}" if resize.crop_fraction < 1 else ""
    return f"{resize.mode}{part}, {resize.filter} filter"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + "s" * (count != 1)


def _label_words(cases: Cases) -> str:
    if cases.labels is not None:
        labels = cases.labels.indices
        every, reached = len({*labels} - {None}), len({labels[index] for index in cases.indices} - {None})
        return f"from {cases.labels.origin}" + f"; the limit reaches {reached} of their {every} classes" * (
            reached < every and not any(isinstance(label, tuple) for label in labels)
        )
    folder = cases.source.location
    tables = sorted(folder.glob("*.[cC][sS][vV]")) if folder and folder.is_dir() else []
    return "the model's own answers" + (f" (to use the folder's table, add --labels {tables[0]})" if tables else "")
