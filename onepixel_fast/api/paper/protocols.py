"""The paper's experiments, and how many images each gets."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from typing import Literal

from onepixel_fast.api.paper.published import MANY_PIXELS
from onepixel_fast.core.errors import InputError
from onepixel_fast.core.limits import check_count

PAPER_SIZES = {"untargeted": 500, "targeted": 500, "pixels": 500, "random": 500, "curves": 30, "imagenet": 105}
SEARCHES = ("de", "guided", "random")


@dataclass(frozen=True)
class Protocol:
    name: str
    size: str  # a key of PAPER_SIZES
    # "right": correctly classified images. "any": the model's own answer is the label, as for the paper's unlabelled
    # Kaggle images. "fooled": those that the same search fooled under UNTARGETED.
    images: Literal["right", "any", "fooled"]
    stop: Literal["flip", "paper", "never"]
    searches: tuple[str, ...] = ("de", "guided")
    target: Literal["all"] | None = None
    pixels: int = 1
    budget: int | None = None  # None is the DE's; the guided search keeps its own where that is smaller


UNTARGETED = Protocol("untargeted", "untargeted", "right", "flip")
TARGETED = Protocol("targeted", "targeted", "any", "paper", target="all")
MANY = {pixels: replace(TARGETED, name=f"targeted-{pixels}-pixels", size="pixels", pixels=pixels) for pixels in (3, 5)}
RANDOM_BRIEF = Protocol("100-tries", "untargeted", "any", "never", ("random",), budget=100)
RANDOM_FULL = Protocol("full-budget", "random", "any", "paper", ("random",))
CURVES = Protocol("curves", "curves", "fooled", "never", ("de",))
IMAGENET = Protocol("imagenet", "imagenet", "right", "paper")


def cifar_protocols(network: str) -> list[Protocol]:
    many = [MANY[pixels] for pixels in MANY_PIXELS.get(network, MANY)]
    return [UNTARGETED, RANDOM_BRIEF, CURVES, TARGETED, RANDOM_FULL, *many]


class Sizes:
    """The paper's sample sizes, under a common limit, unless `KIND[:MODEL][/SEARCH]=N` sets one."""

    def __init__(self, limit: int | None = None, given: Iterable[str] = ()) -> None:
        self._limit = None if limit is None else check_count("--limit", limit, 1)
        self._given: dict[tuple[str, str | None, str | None], int] = {}
        for text in filter(None, (part.strip() for option in given for part in option.split(","))):
            match = re.fullmatch(r"(\w+)(?::([^/]+))?(?:/(\w+))?=([0-9]{1,9})", text.lower())
            if not match or match[1] not in PAPER_SIZES or match[3] not in (None, *SEARCHES):
                raise InputError(
                    f"--size is {text!r}; give KIND=N, KIND:MODEL=N, KIND/SEARCH=N or KIND:MODEL/SEARCH=N. KIND is "
                    f"one of {', '.join(PAPER_SIZES)}, and SEARCH one of {', '.join(SEARCHES)}."
                )
            self._given[match[1], match[2], match[3]] = int(match[4])

    def check_networks(self, networks: Collection[str]) -> None:
        for _, network, _ in self._given:
            if network is not None and network not in networks:
                raise InputError(f"--size names the model {network!r}; give one of {', '.join(networks)}.")

    def of(self, kind: str, network: str, search: str) -> int:
        """The closest match wins, and a search is closer than a network."""
        usual = min(PAPER_SIZES[kind], self._limit or PAPER_SIZES[kind])
        keys = [(kind, whose, which) for which in (search, None) for whose in (network, None)]
        return next((self._given[key] for key in keys if key in self._given), usual)
