from libc.stdint cimport int32_t
from libcpp.vector cimport vector

cdef enum:
    CORNERS = 8  # a bit per channel; a grey image uses the first two
    MOST_LEVELS = 32

cdef struct Sums:  # of weighted answers
    float weight
    float effect
    float gain[CORNERS]

cdef struct Estimate:
    float effect
    float novelty
    float gain[CORNERS]

cdef struct Level:
    Py_ssize_t start  # in the table of cells
    int rows, columns
    float effect_prior, gain_prior, novelty
    Py_ssize_t held  # the cell that `estimate` is of
    Estimate estimate


cdef class Evidence:
    cdef int depth
    cdef Level levels[MOST_LEVELS]
    cdef Estimate overall
    cdef int32_t[::1] cell_of
    cdef vector[Sums] cells
    cdef float own_likeness[CORNERS]
    cdef float around_likeness[CORNERS]
    cdef float effect_own, gain_own
    cdef double answers, total_effect

    cdef void add(self, Sums* own, int row, int column, int corner, float gain, float effect) noexcept nogil
    cdef void estimate(self, Estimate* result, const Sums* own, int row, int column) noexcept nogil
