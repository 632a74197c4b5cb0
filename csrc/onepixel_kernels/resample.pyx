"""What edits of a photo do to its resized copy, to the byte as Pillow computes it.

Pillow makes two passes. Each sums 8-bit levels under fixed-point weights, and rounds to 8 bits. The sums are whole
numbers, so they can be kept, moved by an edit, and moved back exactly.
"""

cimport cython
from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memcpy
from libcpp.vector cimport vector

from onepixel_kernels.edits cimport in_bounds

import numpy as np

cdef enum:
    BITS = 22  # of a weight's fraction

ONE = 1 << BITS


cdef struct Tap:
    int32_t target
    int32_t weight


cdef struct Pass:
    vector[int32_t] starts  # per source position, and one more: where its taps begin
    vector[Tap] taps
    Py_ssize_t sources, targets
    Py_ssize_t stride  # between targets, in pixels of the resized image


cdef struct Paint:
    int32_t row, column
    uint8_t colour[3]


cdef inline int level(int32_t total) noexcept nogil:
    return min(max(total >> BITS, 0), 255)


cdef Pass pass_of(taps, Py_ssize_t sources, Py_ssize_t targets, Py_ssize_t stride) except *:
    cdef Pass made
    cdef const int32_t[:, ::1] rows = taps
    cdef Py_ssize_t index
    if rows.shape[1] != 3 or (taps[:, :2] < 0).any() or (taps[:, :2] >= (sources, targets)).any():
        raise ValueError("a tap is a source, a target and a weight, within the two images")
    if (np.diff(taps[:, 0]) < 0).any():
        raise ValueError("taps must be in order of source")
    made.starts = np.searchsorted(taps[:, 0], np.arange(sources + 1)).tolist()
    for index in range(rows.shape[0]):
        made.taps.push_back(Tap(rows[index, 1], rows[index, 2]))
    made.sources, made.targets, made.stride = sources, targets, stride
    return made


@cython.final
cdef class Resampler:
    cdef readonly object resized
    cdef uint8_t[:, :, ::1] photo
    cdef uint8_t[::1] shown  # `resized`, flat
    cdef int32_t[::1] first_sums  # by line of the photo, target of the first pass, and channel
    cdef int32_t[::1] sums  # laid out as `shown`
    cdef Pass first, second
    cdef bint down_first
    cdef int channels, width
    cdef vector[Paint] replaced  # what to paint, last first, to get the photo as given
    cdef vector[int32_t] touched
    cdef vector[uint8_t] is_touched

    def __init__(self, photo, size, row_taps, column_taps, bint down_first):
        if photo.ndim != 3 or photo.shape[2] not in (1, 3):
            raise ValueError("the photo must have 1 or 3 channels")
        self.photo, self.channels, self.down_first = np.array(photo, order="C"), photo.shape[2], down_first
        height, self.width = size
        cdef Pass down = pass_of(row_taps, photo.shape[0], height, self.width)
        cdef Pass across = pass_of(column_taps, photo.shape[1], self.width, 1)
        self.first = down if down_first else across
        self.second = across if down_first else down
        self.resized = np.empty((height, self.width, self.channels), np.uint8)
        self.shown = self.resized.reshape(-1)
        self.first_sums = np.full(self.second.sources * self.first.targets * self.channels, ONE // 2, np.int32)
        self.sums = np.full(self.resized.size, ONE // 2, np.int32)
        self.is_touched.assign(height * self.width, False)
        cdef Py_ssize_t index
        with nogil:
            for index in range(self.second.sources):
                if self.second.starts[index] < self.second.starts[index + 1]:
                    self.add_line(index)
            for index in range(self.shown.shape[0]):
                self.shown[index] = level(self.sums[index])

    def hold(self, const int32_t[:, ::1] base):
        cdef Py_ssize_t index, pixel, value
        self.check(np.asarray(base))
        with nogil:
            self.undo(0)
            for index in range(base.shape[0]):
                self.edit(&base[index, 0])
            for pixel in self.touched:
                for value in range(pixel * self.channels, (pixel + 1) * self.channels):
                    self.shown[value] = level(self.sums[value])
            self.forget_touched()

    def translate(self, const int32_t[:, :, ::1] candidates):
        cdef Py_ssize_t count = candidates.shape[0], size = 2 + self.channels, held = self.replaced.size()
        cdef Py_ssize_t index, edit, start = 0
        cdef vector[int32_t] changes
        self.check(np.asarray(candidates).reshape(-1, candidates.shape[2]))
        lengths = np.empty(count, np.int32)
        cdef int32_t[::1] out_lengths = lengths
        with nogil:
            for index in range(count):
                for edit in range(candidates.shape[1]):
                    self.edit(&candidates[index, edit, 0])
                out_lengths[index] = self.list_changes(changes)
                self.undo(held)
                self.forget_touched()
        result = np.empty((count, lengths.max(initial=1), size), np.int32)
        cdef int32_t[:, :, ::1] out = result
        with nogil:
            for index in range(count):
                for edit in range(out.shape[1]):
                    memcpy(&out[index, edit, 0], &changes[(start + min(edit, out_lengths[index] - 1)) * size],
                           size * sizeof(int32_t))
                start += out_lengths[index]
        return result

    cdef check(self, const int32_t[:, ::1] edits):
        cdef Py_ssize_t index
        if edits.shape[1] != 2 + self.channels:
            raise ValueError("an edit is a row, a column and one value per channel")
        for index in range(edits.shape[0]):
            if not in_bounds(&edits[index, 0], self.photo.shape[0], self.photo.shape[1], self.channels):
                raise ValueError("position outside the photo, or colour outside 0 to 255")

    cdef void add_line(self, Py_ssize_t line) noexcept nogil:
        """Both passes, for one row or column of the photo."""
        cdef Py_ssize_t channels = self.channels, position, tap, target, c
        cdef Py_ssize_t step = self.photo.shape[1] * channels if self.down_first else channels
        cdef const uint8_t* pixel = &self.photo[0, line, 0] if self.down_first else &self.photo[line, 0, 0]
        cdef int32_t* line_sums = &self.first_sums[line * self.first.targets * channels]
        cdef const int32_t* starts = self.first.starts.data()
        cdef const Tap* taps = self.first.taps.data()
        cdef int32_t* sums
        cdef int32_t weight, red, green, blue
        for position in range(self.first.sources):
            red, green, blue = pixel[0], pixel[channels // 2], pixel[channels - 1]
            for tap in range(starts[position], starts[position + 1]):
                sums, weight = line_sums + taps[tap].target * channels, taps[tap].weight
                sums[0] += weight * red
                if channels == 3:
                    sums[1] += weight * green
                    sums[2] += weight * blue
            pixel += step
        for tap in range(self.second.starts[line], self.second.starts[line + 1]):
            weight = self.second.taps[tap].weight
            sums = &self.sums[self.second.taps[tap].target * self.second.stride * channels]
            for target in range(self.first.targets):
                for c in range(channels):
                    sums[c] += weight * level(line_sums[target * channels + c])
                sums += self.first.stride * channels

    cdef void edit(self, const int32_t* edit) noexcept nogil:
        cdef Paint paint
        cdef int c
        paint.row, paint.column = edit[0], edit[1]
        for c in range(self.channels):
            paint.colour[c] = edit[2 + c]
        self.swap(paint)
        self.replaced.push_back(paint)

    cdef void undo(self, size_t kept) noexcept nogil:
        while self.replaced.size() > kept:
            self.swap(self.replaced.back())
            self.replaced.pop_back()

    cdef void swap(self, Paint& paint) noexcept nogil:
        """Exchange the colour with the photo's, and move every sum that reads the pixel."""
        cdef Py_ssize_t line = paint.column if self.down_first else paint.row
        cdef Py_ssize_t position = paint.row if self.down_first else paint.column
        cdef Py_ssize_t channels = self.channels, near, far, pixel, c
        cdef uint8_t* colour = &self.photo[paint.row, paint.column, 0]
        cdef int32_t* sums
        cdef int change[3]
        cdef int carried[3]
        cdef Tap tap
        for c in range(channels):
            change[c] = <int>paint.colour[c] - colour[c]
            paint.colour[c], colour[c] = colour[c], paint.colour[c]
        for near in range(self.first.starts[position], self.first.starts[position + 1]):
            tap = self.first.taps[near]
            sums = &self.first_sums[(line * self.first.targets + tap.target) * channels]
            for c in range(channels):
                carried[c] = level(sums[c] + tap.weight * change[c]) - level(sums[c])
                sums[c] += tap.weight * change[c]
            for far in range(self.second.starts[line], self.second.starts[line + 1]):
                pixel = tap.target * self.first.stride + self.second.taps[far].target * self.second.stride
                for c in range(channels):
                    self.sums[pixel * channels + c] += self.second.taps[far].weight * carried[c]
                if not self.is_touched[pixel]:
                    self.is_touched[pixel] = True
                    self.touched.push_back(pixel)

    cdef Py_ssize_t list_changes(self, vector[int32_t]& changes) noexcept nogil:
        """Append the pixels that differ from those shown, and count them. With none, any one pixel stands in."""
        cdef Py_ssize_t count = 0, pixel, value
        for pixel in self.touched:
            for value in range(pixel * self.channels, (pixel + 1) * self.channels):
                if level(self.sums[value]) != self.shown[value]:
                    self.list_pixel(changes, pixel)
                    count += 1
                    break
        if not count:
            self.list_pixel(changes, 0)
        return max(count, 1)

    cdef void list_pixel(self, vector[int32_t]& changes, Py_ssize_t pixel) noexcept nogil:
        cdef Py_ssize_t value
        changes.push_back(pixel // self.width)
        changes.push_back(pixel % self.width)
        for value in range(pixel * self.channels, (pixel + 1) * self.channels):
            changes.push_back(level(self.sums[value]))

    cdef void forget_touched(self) noexcept nogil:
        cdef Py_ssize_t pixel
        for pixel in self.touched:
            self.is_touched[pixel] = False
        self.touched.clear()
