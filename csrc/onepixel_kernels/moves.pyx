"""The guided search's bookkeeping. Its rounds are small, so NumPy's calls would cost more than their arithmetic."""

cimport numpy as cnp
from libc.math cimport exp, fabs, log
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memcpy
from libcpp.algorithm cimport nth_element, sort
from libcpp.pair cimport pair
from libcpp.unordered_map cimport unordered_map
from libcpp.vector cimport vector

from onepixel_kernels.arrays cimport data_of
from onepixel_kernels.criterion cimport Criterion
from onepixel_kernels.sweeps cimport highest

cnp.import_array()

cdef double LARGEST_LEAD = 1e9  # keeps sums of leads finite in the ranking's single precision

cpdef enum Measure:
    SOFT = -2
    MARGIN = -1


cdef class Rivals:
    """The `named` leads of a criterion in a `unit`, then the best of the `others`, each times its scale."""

    cdef Criterion _criterion
    cdef vector[Py_ssize_t] _named, _others
    cdef vector[double] _scales, _row
    cdef double _unit
    cdef Py_ssize_t _count

    def __init__(self, Criterion criterion not None, named, others, scales, double unit):
        self._criterion, self._named, self._others, self._scales, self._unit = criterion, named, others, scales, unit
        self._count = len(named) + (len(others) > 0)
        if sorted([*named, *others]) != list(range(criterion.contests)) or len(scales) != len(others):
            raise ValueError("each lead must be named, or else have a scale")
        if self._count <= criterion.spare:
            raise ValueError("there must be more rivals than are spared")
        self._row.resize(criterion.contests)

    def leads(self, const double[:, ::1] scores, const double[::1] fallback):
        """`(n, rivals)`. A row that is not finite is read as the scores `fallback`."""
        if scores.shape[1] != self._criterion.classes or fallback.shape[0] != self._criterion.classes:
            raise ValueError("the scores do not fit the criterion")
        cdef cnp.npy_intp[2] shape = [scores.shape[0], self._count]
        cdef cnp.ndarray leads = cnp.PyArray_EMPTY(2, shape, cnp.NPY_FLOAT64, False)
        cdef double* out = <double*> cnp.PyArray_DATA(leads)
        cdef double* every = self._row.data()
        cdef double best
        cdef Py_ssize_t row
        cdef size_t index
        for row in range(scores.shape[0]):
            if not self._criterion.fill(&scores[row, 0], every):
                self._criterion.fill(&fallback[0], every)
            for index in range(self._named.size()):
                out[index] = clipped(every[self._named[index]] / self._unit)
            if not self._others.empty():
                best = -LARGEST_LEAD
                for index in range(self._others.size()):
                    best = max(best, every[self._others[index]] / self._unit * self._scales[index])
                out[self._count - 1] = clipped(best)
            out += self._count
        return leads

    def values(self, const double[:, ::1] leads, Py_ssize_t focus, double softness):
        """For each row: a `Measure`, or the lead of rival number `focus`."""
        cdef Py_ssize_t counted = self._count - self._criterion.spare, row, index
        if leads.shape[1] != self._count or not SOFT <= focus < counted:
            raise ValueError("the leads or the focus do not fit the rivals")
        cdef cnp.ndarray values = cnp.PyArray_EMPTY(1, [leads.shape[0]], cnp.NPY_FLOAT64, False)
        cdef double* out = <double*> cnp.PyArray_DATA(values)
        cdef const double* each
        cdef double lead, total
        for row in range(leads.shape[0]):
            each = &leads[row, 0]
            if self._criterion.spare:
                for index in range(self._count):
                    self._row[index] = each[index]
                sort(self._row.data(), self._row.data() + self._count)
                each = self._row.data()
            lead = each[focus if focus >= 0 else max(highest(each, counted), 0)]
            if focus == SOFT:
                total = 0
                for index in range(counted):
                    total += exp((each[index] - lead) / softness)
                lead += softness * log(total)
            out[row] = -lead if self._criterion.every else lead
        return values


cdef inline double clipped(double lead) noexcept nogil:
    return min(max(lead, -LARGEST_LEAD), LARGEST_LEAD)


def mean_distances(const double[:, ::1] first, const double[:, ::1] second):
    """For each pair of rows, the mean absolute difference."""
    if first.shape[0] != second.shape[0] or first.shape[1] != second.shape[1]:
        raise ValueError("the rows do not pair up")
    cdef cnp.ndarray means = cnp.PyArray_ZEROS(1, [first.shape[0]], cnp.NPY_FLOAT64, False)
    cdef double* out = <double*> cnp.PyArray_DATA(means)
    cdef Py_ssize_t row, column
    for row in range(first.shape[0]):
        for column in range(first.shape[1]):
            out[row] += fabs(first[row, column] - second[row, column])
        out[row] /= first.shape[1]
    return means


def best_per_pixel(const int32_t[:, :] moves, const double[:] values, Py_ssize_t count):
    """Indices of the best moves, best first, no two at one pixel. The earlier of two equals is the better."""
    if moves.shape[0] != values.shape[0] or moves.shape[1] < 2:
        raise ValueError("each move needs a position and a value")
    cdef unordered_map[int64_t, Py_ssize_t] places
    cdef vector[pair[double, Py_ssize_t]] bests  # one for each pixel: minus its value, and its row
    cdef Py_ssize_t row, place
    cdef int64_t pixel
    for row in range(moves.shape[0]):
        pixel = <int64_t> moves[row, 0] << 32 | moves[row, 1]
        place = places[pixel] - 1
        if place < 0:
            bests.push_back(pair[double, Py_ssize_t](-values[row], row))
            places[pixel] = bests.size()
        elif -values[row] < bests[place].first:
            bests[place] = pair[double, Py_ssize_t](-values[row], row)
    count = max(min(count, <Py_ssize_t> bests.size()), 0)
    nth_element(bests.begin(), bests.begin() + count, bests.end())
    sort(bests.begin(), bests.begin() + count)
    cdef cnp.ndarray chosen = cnp.PyArray_EMPTY(1, [count], cnp.NPY_INTP, False)
    for row in range(count):
        (<cnp.intp_t*> cnp.PyArray_DATA(chosen))[row] = bests[row].second
    return chosen


cdef class MoveIndex:
    """Where each move is in a list that only grows."""

    cdef unordered_map[uint64_t, Py_ssize_t] _rows  # counted from 1
    cdef Py_ssize_t _length

    def find(self, cnp.ndarray listed not None, cnp.ndarray moves not None):
        """The rows that the moves will have, and those that the caller must add to the list first."""
        cdef const int32_t* old = <int32_t*> data_of(listed, cnp.NPY_INT32, 2)
        cdef const int32_t* asked = <int32_t*> data_of(moves, cnp.NPY_INT32, 2)
        cdef Py_ssize_t width = moves.shape[1], row, count = 0
        if listed.shape[1] != width or not 3 <= width <= 5 or listed.shape[0] < self._length:
            raise ValueError("the moves do not fit the list")
        for row in range(self._length, listed.shape[0]):
            self._rows[key_of(old + row * width, width)] = row + 1
        cdef cnp.ndarray rows = cnp.PyArray_EMPTY(1, moves.shape, cnp.NPY_INTP, False)
        cdef cnp.ndarray new = cnp.PyArray_EMPTY(2, moves.shape, cnp.NPY_INT32, False)
        cdef Py_ssize_t* place
        for row in range(moves.shape[0]):
            place = &self._rows[key_of(asked + row * width, width)]
            if place[0] == 0:
                memcpy(cnp.PyArray_GETPTR1(new, count), asked + row * width, width * sizeof(int32_t))
                count += 1
                place[0] = listed.shape[0] + count
            (<cnp.intp_t*> cnp.PyArray_DATA(rows))[row] = place[0] - 1
        self._length = listed.shape[0] + count
        return rows, new[:count]


cdef inline uint64_t key_of(const int32_t* move, Py_ssize_t width) noexcept nogil:
    cdef uint64_t key = <uint64_t> move[0] << 20 | move[1]
    cdef Py_ssize_t column
    for column in range(2, width):
        key = key << 8 | move[column]
    return key
