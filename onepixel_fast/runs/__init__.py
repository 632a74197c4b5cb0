"""The run folder: writing it safely, resuming it and reading it back."""

from onepixel_fast.runs.manifest import is_run
from onepixel_fast.runs.store import StoredRun, load_results, load_run
from onepixel_fast.runs.writer import RunWriter, open_run

__all__ = ["RunWriter", "StoredRun", "is_run", "load_results", "load_run", "open_run"]
