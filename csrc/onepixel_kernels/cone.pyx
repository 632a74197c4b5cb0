"""The index arrays that a cone graph takes: which rows of each feature map a batch of edits changes.

All candidates' changed rows of a map are packed into one matrix. Its row 0 is a spare: it keeps the
matrix from being empty, takes the writes that fall outside the map, and is never read into a real row.
"""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memcpy
from libcpp.algorithm cimport reverse
from libcpp.vector cimport vector

from onepixel_kernels.edits cimport check_edits

import numpy as np


cpdef enum Link:
    GATHER  # an unchanged tap is -1: the zero row that the graph appends
    SCATTER  # an unchanged tap is the spare row; rows with no tap on the map may be left out
    HALO  # an unchanged tap counts back from the end of a list of clean rows that the graph appends


cdef struct Position:
    int32_t y
    int32_t x


cdef struct RegionState:
    int32_t height
    int32_t width
    vector[int32_t] y_spans  # per image row: first and past-the-last changed row of the map
    vector[int32_t] x_spans
    # Rows are numbered on from call to call, so that stale entries never need clearing.
    vector[int64_t] number_at
    int64_t spare  # number of this call's row 0
    int64_t first  # number of this candidate's first row
    vector[Position] changed


cdef struct RowsState:
    int region
    int64_t slot_stride
    int64_t candidate_stride
    int64_t position_stride
    vector[int64_t] out


cdef struct TapsState:
    int walked
    int sought
    Link link
    bint compact
    int y_taps
    int x_taps
    vector[int32_t] y_table  # per walked row and tap: the sought map's row, or -1
    vector[int32_t] x_table
    vector[int64_t] out
    vector[int64_t] side  # SCATTER: the walked rows kept; HALO: the clean rows
    vector[int64_t] halo_at  # numbered on, as in number_at
    int64_t halo_spare


cdef object to_array(const vector[int64_t]& values):
    array = np.empty(values.size(), np.int64)
    cdef int64_t[::1] view = array
    memcpy(&view[0], values.data(), values.size() * sizeof(int64_t))
    return array


cdef vector[int32_t] checked_table(table, Py_ssize_t length, int lowest, int highest) except *:
    if table.ndim != 2 or len(table) != length or table.min() < lowest or table.max() > highest:
        raise ValueError("a table does not fit its maps")
    return table.ravel().tolist()


@cython.final
cdef class Indexer:
    """One thread's index builder. Region 0 is the image itself."""

    cdef int height, width, channels
    cdef vector[RegionState] regions
    cdef vector[RowsState] rows
    cdef vector[TapsState] taps
    cdef vector[int64_t] colours
    cdef vector[const int32_t*] live
    cdef vector[int64_t] named_at
    cdef int64_t candidates

    def __init__(self, shape, regions, rows, taps):
        cdef RegionState region
        cdef RowsState listing
        cdef TapsState links
        self.height, self.width, self.channels = shape
        self.named_at.assign(self.height * self.width, -1)
        for height, width, y_spans, x_spans in regions:
            if y_spans.shape[1:] != (2,) or x_spans.shape[1:] != (2,):
                raise ValueError("a span is a start and a stop")
            region.height, region.width, region.spare, region.first = height, width, 0, 1
            region.y_spans = checked_table(y_spans, self.height, 0, height)
            region.x_spans = checked_table(x_spans, self.width, 0, width)
            region.number_at.assign(height * width, -1)
            self.regions.push_back(region)
        for spec in rows:
            listing.region, listing.slot_stride, listing.candidate_stride, listing.position_stride = spec
            if not 0 <= listing.region < len(regions):
                raise ValueError("unknown region")
            self.rows.push_back(listing)
        for walked, sought, link, compact, y_table, x_table in taps:
            if not (0 <= walked < len(regions) and 0 <= sought < len(regions)):
                raise ValueError("unknown region")
            links.walked, links.sought, links.link, links.compact = walked, sought, link, compact
            lowest = 0 if link == HALO else -1
            links.y_table = checked_table(y_table, regions[walked][0], lowest, regions[sought][0] - 1)
            links.x_table = checked_table(x_table, regions[walked][1], lowest, regions[sought][1] - 1)
            links.y_taps, links.x_taps, links.halo_spare = y_table.shape[1], x_table.shape[1], 0
            links.halo_at.assign(self.regions[sought].number_at.size() if link == HALO else 0, -1)
            self.taps.push_back(links)

    def build(self, const uint8_t[:, :, :, ::1] images, const int32_t[::1] slots, const int32_t[:, :, ::1] edits):
        cdef Py_ssize_t i
        cdef size_t j
        if (images.shape[1], images.shape[2], images.shape[3]) != (self.height, self.width, self.channels):
            raise ValueError("images of another shape")
        if edits.shape[0] == 0 or edits.shape[1] == 0:
            raise ValueError("no edits")
        check_edits(slots, edits, images.shape[0], self.height, self.width, self.channels)
        with nogil:
            self.begin(slots[0])
            for i in range(edits.shape[0]):
                self.find_live(&images[slots[i], 0, 0, 0], &edits[i, 0, 0], edits.shape[1])
                for j in range(self.regions.size()):
                    self.spread(self.regions[j])
                for j in range(self.rows.size()):
                    self.list_rows(self.rows[j], slots[i], i)
                for j in range(self.taps.size()):
                    self.link_taps(self.taps[j], slots[i])
            for j in range(self.taps.size()):
                if self.taps[j].link == HALO:
                    reverse(self.taps[j].side.begin(), self.taps[j].side.end())
        arrays = [to_array(self.colours)]
        for j in range(self.rows.size()):
            arrays.append(to_array(self.rows[j].out))
        for j in range(self.taps.size()):
            arrays.append(to_array(self.taps[j].out))
            if self.taps[j].compact or self.taps[j].link == HALO:
                arrays.append(to_array(self.taps[j].side))
        return arrays

    cdef void begin(self, int64_t slot) noexcept nogil:
        """Start every array with its spare row, which points at rows that exist."""
        cdef size_t j
        cdef RegionState* region
        cdef TapsState* links
        self.colours.assign(self.channels, 0)
        for j in range(self.regions.size()):
            region = &self.regions[j]
            region.spare = region.first + region.changed.size()
            region.first = region.spare + 1
            region.changed.clear()
        for j in range(self.rows.size()):
            self.rows[j].out.assign(1, slot * self.rows[j].slot_stride)
        for j in range(self.taps.size()):
            links = &self.taps[j]
            links.halo_spare += links.side.size()
            links.out.assign(links.y_taps * links.x_taps, 0)
            links.side.assign(1, slot * links.halo_at.size())

    cdef void find_live(self, const uint8_t* image, const int32_t* edits, Py_ssize_t count) noexcept nogil:
        """Keep the edits that change the image: the last at each pixel, if its colour is new."""
        cdef Py_ssize_t j, c, pixel
        cdef const int32_t* edit
        cdef bint differs
        self.live.clear()
        self.candidates += 1
        for j in range(count - 1, -1, -1):
            edit = edits + j * (2 + self.channels)
            pixel = <Py_ssize_t>edit[0] * self.width + edit[1]
            if self.named_at[pixel] == self.candidates:
                continue
            self.named_at[pixel] = self.candidates
            differs = False
            for c in range(self.channels):
                differs |= image[pixel * self.channels + c] != edit[2 + c]
            if differs:
                self.live.push_back(edit)
                for c in range(self.channels):
                    self.colours.push_back(256 * c + edit[2 + c])

    cdef void spread(self, RegionState& region) noexcept nogil:
        cdef const int32_t* edit
        cdef int32_t y, x
        cdef int64_t* numbers
        region.first += region.changed.size()
        region.changed.clear()
        for edit in self.live:
            for y in range(region.y_spans[2 * edit[0]], region.y_spans[2 * edit[0] + 1]):
                numbers = &region.number_at[<Py_ssize_t>y * region.width]
                for x in range(region.x_spans[2 * edit[1]], region.x_spans[2 * edit[1] + 1]):
                    if numbers[x] < region.first:
                        numbers[x] = region.first + region.changed.size()
                        region.changed.push_back(Position(y, x))

    cdef void list_rows(self, RowsState& listing, int64_t slot, int64_t candidate) noexcept nogil:
        cdef RegionState* region = &self.regions[listing.region]
        cdef int64_t base = slot * listing.slot_stride + candidate * listing.candidate_stride
        cdef Position at
        for at in region.changed:
            listing.out.push_back(base + (<int64_t>at.y * region.width + at.x) * listing.position_stride)

    cdef void link_taps(self, TapsState& links, int64_t slot) noexcept nogil:
        cdef RegionState* walked = &self.regions[links.walked]
        cdef RegionState* sought = &self.regions[links.sought]
        cdef const int64_t* number_at = sought.number_at.data()
        cdef int64_t first = sought.first, spare = sought.spare, width = sought.width
        cdef int64_t missing = 0 if links.link == SCATTER else -1
        cdef int64_t halo_first = links.halo_spare + links.side.size(), position
        cdef int y_taps = links.y_taps, x_taps = links.x_taps, i, j
        cdef bint halo = links.link == HALO, lands
        cdef size_t row, used = links.out.size()
        cdef const int32_t* ys
        cdef const int32_t* xs
        cdef int64_t* out
        links.out.resize(used + walked.changed.size() * y_taps * x_taps)
        for row in range(walked.changed.size()):
            ys = &links.y_table[walked.changed[row].y * y_taps]
            xs = &links.x_table[walked.changed[row].x * x_taps]
            out = &links.out[used]
            lands = False
            for i in range(y_taps):
                for j in range(x_taps):
                    out[j] = missing
                    if (ys[i] | xs[j]) < 0:
                        continue
                    position = ys[i] * width + xs[j]
                    if number_at[position] >= first:
                        out[j] = number_at[position] - spare
                        lands = True
                    elif halo:
                        if links.halo_at[position] < halo_first:
                            links.halo_at[position] = links.halo_spare + links.side.size()
                            links.side.push_back(slot * links.halo_at.size() + position)
                        out[j] = links.halo_spare - links.halo_at[position] - 1
                out += x_taps
            if lands or not links.compact:
                used += y_taps * x_taps
                if links.compact:
                    links.side.push_back(walked.first - walked.spare + row)
        links.out.resize(used)
