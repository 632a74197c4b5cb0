"""Finding the class that a person means."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence

from onepixel_fast.core.errors import InputError

_SYNSET = re.compile(r"(n\d{8})[ \t]+(.+)")


def plain(name: str) -> str:
    """The name without what people vary: letter case, accents' encoding, and what stands between words."""
    return " ".join(re.split(r"[\s_-]+", unicodedata.normalize("NFKC", name).casefold())).strip()


class ClassFinder:
    """Looks a class up by its exact name, else its plain name, else one of its comma-separated synonyms."""

    def __init__(self, names: Sequence[str]) -> None:
        self._tiers: list[defaultdict[str, set[int]]] = [defaultdict(set) for _ in range(3)]
        exact, whole, parts = self._tiers
        for index, name in enumerate(names):
            exact[name].add(index)
            whole[plain(name)].add(index)
            for part in _SYNSET.sub(r"\1,\2", name).split(","):
                parts[plain(part)].add(index)

    def find(self, name: str) -> int | None:
        for tier, key in zip(self._tiers, (name, plain(name), plain(name)), strict=True):
            if key and (found := sorted(tier.get(key, ()))):
                if len(found) > 1:
                    raise InputError(f"The name {name!r} fits classes {found}; give the index instead.")
                return found[0]
        return None
