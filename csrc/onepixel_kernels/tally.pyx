"""One goal's account of its rounds: fitness, queries, the stop rule, the best success and the closest attempt."""

import numpy as np

cimport numpy as cnp
from libc.math cimport INFINITY, log, sqrt
from libc.string cimport memcpy
from libcpp.vector cimport vector

from onepixel_kernels.criterion cimport Criterion, Verdict
from onepixel_kernels.memo cimport Key, Memo

cnp.import_array()

cdef enum Stop:
    FLIP
    PAPER
    NEVER

cdef enum:
    TRUSTED_ERRORS = 8  # after this many confirmations, their errors say how near a miss must be to need one
    DEVIATIONS = 3

STOPS = {"flip": FLIP, "paper": PAPER, "never": NEVER}


cdef class Tally:
    """Reads the memo's rounds in order. Nothing counts as a success, or ends a search, until it is confirmed."""

    cdef Memo _memo
    cdef Criterion _criterion
    cdef bint _improved, _succeeded
    cdef Stop _stop
    cdef double _paper_fitness, _success_odds, _contender_odds, _closest_fitness
    cdef double _claimed_margin, _claimed_doubt, _squared_errors  # the errors are in shares of the memo's doubt
    cdef Py_ssize_t _errors
    cdef Key _closest, _success, _contender
    cdef Py_ssize_t _cursor, _fewer_than
    cdef vector[double] _fitness, _closest_scores
    cdef readonly bint stopped
    cdef readonly Py_ssize_t queries, nan_queries, closest_query
    cdef readonly object first_success, success_scores
    cdef readonly list history, descent

    def __init__(self, Memo memo not None, Criterion criterion not None, Py_ssize_t queries=0):
        """`queries` were spent on this goal before."""
        self._memo, self._criterion, self.queries = memo, criterion, queries
        if criterion.classes != memo.classes:
            raise ValueError("the criterion does not fit the scores")
        self._paper_fitness = log(0.9 / 0.1) if criterion.every else log(0.95 / 0.05)
        self._closest_fitness = -INFINITY
        self.history, self.descent = [], []
        self.begin("flip")

    @property
    def closest(self):
        """The fittest candidate's edits."""
        return self._memo.edits_of(self._closest)

    @property
    def closest_scores(self):
        """Its scores as the search had them; empty if nothing has been counted."""
        return np.array(self._closest_scores, np.float64)

    @property
    def success(self):
        """The edits of this search's confirmed success, or None."""
        return self._memo.edits_of(self._success) if self._succeeded else None

    @property
    def contender(self):
        """An unconfirmed success that claims to be more confident than the confirmed one, or None."""
        return self._memo.edits_of(self._contender) if self._contender_odds > self._success_odds else None

    def begin(self, str stop, Py_ssize_t fewer_than=0):
        """Start a search under a stop rule. Counts and the closest attempt carry over from earlier searches.

        With `fewer_than`, the search is for the fewest pixels: only a success smaller than that, and than every one
        since, counts; and only one of a single pixel ends it.
        """
        self._fewer_than = fewer_than
        self._stop, self.stopped, self._succeeded = STOPS[stop], False, False
        self._success_odds = self._contender_odds = -INFINITY

    def scan(self):
        """Count the round up to its end or its stop, and return None.

        At a claim that must be confirmed, pause, and return its row for `Memo.correct`.
        """
        cdef Py_ssize_t count = self._memo.round.size()
        cdef Verdict verdict
        self._fitness.resize(count)
        while self._cursor < count and not self.stopped:
            verdict = self._judge(self._cursor)
            if self._claimed_doubt:
                self._note_error(verdict.margin)
            if self._is_claim(self._cursor, verdict):
                self._claimed_margin = verdict.margin
                self._claimed_doubt = self._memo.doubt(self._memo.round[self._cursor])
                return self._cursor
            self._count(self._memo.round[self._cursor], verdict)
            self._fitness[self._cursor] = verdict.fitness
            self._cursor += 1
        if self._improved:
            self.history.append((self.queries, self._closest_fitness))
        self._cursor, self._improved = 0, False
        return None

    def answers(self):
        """The scores and the fitness of the round just scanned. Fitness is -inf where the scores are NaN."""
        cdef cnp.npy_intp[2] shape = [self._fitness.size(), self._memo.classes]
        if self._fitness.size() != self._memo.round.size():
            raise ValueError("the round has not been scanned")
        cdef cnp.ndarray scores = cnp.PyArray_EMPTY(2, shape, cnp.NPY_FLOAT64, False)
        cdef cnp.ndarray fitness = cnp.PyArray_EMPTY(1, shape, cnp.NPY_FLOAT64, False)
        cdef double* out = <double*> cnp.PyArray_DATA(scores)
        cdef Py_ssize_t row
        for row in range(shape[0]):
            memcpy(out + row * shape[1], self._scores(self._memo.round[row]), shape[1] * sizeof(double))
        memcpy(cnp.PyArray_DATA(fitness), self._fitness.data(), shape[0] * sizeof(double))
        return scores, fitness

    cdef inline const double* _scores(self, Py_ssize_t entry) noexcept nogil:
        return &self._memo.scores[entry * self._memo.classes]

    cdef inline Verdict _judge(self, Py_ssize_t row) noexcept nogil:
        cdef Py_ssize_t entry = self._memo.round[row]
        cdef Verdict verdict = self._criterion.judge(self._scores(entry))
        if self._fewer_than and self._memo.pixels_of(entry) >= self._fewer_than:
            verdict.margin = -INFINITY
        return verdict

    cdef inline bint _stops_at(self, Verdict verdict) noexcept nogil:
        if self._fewer_than:
            return False
        if self._stop == PAPER:
            return verdict.fitness > self._paper_fitness
        return self._stop == FLIP and verdict.margin > 0

    cdef bint _is_claim(self, Py_ssize_t row, Verdict verdict) noexcept:
        cdef Py_ssize_t entry = self._memo.round[row]
        if self._memo.confirmed[entry]:
            return False
        # After the first success, only the most confident of the rest needs confirming, at the end.
        cdef bint wanted = self._fewer_than or not self._succeeded
        return self._stops_at(verdict) or (
            wanted and verdict.margin + self._doubted_share() * self._memo.doubt(entry) > 0
        )

    cdef void _note_error(self, double confirmed_margin) noexcept:
        cdef double error = min(1, abs(confirmed_margin - self._claimed_margin) / self._claimed_doubt)
        if error >= 0:  # not NaN
            self._squared_errors += error * error
            self._errors += 1
        self._claimed_doubt = 0

    cdef inline double _doubted_share(self) noexcept:
        return 1 if self._errors < TRUSTED_ERRORS else DEVIATIONS * sqrt(self._squared_errors / self._errors)

    cdef void _count(self, Py_ssize_t entry, Verdict verdict) except *:
        cdef const double* scores = self._scores(entry)
        self.queries += 1
        self.nan_queries += verdict.fitness == -INFINITY
        self.stopped = self._stops_at(verdict)
        if verdict.fitness > self._closest_fitness:
            self._closest_fitness, self.closest_query, self._improved = verdict.fitness, self.queries, True
            self._memo.copy_key(entry, self._closest)
            self._closest_scores.assign(scores, scores + self._memo.classes)
        if not verdict.margin > 0:
            return
        cdef double odds = self._criterion.certainty(scores)
        if not self._memo.confirmed[entry]:
            if odds > self._contender_odds:
                self._contender_odds = odds
                self._memo.copy_key(entry, self._contender)
        elif self.stopped or self._fewer_than or odds > self._success_odds:
            if self.first_success is None:
                self.first_success = self.queries
            if not self.descent or self._memo.pixels_of(entry) < self.descent[len(self.descent) - 1][1]:
                self.descent.append((self.queries, self._memo.pixels_of(entry)))
            if self._fewer_than:
                self._fewer_than = self._memo.pixels_of(entry)
                self.stopped = self._fewer_than == 1
            if self.stopped:
                self._contender_odds = -INFINITY
            self._success_odds, self._succeeded = odds, True
            self.success_scores = np.array(<double[:self._memo.classes]> <double*> scores)
            self._memo.copy_key(entry, self._success)
