"""One goal's account of its rounds: fitness, queries, the stop rule, the best success and the closest attempt."""

import numpy as np

cimport numpy as cnp
from libc.math cimport INFINITY, log
from libc.string cimport memcpy
from libcpp.vector cimport vector

from onepixel_kernels.memo cimport Key, Memo, best_except, is_finite, log_odds

cnp.import_array()

cdef enum Rule:
    FLIP
    PAPER
    NEVER

RULES = {"flip": FLIP, "paper": PAPER, "never": NEVER}


cdef struct Verdict:
    double fitness
    bint fooled
    bint meets_rule


cdef class Tally:
    """Reads the memo's rounds in order. Nothing counts as a success, or ends a search, until it is confirmed."""

    cdef Memo _memo
    cdef Py_ssize_t _watched  # the target, or else the label
    cdef bint _targeted, _improved, _succeeded
    cdef Rule _rule
    cdef double _paper_fitness, _success_odds, _contender_odds, _closest_fitness
    cdef Key _closest, _success, _contender
    cdef Py_ssize_t _cursor
    cdef vector[double] _fitness
    cdef readonly bint stopped
    cdef readonly Py_ssize_t queries, nan_queries, closest_query
    cdef readonly object first_success, success_scores
    cdef readonly list history

    def __init__(self, Memo memo not None, Py_ssize_t label, target):
        self._memo, self._targeted = memo, target is not None
        self._watched = target if self._targeted else label
        if not 0 <= self._watched < memo.classes:
            raise ValueError("the goal's class is out of range")
        self._paper_fitness = log(0.9 / 0.1) if self._targeted else log(0.95 / 0.05)
        self._closest_fitness = -INFINITY
        self.history = []
        self.begin("flip")

    @property
    def closest(self):
        """The fittest candidate's edits."""
        return self._memo.edits_of(self._closest)

    @property
    def success(self):
        """The edits of this search's confirmed success, or None."""
        return self._memo.edits_of(self._success) if self._succeeded else None

    @property
    def contender(self):
        """An unconfirmed success that claims to be more confident than the confirmed one, or None."""
        return self._memo.edits_of(self._contender) if self._contender_odds > self._success_odds else None

    def begin(self, str rule):
        """Start a search under a stop rule. Counts and the closest attempt carry over from earlier searches."""
        self._rule, self.stopped, self._succeeded = RULES[rule], False, False
        self._success_odds = self._contender_odds = -INFINITY

    def scan(self, Py_ssize_t most):
        """Count the round up to its end or its stop, and return None.

        At a claim that must be confirmed, pause, and return the rows of up to `most` claims for `Memo.correct`.
        """
        cdef Py_ssize_t count = self._memo.round.size()
        cdef Verdict verdict
        self._fitness.resize(count)
        while self._cursor < count and not self.stopped:
            verdict = self._judge(self._cursor)
            if self._is_claim(self._cursor, verdict):
                return self._claims(most)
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

    cdef Verdict _judge(self, Py_ssize_t row) noexcept nogil:
        cdef const double* scores = self._scores(self._memo.round[row])
        cdef Py_ssize_t classes = self._memo.classes
        if not is_finite(scores, classes):
            return Verdict(-INFINITY, False, False)
        cdef double sign = 1 if self._targeted else -1
        cdef double fitness = sign * log_odds(scores, classes, self._watched)
        cdef bint fooled = sign * (scores[self._watched] - scores[best_except(scores, classes, self._watched)]) > 0
        if self._rule == PAPER:
            return Verdict(fitness, fooled, fitness > self._paper_fitness)
        return Verdict(fitness, fooled, fooled and self._rule == FLIP)

    cdef bint _is_claim(self, Py_ssize_t row, Verdict verdict) noexcept:
        # After the first success, only the most confident of the rest needs confirming, at the end.
        if verdict.meets_rule or (verdict.fooled and not self._succeeded):
            return not self._memo.confirmed[self._memo.round[row]]
        return False

    cdef list _claims(self, Py_ssize_t most):
        cdef Py_ssize_t row
        rows = {}  # by entry, so that a repeat is confirmed once
        for row in range(self._cursor, <Py_ssize_t> self._memo.round.size()):
            if self._is_claim(row, self._judge(row)):
                rows.setdefault(self._memo.round[row], row)
                if len(rows) >= most:
                    break
        return list(rows.values())

    cdef void _count(self, Py_ssize_t entry, Verdict verdict) except *:
        self.queries += 1
        self.nan_queries += verdict.fitness == -INFINITY
        self.stopped = verdict.meets_rule
        if verdict.fitness > self._closest_fitness:
            self._closest_fitness, self.closest_query, self._improved = verdict.fitness, self.queries, True
            self._memo.copy_key(entry, self._closest)
        if not verdict.fooled:
            return
        cdef const double* scores = self._scores(entry)
        cdef double odds = log_odds(scores, self._memo.classes, best_except(scores, self._memo.classes, -1))
        if not self._memo.confirmed[entry]:
            if odds > self._contender_odds:
                self._contender_odds = odds
                self._memo.copy_key(entry, self._contender)
        elif self.stopped or odds > self._success_odds:
            if self.first_success is None:
                self.first_success = self.queries
            if self.stopped:
                self._contender_odds = -INFINITY
            self._success_odds, self._succeeded = odds, True
            self.success_scores = np.array(<double[:self._memo.classes]> <double*> scores)
            self._memo.copy_key(entry, self._success)
