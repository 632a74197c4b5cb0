"""The index arrays that a cone graph takes: which rows of each feature map a batch of edits changes.

All candidates' changed rows of a map are packed into one matrix. Its row 0 is a spare: it keeps the
matrix from being empty, takes the writes that fall outside the map, and is never read into a real row.
"""

cimport cython
cimport numpy as cnp
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memcpy
from libcpp.algorithm cimport fill_n, reverse
from libcpp.vector cimport vector

from onepixel_kernels.edits cimport check_edits

cnp.import_array()


cpdef enum Link:
    GATHER  # an unchanged tap is -1: the zero row that the graph appends
    SCATTER  # an unchanged tap is the spare row; rows with no tap on the map may be left out
    HALO  # an unchanged tap counts back from the end of a list of clean rows that the graph appends


cdef struct Position:
    int32_t y
    int32_t x


# Unlike a bare vector, it can be written past its end without a check or a fill for each value.
cdef struct Buffer:
    vector[int64_t] room
    Py_ssize_t used


cdef struct RegionState:
    int32_t height
    int32_t width
    vector[int32_t] y_spans  # per image row: first and past-the-last changed row of the map
    vector[int32_t] x_spans
    # Rows are numbered on from call to call, so that stale entries never need clearing.
    # An extra row and column, which never change, stand for everything outside the map.
    vector[int64_t] number_at
    int64_t spare  # number of this call's row 0
    int64_t first  # number of this candidate's first row
    vector[Position] changed
    Py_ssize_t count


cdef struct RowsState:
    int region
    int64_t slot_stride
    int64_t candidate_stride
    int64_t position_stride
    Buffer out


cdef struct TapsState:
    int walked
    int sought
    Link link
    bint compact
    Py_ssize_t taps
    vector[int32_t] y_table  # per walked row and tap; with x_table's entry it adds up to a cell of number_at
    vector[int32_t] x_table
    Buffer out
    Buffer side  # SCATTER: the walked rows kept; HALO: the clean rows
    vector[int64_t] halo_at  # numbered on, as in number_at
    int64_t halo_spare


cdef inline int64_t* tail(Buffer& buffer, Py_ssize_t most) noexcept nogil:
    if buffer.used + most > <Py_ssize_t>buffer.room.size():
        buffer.room.resize(2 * (buffer.used + most))
    return buffer.room.data() + buffer.used


cdef void restart(Buffer& buffer, Py_ssize_t count, int64_t value) noexcept nogil:
    buffer.used = 0
    fill_n(tail(buffer, count), count, value)
    buffer.used = count


cdef object to_array(Buffer& buffer):
    cdef cnp.ndarray array = cnp.PyArray_EMPTY(1, [buffer.used], cnp.NPY_INT64, False)
    memcpy(cnp.PyArray_DATA(array), buffer.room.data(), buffer.used * sizeof(int64_t))
    return array


cdef object checked(table, Py_ssize_t length, int lowest, int highest):
    """The table, with -1 pointing just past the highest value."""
    if table.ndim != 2 or len(table) != length or table.min() < lowest or table.max() > highest:
        raise ValueError("a table does not fit its maps")
    return table % (highest + 2)


cdef void find_live(
    const uint8_t* image, int width, int channels, const int32_t* edits, Py_ssize_t count,
    int64_t* named_at, int64_t candidate, vector[const int32_t*]& live,
) noexcept nogil:
    """The edits that change the image: the last at each pixel, if its colour is new."""
    cdef Py_ssize_t j, c, pixel
    cdef const int32_t* edit
    cdef bint differs
    live.clear()
    for j in range(count - 1, -1, -1):
        edit = edits + j * (2 + channels)
        pixel = <Py_ssize_t>edit[0] * width + edit[1]
        if count > 1:
            if named_at[pixel] == candidate:
                continue
            named_at[pixel] = candidate
        differs = False
        for c in range(channels):
            differs |= image[pixel * channels + c] != edit[2 + c]
        if differs:
            live.push_back(edit)


def live_edits(const uint8_t[:, :, :, ::1] images, const int32_t[::1] slots, const int32_t[:, :, ::1] edits):
    cdef int height = images.shape[1], width = images.shape[2], channels = images.shape[3]
    cdef Py_ssize_t count = edits.shape[1], i, j
    if count == 0:
        raise ValueError("no edits")
    check_edits(slots, edits, images.shape[0], height, width, channels)
    packed = cnp.PyArray_ZEROS(3, [edits.shape[0], count, 2 + channels], cnp.NPY_INT32, False)
    counts = cnp.PyArray_EMPTY(1, [edits.shape[0]], cnp.NPY_INT32, False)
    cdef int32_t[:, :, ::1] out = packed
    cdef int32_t[::1] kept = counts
    cdef vector[const int32_t*] live
    cdef vector[int64_t] named_at
    named_at.assign(<Py_ssize_t>height * width if count > 1 else 0, -1)
    with nogil:
        for i in range(edits.shape[0]):
            find_live(&images[slots[i], 0, 0, 0], width, channels, &edits[i, 0, 0], count, named_at.data(), i, live)
            kept[i] = live.size()
            for j in range(kept[i]):
                memcpy(&out[i, j, 0], live[j], (2 + channels) * sizeof(int32_t))
            for j in range(kept[i], count):
                out[i, j, 0] = height
    return packed, counts


@cython.final
cdef class Indexer:
    """One thread's index builder. Region 0 is the image itself."""

    cdef int height, width, channels
    cdef vector[RegionState] regions
    cdef vector[RowsState] rows
    cdef vector[TapsState] taps
    cdef Buffer colours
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
            region.height, region.width, region.spare, region.first, region.count = height, width, 0, 1, 0
            region.y_spans = checked(y_spans, self.height, 0, height).ravel().tolist()
            region.x_spans = checked(x_spans, self.width, 0, width).ravel().tolist()
            region.number_at.assign((height + 1) * (width + 1), -1)
            region.changed.resize(height * width + 1)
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
            height, width = regions[sought][:2]
            ys = checked(y_table, regions[walked][0], lowest, height - 1) * (width + 1)
            xs = checked(x_table, regions[walked][1], lowest, width - 1)
            links.y_table = ys.repeat(xs.shape[1]).tolist()
            links.x_table = xs.repeat(ys.shape[1], axis=0).ravel().tolist()
            links.taps, links.halo_spare, links.side.used = ys.shape[1] * xs.shape[1], 0, 0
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
                self.list_colours(&images[slots[i], 0, 0, 0], &edits[i, 0, 0], edits.shape[1])
                for j in range(self.regions.size()):
                    self.spread(self.regions[j])
                for j in range(self.rows.size()):
                    self.list_rows(self.rows[j], slots[i], i)
                for j in range(self.taps.size()):
                    if self.taps[j].link == HALO:
                        self.link_halo(self.taps[j], slots[i])
                    else:
                        self.link_taps(self.taps[j])
            for j in range(self.taps.size()):
                if self.taps[j].link == HALO:
                    reverse(self.taps[j].side.room.data(), tail(self.taps[j].side, 0))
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
        restart(self.colours, self.channels, 0)
        for j in range(self.regions.size()):
            region = &self.regions[j]
            region.spare = region.first + region.count
            region.first, region.count = region.spare + 1, 0
        for j in range(self.rows.size()):
            restart(self.rows[j].out, 1, slot * self.rows[j].slot_stride)
        for j in range(self.taps.size()):
            links = &self.taps[j]
            links.halo_spare += links.side.used
            restart(links.out, links.taps, 0)
            region = &self.regions[links.sought]
            restart(links.side, 1, slot * region.height * region.width if links.link == HALO else 0)

    cdef void list_colours(self, const uint8_t* image, const int32_t* edits, Py_ssize_t count) noexcept nogil:
        cdef Py_ssize_t c
        cdef const int32_t* edit
        self.candidates += 1
        find_live(image, self.width, self.channels, edits, count, self.named_at.data(), self.candidates, self.live)
        for edit in self.live:
            for c in range(self.channels):
                tail(self.colours, self.channels)[c] = 256 * c + edit[2 + c]
            self.colours.used += self.channels

    # The loops below avoid branches, which the ragged edge of a cone would make hard to predict.

    cdef void spread(self, RegionState& region) noexcept nogil:
        cdef const int32_t* edit
        cdef int32_t y, x, x_start, x_stop
        cdef int64_t* numbers
        cdef Position* changed = region.changed.data()
        cdef int64_t first = region.first + region.count, count = 0, number
        for edit in self.live:
            x_start, x_stop = region.x_spans[2 * edit[1]], region.x_spans[2 * edit[1] + 1]
            for y in range(region.y_spans[2 * edit[0]], region.y_spans[2 * edit[0] + 1]):
                numbers = &region.number_at[<Py_ssize_t>y * (region.width + 1)]
                for x in range(x_start, x_stop):
                    number = numbers[x]
                    numbers[x] = first + count if number < first else number
                    changed[count].y, changed[count].x = y, x
                    count += number < first
        region.first, region.count = first, count

    cdef void list_rows(self, RowsState& listing, int64_t slot, int64_t candidate) noexcept nogil:
        cdef RegionState* region = &self.regions[listing.region]
        cdef const Position* changed = region.changed.data()
        cdef int64_t base = slot * listing.slot_stride + candidate * listing.candidate_stride
        cdef int64_t x_stride = listing.position_stride, y_stride = x_stride * region.width
        cdef Py_ssize_t row, count = region.count
        cdef int64_t* out = tail(listing.out, count)
        for row in range(count):
            out[row] = base + changed[row].y * y_stride + changed[row].x * x_stride
        listing.out.used += count

    cdef void link_taps(self, TapsState& links) noexcept nogil:
        cdef RegionState* walked = &self.regions[links.walked]
        cdef RegionState* sought = &self.regions[links.sought]
        cdef const Position* changed = walked.changed.data()
        cdef const int64_t* number_at = sought.number_at.data()
        cdef int64_t first = sought.first, spare = sought.spare, number, latest
        cdef int64_t missing = spare if links.link == SCATTER else spare - 1, walked_row = walked.first - walked.spare
        cdef Py_ssize_t taps = links.taps, count = walked.count, kept = 0, row, tap
        cdef bint keep_all = not links.compact
        cdef int64_t* out = tail(links.out, count * taps)
        cdef int64_t* side = tail(links.side, count)
        cdef const int32_t* ys
        cdef const int32_t* xs
        for row in range(count):
            ys, xs, latest = &links.y_table[changed[row].y * taps], &links.x_table[changed[row].x * taps], -1
            for tap in range(taps):
                number = number_at[ys[tap] + xs[tap]]
                out[kept * taps + tap] = (number if number >= first else missing) - spare
                latest = max(latest, number)
            side[kept] = walked_row + row
            kept += keep_all | (latest >= first)
        links.out.used += kept * taps
        links.side.used += kept * links.compact

    cdef void link_halo(self, TapsState& links, int64_t slot) noexcept nogil:
        cdef RegionState* walked = &self.regions[links.walked]
        cdef RegionState* sought = &self.regions[links.sought]
        cdef const Position* changed = walked.changed.data()
        cdef const int64_t* number_at = sought.number_at.data()
        cdef int64_t* halo_at = links.halo_at.data()
        cdef int64_t first = sought.first, spare = sought.spare, halo_spare = links.halo_spare
        cdef int64_t halo_first = halo_spare + links.side.used, found = 0, number, halo
        cdef Py_ssize_t taps = links.taps, count = walked.count, row, tap
        cdef int64_t* out = tail(links.out, count * taps)
        cdef int64_t* side = tail(links.side, count * taps)
        cdef const int32_t* ys
        cdef const int32_t* xs
        cdef int32_t cell, stride = sought.width + 1
        cdef bint fresh
        for row in range(count):
            ys, xs = &links.y_table[changed[row].y * taps], &links.x_table[changed[row].x * taps]
            for tap in range(taps):
                cell = ys[tap] + xs[tap]
                number, halo = number_at[cell], halo_at[cell]
                fresh = (number < first) & (halo < halo_first)
                halo += fresh * (halo_first + found - halo)
                halo_at[cell], side[found] = halo, cell
                found += fresh
                out[row * taps + tap] = number - spare + (number < first) * (halo_spare - halo - 1 - number + spare)
        for row in range(found):
            side[row] += slot * sought.height * sought.width - <int32_t>side[row] // stride
        links.out.used += count * taps
        links.side.used += found
