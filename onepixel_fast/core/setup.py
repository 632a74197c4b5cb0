"""What a reader of results must know about the run behind them."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from onepixel_fast.core.case import FastPath
from onepixel_fast.core.result import Result
from onepixel_fast.core.rules import Rule, TopClasses, rule_from


@dataclass(frozen=True)
class Setup:
    labelled: bool = True  # false where the model's own answers stood in for labels, so that accuracy is unknown
    pixels: int = 1  # the most that could change
    fewest: bool = False
    reading: str | None = None  # how the model's output was read; None where a run did not record it
    fast_path: FastPath | None = None  # None there too, and where nothing was searched
    budget: int = 0  # that of the last pass; a search that was allowed less has not finished
    rule: Rule = field(default_factory=TopClasses)
    space: str = "input"
    settings: Mapping[str, Any] = field(default_factory=dict)  # this and the next are as run.json has them
    inputs: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(
        cls, settings: Mapping[str, Any], inputs: Mapping[str, Any], reading: str | None, fast_path: FastPath | None
    ) -> Self:
        settings, inputs = json.loads(json.dumps([settings, inputs]))  # the same, whether or not they were stored
        return cls(
            inputs["labelled"],
            settings["pixels"],
            settings["fewest"],
            reading,
            fast_path,
            settings["budget"],
            rule_from(settings["rule"]),
            settings["space"],
            settings,
            inputs,
        )

    def is_settled(self, result: Result) -> bool:
        """Whether it is a success that no further search could better."""
        return result.pixels is not None and (result.pixels == 1 or not self.fewest)

    @property
    def screened(self) -> bool:
        return self.fast_path is not None and self.fast_path.screen
