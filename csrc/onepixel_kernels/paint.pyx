"""Batches of edited images, in the model's own layout and type."""

from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memcpy
from libcpp.vector cimport vector

from onepixel_kernels.edits cimport check_edits

import numpy as np


cdef class Canvas:
    """A reused batch. A row that still holds the right image has only its last edits undone."""

    cdef object batch
    cdef uint8_t[:, ::1] rows
    cdef const uint8_t[:, ::1] table
    cdef vector[int] order
    cdef vector[int64_t] held
    cdef vector[vector[Py_ssize_t]] touched
    cdef int height, width, channels
    cdef Py_ssize_t itemsize, pixel_stride, channel_stride

    def __init__(self, Py_ssize_t capacity, shape, table, order, bint channels_first):
        self.height, self.width, self.channels = shape
        if table.shape != (self.channels, 256) or sorted(order) != list(range(self.channels)):
            raise ValueError("table and order must have one entry per channel")
        self.batch = np.zeros((capacity, self.height * self.width * self.channels), table.dtype)
        self.rows = self.batch.view(np.uint8)
        self.table = np.ascontiguousarray(table).view(np.uint8)
        self.order = order
        self.itemsize = table.dtype.itemsize
        self.pixel_stride = self.itemsize * (1 if channels_first else self.channels)
        self.channel_stride = self.itemsize * (self.height * self.width if channels_first else 1)
        self.held.assign(capacity, -1)
        self.touched.resize(capacity)

    def paint(self, bases, const int64_t[::1] versions, const int32_t[::1] slots, const int32_t[:, :, ::1] edits):
        cdef const uint8_t[:, ::1] base_bytes = bases.view(np.uint8)
        cdef Py_ssize_t i
        if base_bytes.shape[1] != self.rows.shape[1] or versions.shape[0] != base_bytes.shape[0]:
            raise ValueError("bases and versions must have one encoded image per slot")
        if slots.shape[0] > self.rows.shape[0]:
            raise ValueError("more candidates than the canvas holds")
        check_edits(slots, edits, base_bytes.shape[0], self.height, self.width, self.channels)
        with nogil:
            for i in range(slots.shape[0]):
                self.restore(i, &base_bytes[slots[i], 0], versions[slots[i]])
                if edits.shape[1]:
                    self.draw(i, &edits[i, 0, 0], edits.shape[1])
        return self.batch[:slots.shape[0]]

    cdef void restore(self, Py_ssize_t row, const uint8_t* base, int64_t version) noexcept nogil:
        cdef Py_ssize_t offset
        if self.held[row] == version:
            for offset in self.touched[row]:
                memcpy(&self.rows[row, offset], base + offset, self.itemsize)
        else:
            memcpy(&self.rows[row, 0], base, self.rows.shape[1])
            self.held[row] = version
        self.touched[row].clear()

    cdef void draw(self, Py_ssize_t row, const int32_t* edit, Py_ssize_t count) noexcept nogil:
        cdef Py_ssize_t _, c, offset
        for _ in range(count):
            for c in range(self.channels):
                offset = (<Py_ssize_t>edit[0] * self.width + edit[1]) * self.pixel_stride + c * self.channel_stride
                memcpy(&self.rows[row, offset], &self.table[c, edit[2 + self.order[c]] * self.itemsize], self.itemsize)
                self.touched[row].push_back(offset)
            edit += 2 + self.channels
