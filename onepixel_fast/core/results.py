"""The results of a run, in input order."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, overload

from onepixel_fast.core.curve import Curve
from onepixel_fast.core.edits import Image
from onepixel_fast.core.gate import Gate
from onepixel_fast.core.result import Context, Record, Result
from onepixel_fast.core.setup import Setup
from onepixel_fast.core.summary import Summary
from onepixel_fast.core.words import html_table

NOTEBOOK_ROWS = 10


class Results(Sequence[Result]):
    """`planned` is how many images the run is to cover, where it has not reached them all.

    `hashes` and `masks` tell images and their masks apart, by index, for pairing with another run.
    """

    def __init__(
        self,
        results: Iterable[Result],
        classes: Sequence[str] | None = None,
        *,
        setup: Setup | None = None,
        planned: int | None = None,
        hashes: Mapping[int, str | None] | None = None,
        masks: Mapping[int, str] | None = None,
    ):
        self.hashes, self.masks = hashes or {}, masks or {}
        self._results = sorted(results, key=lambda result: (result.index, result.target or 0))
        self.classes = None if classes is None else tuple(classes)
        self.setup, self.planned = setup or Setup(), planned
        space = self.setup.space
        self._context = Context(self.classes, self.setup.inputs.get("resize") if space == "input" else None, space)
        for result in self._results if self._context != Context() else ():
            object.__setattr__(result, "context", self._context)  # a copy of each would slow a large run's loading

    @overload
    def __getitem__(self, position: int) -> Result: ...
    @overload
    def __getitem__(self, position: slice) -> Results: ...
    def __getitem__(self, position: int | slice) -> Result | Results:
        if not isinstance(position, slice):
            return self._results[position]
        part = Results((), self.classes, setup=self.setup, hashes=self.hashes, masks=self.masks)
        part._results = self._results[position]
        return part

    def __len__(self) -> int:
        return len(self._results)

    def __iter__(self) -> Iterator[Result]:
        return iter(self._results)

    def __eq__(self, other: object) -> bool:
        return self._results == list(other) if isinstance(other, Results | list) else NotImplemented

    def summary(self) -> Summary:
        return Summary.of(self._results, self.setup, self.unreached)

    def curve(self) -> Curve:
        """`curve()[k]` is the rate fooled with at most k pixels."""
        return Curve(self._results, self.setup)

    def gate(self, rate: float, at: int | None = None) -> Gate:
        """Passes if the rate fooled, within `at` pixels, is at most `rate` whatever the unjudged images would give."""
        return Gate.of(self._results, self.setup, self.unreached, rate, at)

    @property
    def unreached(self) -> int:
        """How many images the run is still to cover."""
        return max((self.planned or 0) - len({result.index for result in self._results}), 0)

    def records(self) -> list[Record]:
        """Plain dicts, ready for `pandas.DataFrame` or `json.dumps`."""
        return [result.record() for result in self._results]

    def successes(self) -> list[Result]:
        return [result for result in self._results if result.status == "fooled"]

    def class_name(self, index: int | None) -> str:
        """The class's name, or its index as text where names are not known."""
        return self._context.class_name(index)

    def adversarial(self, images: Any) -> Image | list[Image]:
        """All the images that the attack was given, as uint8 and in their order, with the successes painted in.

        Of an image's several successes, the smallest is taken. Originals of mixed sizes come back as a list.
        """
        from onepixel_fast.data.images.painting import paint_all

        return paint_all(self._results, images, self._context.resize, self.setup.space != "input")

    def __repr__(self) -> str:
        return f"<Results: {len(self):,} results, success rate {self.summary().success}>"

    def _repr_html_(self) -> str:
        successes = self.successes()
        rows = [
            (
                result.id,
                self.class_name(result.label),
                self.class_name(result.predicted),
                f"{result.confidence or 0:.1%}",
                len(result.edits),
                f"{result.queries:,}",
            )
            for result in islice(successes, NOTEBOOK_ROWS)
        ]
        page = self.summary()._repr_html_()
        if rows:
            page += f"<p>Successes ({len(rows)} of {len(successes):,}):</p>"
            page += html_table(rows, ("Image", "Label", "Fooled into", "Confidence", "Pixels", "Queries"))
        return page
