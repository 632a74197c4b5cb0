"""The index arrays that a cone graph asks for, and the kernel that builds them."""

from collections.abc import Hashable

from onepixel_fast.core.edits import ImageShape
from onepixel_fast.evaluate.cone.geometry import Region, Table, Window
from onepixel_kernels.cone import Indexer, Link


class IndexProgram:
    """Collects requests and names their arrays. Equal requests share an array."""

    def __init__(self, shape: ImageShape) -> None:
        self._shape = shape
        self._regions: dict[Hashable, tuple[int, Region]] = {}
        self._rows: dict[tuple[int, int, int, int], str] = {}
        self._taps: dict[Hashable, tuple[list[str], tuple[int, int, Link, bool, Table, Table]]] = {}
        self.image_region = Region.of_image(shape.height, shape.width)
        self._number(self.image_region)

    def rows(self, region: Region, slot_stride: int, candidate_stride: int, position_stride: int) -> str:
        """For each changed row: its slot, candidate and position, weighted by the strides."""
        request = (self._number(region), slot_stride, candidate_stride, position_stride)
        return self._rows.setdefault(request, f"rows{len(self._rows)}")

    def taps(self, walked: Region, sought: Region, window: Window, link: Link, compact: bool = False) -> list[str]:
        """For each changed row of `walked` and each tap: the changed row of `sought`. Then any side list."""
        head = (self._number(walked), self._number(sought), link, compact)
        names = [f"taps{len(self._taps)}"] + ([f"side{len(self._taps)}"] if compact or link == Link.HALO else [])
        key = (*head, window.y.tobytes(), window.x.tobytes())
        return self._taps.setdefault(key, (names, (*head, *window)))[0]

    def names(self) -> list[str]:
        """In the order of `Indexer.build`."""
        return ["colours", *self._rows.values(), *(name for names, _ in self._taps.values() for name in names)]

    def indexer(self) -> Indexer:
        regions = [(r.height, r.width, r.y_spans, r.x_spans) for _, r in self._regions.values()]
        return Indexer(self._shape, regions, list(self._rows), [request for _, request in self._taps.values()])

    def _number(self, region: Region) -> int:
        return self._regions.setdefault(region.key, (len(self._regions), region))[0]
