"""`compare`: whether a change to a model helped."""

from os import PathLike

from onepixel_fast.core.comparison import Comparison
from onepixel_fast.core.errors import InputError
from onepixel_fast.core.results import Results
from onepixel_fast.runs import load_results

Run = Results | str | PathLike[str]


def compare(before: Run, after: Run, *, at: int | None = None) -> Comparison:
    """Pair two runs by image. Each is `Results` or a run folder.

    With `at`, an image counts as fooled only within so many pixels; both runs must have looked for the fewest.
    """
    return Comparison.of(_results("before", before), _results("after", after), at)


def _results(name: str, run: Run) -> Results:
    if not isinstance(run, Results | str | PathLike):
        raise InputError(f"{name} is a {type(run).__name__}; give the Results of an attack or audit, or a run folder.")
    return run if isinstance(run, Results) else load_results(run)
