"""Lists of edits: whether they fit an image, and how they differ."""

import numpy as np

from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memcpy
from libcpp.unordered_map cimport unordered_map
from libcpp.vector cimport vector


def first_outside(edits, shape):
    """The number of the first edit, counting through all axes, that does not fit such an image; or None."""
    cdef int height = shape[0], width = shape[1], channels = shape[2]
    # Clipping keeps a huge value from wrapping into range.
    cdef const int32_t[:, ::1] rows = np.clip(edits.astype(np.int64), -1, 2**30).astype(np.int32, "C").reshape(
        -1, 2 + channels
    )
    cdef Py_ssize_t index
    for index in range(rows.shape[0]):
        if not in_bounds(&rows[index, 0], height, width, channels):
            return index
    return None


def differences(const uint8_t[:, :, ::1] image, const int32_t[:, ::1] base, const int32_t[:, :, ::1] candidates):
    """Each candidate as the fewest edits of the image with `base` painted in, and how many those are.

    Short ones repeat their last edit, and one that is the base itself repeats an edit of the base.
    `base` names each pixel once.
    """
    cdef Py_ssize_t size = 2 + image.shape[2], count = candidates.shape[0], width = image.shape[1]
    if base.shape[0] == 0 or base.shape[1] != size or candidates.shape[2] != size:
        raise ValueError("the base is empty, or the edits do not fit the image")
    if first_outside(np.asarray(base), (image.shape[0], width, size - 2)) is not None:
        raise ValueError("the base edits outside the image")
    result = np.empty((count, base.shape[0] + candidates.shape[1], size), np.int32)
    lengths = np.empty(count, np.int32)
    cdef int32_t[:, :, ::1] out = result
    cdef int32_t[::1] out_lengths = lengths
    cdef unordered_map[Py_ssize_t, Py_ssize_t] place_in_base
    cdef vector[const int32_t*] replacement
    cdef Py_ssize_t row, index, length, channel, pixel
    cdef int32_t* edit
    cdef const int32_t* padding
    cdef bint differs
    for index in range(base.shape[0]):
        place_in_base[base[index, 0] * width + base[index, 1]] = index
    with nogil:
        for row in range(count):
            length = 0
            replacement.assign(base.shape[0], NULL)
            for index in range(candidates.shape[1]):
                pixel = candidates[row, index, 0] * width + candidates[row, index, 1]
                if place_in_base.count(pixel):
                    replacement[place_in_base[pixel]] = &candidates[row, index, 0]
                elif not (length and same(&out[row, length - 1, 0], &candidates[row, index, 0], size)):
                    memcpy(&out[row, length, 0], &candidates[row, index, 0], size * sizeof(int32_t))
                    length += 1
            for index in range(base.shape[0]):
                edit = &out[row, length, 0]
                edit[0], edit[1] = base[index, 0], base[index, 1]
                for channel in range(2, size):
                    if replacement[index] == NULL:
                        edit[channel] = image[edit[0], edit[1], channel - 2]
                    else:
                        edit[channel] = replacement[index][channel]
                differs = not same(edit, &base[index, 0], size)
                length += differs
            out_lengths[row] = length
            padding = &base[0, 0]
            if length:
                padding = &out[row, length - 1, 0]
            for index in range(length, out.shape[1]):
                memcpy(&out[row, index, 0], padding, size * sizeof(int32_t))
    return np.ascontiguousarray(result[:, :lengths.max(initial=1)]), lengths


cdef inline bint same(const int32_t* first, const int32_t* second, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t index
    for index in range(size):
        if first[index] != second[index]:
            return False
    return True
