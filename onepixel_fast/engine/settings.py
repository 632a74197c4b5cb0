"""How each image of a run is searched."""

from dataclasses import asdict, dataclass, is_dataclass
from typing import Any, Self

from onepixel_fast.core.errors import InputError
from onepixel_fast.core.limits import MAX_BUDGET, MAX_PIXELS, check_count
from onepixel_fast.strategies import STRATEGIES, Strategy
from onepixel_kernels.tally import RULES


@dataclass(frozen=True)
class Settings:
    pixels: int
    strategy: Strategy
    budget: int
    stop: str
    seed: int
    fewest: bool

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
    ) -> Self:
        """Check a user's arguments and fill in the defaults."""
        if isinstance(strategy, type) or not isinstance(strategy, Strategy):
            strategy = STRATEGIES[_choose("strategy", strategy, list(STRATEGIES))]()
        if fewest not in (True, False):
            raise InputError(f"fewest is {fewest!r}; give True or False.")
        return cls(
            pixels=check_count("pixels", pixels, 1, MAX_PIXELS),
            strategy=strategy,
            budget=check_count("budget", strategy.default_budget if budget is None else budget, 1, MAX_BUDGET),
            stop=_choose("stop", stop, list(RULES)),
            seed=check_count("seed", seed, 0),
            fewest=bool(fewest),
        )

    def describe(self) -> dict[str, Any]:
        """Plain JSON values, for a run folder."""
        return {
            "pixels": self.pixels,
            "strategy": self.strategy.name,
            "strategy_settings": asdict(self.strategy) if is_dataclass(self.strategy) else {},
            "budget": self.budget,
            "stop": self.stop,
            "seed": self.seed,
            "fewest": self.fewest,
        }


def _choose(name: str, value: object, choices: list[str]) -> str:
    choice = value.strip().lower().replace("_", "-") if isinstance(value, str) else None
    if choice is None or choice not in choices:
        raise InputError(f"{name} is {value!r}; choose from {', '.join(choices)}.")
    return choice
