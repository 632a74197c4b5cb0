"""The one definition of success. A decision rule (`onepixel_fast.core.rules`) fills it in for each goal."""

import numpy as np

from libc.math cimport INFINITY, NAN, exp, log
from libcpp.algorithm cimport nth_element

from onepixel_kernels.sweeps cimport highest, is_finite, sum_of_exp


cdef class Criterion:
    """Turns a row of scores into leads: `signs[j] * (scores[j] - scores[pivot] - bars[j])` for each column `j`.

    The pivot's column, and any whose sign is 0, has no lead. With no pivot, nothing is subtracted.
    A success needs one lead above zero, or with `every` all of them. `spare` asks for that many more than one, or
    lets that many of them all fail. A tie, or a row that is not finite, is never a success.
    """

    def __init__(self, const double[::1] signs, const double[::1] bars, pivot, bint every=False, Py_ssize_t spare=0):
        self._signs, self._bars, self.classes = signs, bars, signs.shape[0]
        self._pivot, self.every, self.spare = -1 if pivot is None else pivot, every, spare
        if bars.shape[0] != self.classes or not (pivot is None or 0 <= pivot < self.classes):
            raise ValueError("the bars or the pivot do not fit the classes")
        cdef Py_ssize_t column
        for column in range(self.classes):
            self.contests += column != self._pivot and signs[column] != 0
        if not 0 <= spare < self.contests:
            raise ValueError("there must be more leads than are spared")

    @property
    def columns(self):
        """The class or tag that each lead belongs to."""
        columns = np.flatnonzero(self._signs)
        return columns[columns != self._pivot]

    def leads(self, const double[:, ::1] scores):
        """`(n, leads)`, from `(n, classes)`. A broken row stays NaN."""
        self._check(scores.shape[1])
        result = np.empty((scores.shape[0], self.contests))
        cdef double[:, ::1] out = result
        cdef Py_ssize_t row
        for row in range(scores.shape[0]):
            if not self.fill(&scores[row, 0], &out[row, 0]):
                out[row, :] = NAN
        return result

    def margins(self, scores):
        """The lead that decides, along the last axis. Above zero is a success."""
        scores = np.ascontiguousarray(scores, np.float64)
        self._check(scores.shape[scores.ndim - 1])
        cdef const double[:, ::1] rows = scores.reshape(-1, self.classes)
        result = np.empty(rows.shape[0])
        cdef double[::1] out = result
        cdef Py_ssize_t row
        for row in range(rows.shape[0]):
            out[row] = self.margin(&rows[row, 0])
        return result.reshape(scores.shape[:scores.ndim - 1])

    def holds(self, const double[::1] row):
        """Whether one row of scores is a success."""
        self._check(row.shape[0])
        return self.margin(&row[0]) > 0

    def certainty_of(self, const double[::1] row):
        """How confident a success is: the log-odds of the answer that wins."""
        self._check(row.shape[0])
        return self.certainty(&row[0])

    def _check(self, Py_ssize_t classes):
        if classes != self.classes:
            raise ValueError(f"expected {self.classes} scores a row, not {classes}")

    cdef bint fill(self, const double* row, double* leads) noexcept nogil:
        cdef double level = row[self._pivot] if self._pivot >= 0 else 0
        cdef const double* signs = &self._signs[0]
        cdef const double* bars = &self._bars[0]
        cdef Py_ssize_t column, pivot = self._pivot
        if not is_finite(row, self.classes):
            return False
        if pivot >= 0 and self.contests == self.classes - 1:  # with no gap but the pivot's, the loops vectorise
            for column in range(pivot):
                leads[column] = signs[column] * (row[column] - level - bars[column])
            for column in range(pivot + 1, self.classes):
                leads[column - 1] = signs[column] * (row[column] - level - bars[column])
            return True
        for column in range(self.classes):
            if column != pivot and signs[column] != 0:
                leads[0] = signs[column] * (row[column] - level - bars[column])
                leads += 1
        return True

    cdef Py_ssize_t _decisive(self, const double* row) noexcept nogil:
        """Put the leads that count at the front of `_leads`, negated under `every`, and find the highest; or -1."""
        self._leads.resize(self.contests)
        cdef double* leads = self._leads.data()
        cdef Py_ssize_t counted = self.contests - self.spare, index
        if not self.fill(row, leads):
            return -1
        if self.every:
            for index in range(self.contests):
                leads[index] = -leads[index]
        if self.spare:
            nth_element(leads, leads + counted - 1, leads + self.contests)
        return highest(leads, counted)

    cdef double margin(self, const double* row) noexcept nogil:
        cdef Py_ssize_t best = self._decisive(row)
        if best < 0:
            return NAN
        return -self._leads[best] if self.every else self._leads[best]

    cdef Verdict judge(self, const double* row) noexcept nogil:
        """Fitness is a softened margin. For one class it is the target's log-odds, or minus the label's."""
        cdef Py_ssize_t best = self._decisive(row)
        if best < 0:
            return Verdict(NAN, -INFINITY)
        cdef double lead = self._leads[best], sign = -1 if self.every else 1
        cdef double total = sum_of_exp(self._leads.data(), self.contests - self.spare, lead)
        return Verdict(sign * lead, sign * (lead + log(total)))

    cdef double certainty(self, const double* row) noexcept nogil:
        if self.every:
            return self.judge(row).fitness
        cdef Py_ssize_t best = self._decisive(row), index
        if best < 0:
            return -INFINITY
        cdef double lead = self._leads[best], rival = 0, total
        if self._pivot < 0:  # tags do not compete
            return lead
        for index in range(self.contests - self.spare):
            if index != best:
                rival = max(rival, self._leads[index])
        total = exp(-rival)
        for index in range(self.contests - self.spare):
            if index != best:
                total += exp(self._leads[index] - rival)
        return lead - rival - log(total)

    cdef bint may_hold(self, const double* row, double doubt) noexcept nogil:
        """False for most rows that fail under `every` by more than `doubt`, after a look at a few scores."""
        cdef double level = row[self._pivot] if self._pivot >= 0 else 0
        cdef Py_ssize_t column, lost = 0
        for column in range(self.classes if self.every else 0):
            if column != self._pivot and self._signs[column] * (row[column] - level - self._bars[column]) < -doubt:
                lost += 1
                if lost > self.spare:
                    return False
        return True
