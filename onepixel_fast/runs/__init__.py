"""The run folder: writing it safely, resuming it and reading it back."""

from onepixel_fast.runs.manifest import is_run, keeps_input_order
from onepixel_fast.runs.store import StoredRun, load_results, load_run
from onepixel_fast.runs.writer import open_run

__all__ = ["StoredRun", "is_run", "keeps_input_order", "load_results", "load_run", "open_run"]
