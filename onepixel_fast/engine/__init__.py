"""Runs searches on many images at once. It owns budgets, the memo, stop rules and confirmations."""

from onepixel_fast.engine.batcher import Pulse, run_cases
from onepixel_fast.engine.settings import Settings

__all__ = ["Pulse", "Settings", "run_cases"]
