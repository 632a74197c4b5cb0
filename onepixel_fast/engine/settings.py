"""How each image of a run is searched."""

import json
from dataclasses import dataclass, fields, is_dataclass
from typing import Any, Self

from onepixel_fast.core.case import SPACES
from onepixel_fast.core.edits import ImageShape
from onepixel_fast.core.errors import InputError
from onepixel_fast.core.limits import MAX_BUDGET, MAX_PIXELS, check_choice, check_count
from onepixel_fast.core.result import Result
from onepixel_fast.core.rules import Rule, TopClasses
from onepixel_fast.evaluate.plan import Plan
from onepixel_fast.model import Model
from onepixel_fast.strategies import STRATEGIES, Guided, Screened, Strategy
from onepixel_kernels.tally import STOPS


@dataclass(frozen=True)
class Settings:
    pixels: int
    strategy: Strategy
    budget: int
    stop: str
    seed: int
    fewest: bool
    precision: str
    space: str
    rule: Rule

    @classmethod
    def of(
        cls,
        *,
        pixels: int = 1,
        strategy: str | Strategy = "guided",
        budget: int | None = None,
        stop: str = "flip",
        seed: int = 0,
        fewest: bool = False,
        precision: str = "auto",
        space: str = "input",
        rule: Rule | None = None,
    ) -> Self:
        """Check a user's arguments and fill in the defaults."""
        if isinstance(strategy, type) or not isinstance(strategy, Strategy):
            strategy = STRATEGIES[check_choice("strategy", strategy, list(STRATEGIES))]()
        if fewest not in (True, False):
            raise InputError(f"fewest is {fewest!r}; give True or False.")
        return cls(
            pixels=check_count("pixels", pixels, 1, MAX_PIXELS),
            strategy=strategy,
            budget=check_count("budget", strategy.default_budget if budget is None else budget, 1, MAX_BUDGET),
            stop=check_choice("stop", stop, list(STOPS)),
            seed=check_count("seed", seed, 0),
            fewest=bool(fewest),
            precision=check_choice("precision", precision, ["auto", "exact"]),
            space=check_choice("space", space, SPACES),
            rule=rule or TopClasses(),
        )

    @property
    def moved_pixels(self) -> int:
        """How many of a candidate's edits the evaluator has to follow."""
        return 1 if self.strategy.moves_one_pixel else self.pixels

    def plan(self, model: Model, shape: ImageShape) -> Plan:
        exact = self.precision == "exact" or (model.device == "cpu" and not self._gains_from_8_bits)
        return model.plan(shape, self.moved_pixels, exact=exact, screened=isinstance(self.strategy, Screened))

    @property
    def _gains_from_8_bits(self) -> bool:
        """As measured. A search that climbs from base to base finds less with them."""
        climbs = type(self.strategy) is Guided and self.pixels > 1
        return type(self.strategy) in STRATEGIES.values() and not climbs

    def may_improve(self, result: Result) -> bool:
        """Whether this budget could better a result of an earlier search."""
        unsettled = result.status == "not_found" or (
            self.fewest and result.status == "fooled" and len(result.edits) > 1
        )
        return unsettled and result.budget < self.budget

    def describe(self) -> dict[str, Any]:
        """Plain JSON values, for a run folder."""
        return {
            "pixels": self.pixels,
            "strategy": self.strategy.name,
            "strategy_settings": json.loads(json.dumps(self.strategy, default=_plain, skipkeys=True))
            if is_dataclass(self.strategy)
            else {},
            "budget": self.budget,
            "stop": self.stop,
            "seed": self.seed,
            "fewest": self.fewest,
            "precision": self.precision,
            "space": self.space,
            "rule": self.rule.describe(),
        }


def _plain(value: Any) -> Any:
    """A custom strategy's settings may hold anything."""
    if is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    return value.tolist() if hasattr(value, "tolist") else type(value).__name__
