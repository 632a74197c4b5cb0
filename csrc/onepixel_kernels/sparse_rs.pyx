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


cdef enum:
    STEPS_PER_TRIAL = 8  # rounds grow slowly, since a success wastes the rest of its round
    LONGEST_ROUND = 64


cdef struct Spot:
    Py_ssize_t position  # row * width + column
    Py_ssize_t corner  # one bit per channel


cdef class RandomWalk:
    """`allowed` lists flat positions; None allows them all.

    A step depends on the answer to the last, so a round is one step. With one pixel, a step only avoids the position
    that is kept. So steps share a round until one draws a position that might be, and the walk is the same.
    """

    cdef vector[Spot] _kept, _trial, _round
    cdef Py_ssize_t _drawn  # a position that ended the last round, and begins the next; or -1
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
        self._trial, self._drawn = self._kept, -1

    def ask(self):
        cdef Py_ssize_t pixels = self._kept.size(), most = 1
        if pixels == 1 and self._choices > 1:
            most = min(1 + self._step // STEPS_PER_TRIAL, LONGEST_ROUND)
        self._swap(self._swap_count() if self._step else pixels)
        self._round = self._trial
        while <Py_ssize_t> self._round.size() < most and self._extend_round():
            pass
        cdef cnp.ndarray edits = new_edits(self._round.size() // pixels, pixels, self._channels)
        self._write(<int32_t*> cnp.PyArray_DATA(edits))
        return edits

    def tell(self, cnp.ndarray scores not None, cnp.ndarray fitness not None):
        cdef const double* rows = <double*> data_of(scores, cnp.NPY_FLOAT64, 2)
        cdef const double* log_odds = <double*> data_of(fitness, cnp.NPY_FLOAT64, 1)
        cdef Py_ssize_t pixels = self._kept.size(), count = self._round.size() // pixels, row
        cdef double gain
        if scores.shape[0] != count or fitness.shape[0] != count or scores.shape[1] != self._criterion.classes:
            raise ValueError("expected the scores of the last round")
        for row in range(count):
            # The target's log-odds rank candidates exactly as its cross-entropy does.
            gain = log_odds[row] if self._criterion.every else self._criterion.margin(rows + row * scores.shape[1])
            if gain > self._gain or self._step == 0:
                self._kept.assign(self._round.begin() + row * pixels, self._round.begin() + (row + 1) * pixels)
            if gain > self._gain:
                self._gain = gain
            self._step += 1

    cdef bint _extend_round(self) noexcept nogil:
        cdef Spot spot
        below(self._bits, 1)  # every step draws which pixel to swap
        self._drawn = self._any_position()
        for spot in self._round:
            if spot.position == self._drawn:
                return False
        if self._kept[0].position == self._drawn:
            return False
        self._round.push_back(Spot(self._drawn, below(self._bits, 1 << self._channels)))
        self._drawn = -1
        return True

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
            other = index + below(self._bits, pixels - index) if self._drawn < 0 else index
            self._trial[index], self._trial[other] = self._trial[other], self._trial[index]
            if can_move:
                self._trial[index].position = self._unused_position()
            self._trial[index].corner = below(self._bits, 1 << self._channels)

    cdef Py_ssize_t _any_position(self) noexcept nogil:
        cdef Py_ssize_t choice = below(self._bits, self._choices)
        return self._allowed[choice] if self._masked else choice

    cdef Py_ssize_t _unused_position(self) noexcept nogil:
        cdef Py_ssize_t position
        cdef size_t index
        while True:
            position = self._any_position() if self._drawn < 0 else self._drawn
            self._drawn = -1
            for index in range(self._trial.size()):
                if self._trial[index].position == position:
                    break
            else:
                return position

    cdef void _write(self, int32_t* edit) noexcept nogil:
        cdef Py_ssize_t channel
        cdef size_t index
        for index in range(self._round.size()):
            edit[0] = self._round[index].position // self._width
            edit[1] = self._round[index].position % self._width
            for channel in range(self._channels):
                edit[2 + channel] = 255 * (self._round[index].corner >> channel & 1)
            edit += 2 + self._channels
