"""The steps of Sparse-RS (Croce et al., AAAI 2022): swap some pixels for random others, and keep an improvement."""

cimport numpy as cnp
from libc.math cimport INFINITY
from libc.stdint cimport int32_t
from libcpp.vector cimport vector
from numpy.random cimport bitgen_t

from onepixel_kernels.arrays cimport data_of, new_edits
from onepixel_kernels.criterion cimport Criterion
from onepixel_kernels.draws cimport below, bits_of

cnp.import_array()

# Up to each step of 10,000, the share of pixels to swap is divided by the number beneath it.
cdef int[8] UP_TO_STEP = [50, 200, 500, 1000, 2000, 4000, 6000, 8000]
cdef int[9] DIVISOR = [2, 4, 5, 6, 8, 10, 12, 15, 20]


cdef struct Spot:
    Py_ssize_t position  # row * width + column
    Py_ssize_t corner  # one bit per channel


cdef class RandomWalk:
    """A search that asks for one candidate a round. `allowed` lists flat positions; None allows them all."""

    cdef vector[Spot] _kept, _trial
    cdef const cnp.intp_t[::1] _allowed
    cdef bint _masked
    cdef Criterion _criterion
    cdef Py_ssize_t _choices, _width, _channels, _budget, _step
    cdef double _share, _gain
    cdef bitgen_t* _bits
    cdef object _rng

    def __init__(self, shape, Py_ssize_t pixels, allowed, Criterion criterion not None, double share, budget, rng):
        height, self._width, self._channels = shape
        self._masked = allowed is not None
        self._choices = len(allowed) if self._masked else height * self._width
        if not (1 <= pixels <= self._choices and 0 < share <= 1 and budget >= 1):
            raise ValueError("pixels, share or budget is out of range")
        if self._masked:
            if (allowed[1:] <= allowed[:len(allowed) - 1]).any():
                raise ValueError("allowed positions must be distinct and in order")
            self._allowed = allowed
        self._criterion, self._share, self._budget = criterion, share, budget
        self._rng, self._bits = rng, bits_of(rng)
        self._gain = -INFINITY
        self._kept.resize(pixels, Spot(-1, 0))
        self._trial = self._kept

    def ask(self):
        cdef Py_ssize_t pixels = self._kept.size()
        cdef cnp.ndarray edits = new_edits(1, pixels, self._channels)
        self._swap(self._swap_count() if self._step else pixels)
        self._write(<int32_t*> cnp.PyArray_DATA(edits))
        return edits

    def tell(self, cnp.ndarray scores not None, cnp.ndarray fitness not None):
        cdef const double* row = <double*> data_of(scores, cnp.NPY_FLOAT64, 2)
        cdef const double* log_odds = <double*> data_of(fitness, cnp.NPY_FLOAT64, 1)
        if scores.shape[0] != 1 or fitness.shape[0] != 1 or scores.shape[1] != self._criterion.classes:
            raise ValueError("expected the scores of one candidate")
        # The target's log-odds rank candidates exactly as its cross-entropy does.
        cdef double gain = log_odds[0] if self._criterion.every else self._criterion.margin(row)
        if gain > self._gain:
            self._gain = gain
            self._kept = self._trial
        elif self._step == 0:
            self._kept = self._trial
        self._step += 1

    cdef Py_ssize_t _swap_count(self) noexcept nogil:
        cdef Py_ssize_t stage = 0
        while stage < 8 and self._step * 10_000 > UP_TO_STEP[stage] * self._budget:
            stage += 1
        return max(1, <Py_ssize_t> (self._share * self._kept.size() / DIVISOR[stage]))

    cdef void _swap(self, Py_ssize_t count) noexcept nogil:
        cdef Py_ssize_t pixels = self._kept.size(), index, other
        # A mask may allow no pixel beyond those in use; then only colours can change.
        cdef bint can_move = self._step == 0 or self._choices > pixels
        for index in range(pixels):
            self._trial[index] = self._kept[index]
        for index in range(count):
            other = index + below(self._bits, pixels - index)
            self._trial[index], self._trial[other] = self._trial[other], self._trial[index]
            if can_move:
                self._trial[index].position = self._unused_position()
            self._trial[index].corner = below(self._bits, 1 << self._channels)

    cdef Py_ssize_t _unused_position(self) noexcept nogil:
        cdef Py_ssize_t position
        cdef size_t index
        while True:
            position = below(self._bits, self._choices)
            if self._masked:
                position = self._allowed[position]
            for index in range(self._trial.size()):
                if self._trial[index].position == position:
                    break
            else:
                return position

    cdef void _write(self, int32_t* edit) noexcept nogil:
        cdef Py_ssize_t channel
        cdef size_t index
        for index in range(self._trial.size()):
            edit[0] = self._trial[index].position // self._width
            edit[1] = self._trial[index].position % self._width
            for channel in range(self._channels):
                edit[2 + channel] = 255 * (self._trial[index].corner >> channel & 1)
            edit += 2 + self._channels
