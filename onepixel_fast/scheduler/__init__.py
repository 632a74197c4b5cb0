"""Runs searches: the only layer that evaluates, and the owner of budgets, the memo and stop rules."""

from onepixel_fast.scheduler.settings import Settings
from onepixel_fast.scheduler.window import run_cases

__all__ = ["Settings", "run_cases"]
