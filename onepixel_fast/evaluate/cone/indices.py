"""The index arrays that a cone graph asks for, and the kernel that builds them on the host."""

from collections.abc import Hashable
from typing import NamedTuple

from onepixel_fast.core.edits import ImageShape
from onepixel_fast.evaluate.cone.geometry import Region, Window
from onepixel_kernels.cone import Indexer, Link

COLOURS = "colours"


class RowsRequest(NamedTuple):
    name: str
    region: Region
    slot_stride: int
    candidate_stride: int
    position_stride: int


class TapsRequest(NamedTuple):
    names: list[str]
    walked: Region
    sought: Region
    link: Link
    compact: bool
    window: Window


class IndexProgram:
    """Collects requests and names their arrays. Equal requests share an array."""

    def __init__(self, shape: ImageShape) -> None:
        self.shape = shape
        self._regions: dict[Hashable, tuple[int, Region]] = {}
        self._rows: dict[tuple[int, int, int, int], RowsRequest] = {}
        self._taps: dict[Hashable, TapsRequest] = {}
        self.image_region = Region.of_image(shape.height, shape.width)
        self._number(self.image_region)

    def rows(self, region: Region, slot_stride: int, candidate_stride: int, position_stride: int) -> str:
        """For each changed row: its slot, candidate and position, weighted by the strides."""
        strides = slot_stride, candidate_stride, position_stride
        request = RowsRequest(f"rows{len(self._rows)}", region, *strides)
        return self._rows.setdefault((self._number(region), *strides), request).name

    def taps(self, walked: Region, sought: Region, window: Window, link: Link, compact: bool = False) -> list[str]:
        """For each changed row of `walked` and each tap: the changed row of `sought`. Then any side list."""
        names = [f"taps{len(self._taps)}"] + ([f"side{len(self._taps)}"] if compact or link == Link.HALO else [])
        key = (self._number(walked), self._number(sought), link, compact, window.y.tobytes(), window.x.tobytes())
        return self._taps.setdefault(key, TapsRequest(names, walked, sought, link, compact, window)).names

    def request(self, name: str) -> RowsRequest | TapsRequest:
        taps = (each for each in self._taps.values() if name in each.names)
        return next((each for each in self._rows.values() if each.name == name), None) or next(taps)

    def names(self) -> list[str]:
        """In the order of `Indexer.build`."""
        rows = [each.name for each in self._rows.values()]
        return [COLOURS, *rows, *(name for each in self._taps.values() for name in each.names)]

    def indexer(self) -> Indexer:
        regions = [(r.height, r.width, r.y_spans, r.x_spans) for _, r in self._regions.values()]
        taps = [
            (self._number(each.walked), self._number(each.sought), each.link, each.compact, *each.window)
            for each in self._taps.values()
        ]
        return Indexer(self.shape, regions, list(self._rows), taps)

    def _number(self, region: Region) -> int:
        return self._regions.setdefault(region.key, (len(self._regions), region))[0]
