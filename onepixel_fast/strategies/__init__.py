"""The searches. Each asks for candidates and is told their scores."""

from onepixel_fast.strategies.base import Strategy
from onepixel_fast.strategies.de import DE
from onepixel_fast.strategies.guided import Guided, Screened
from onepixel_fast.strategies.random import Random
from onepixel_fast.strategies.sparse_rs import SparseRS

STRATEGIES: dict[str, type[Strategy]] = {
    strategy.name: strategy for strategy in (Guided, DE, Random, SparseRS, Screened)
}

__all__ = ["DE", "STRATEGIES", "Guided", "Random", "Screened", "SparseRS", "Strategy"]
