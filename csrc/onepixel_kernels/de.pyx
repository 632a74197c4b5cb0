"""Differential evolution as Su, Vargas and Sakurai run it: rand/1, no crossover, one-to-one selection."""

import numpy as np

from libc.math cimport floor
from libc.stdint cimport int32_t
from numpy.random cimport bitgen_t

from onepixel_kernels.draws cimport below, bits_of


cdef class Evolution:
    """A population of real-valued candidates, `(n, pixels, 2 + C)`, that become integers only to be scored.

    `lower` and `upper` broadcast to one candidate; equal bounds hold a gene still.
    `nearest`, `(H, W, 2)`, gives the row and column at which each position is scored.
    """

    cdef double[:, ::1] _members, _children
    cdef double[::1] _fitness
    cdef const double[::1] _lower, _upper
    cdef const int32_t[:, :, ::1] _nearest
    cdef double _scale
    cdef bint _masked, _scored
    cdef tuple _shape
    cdef object _rng

    def __init__(self, genes, lower, upper, double scale, rng, nearest=None):
        genes = np.asarray(genes, np.float64)
        if genes.ndim != 3 or len(genes) < 3 or genes.shape[1] < 1 or genes.shape[2] < 3:
            raise ValueError(f"expected three or more candidates of (pixels, 2 + C) genes, not {genes.shape}")
        lower, upper = (np.broadcast_to(bound, genes.shape[1:]).astype(np.float64) for bound in (lower, upper))
        if not ((lower <= upper).all() and np.isfinite(genes).all() and np.isfinite(scale)):
            raise ValueError("genes and scale must be finite, and no lower bound may be above its upper bound")
        self._masked = nearest is not None
        if self._masked:
            last = np.floor(upper[:, :2] + 0.5)
            if nearest.shape[2] != 2 or (lower[:, :2] < -0.5).any() or (last >= nearest.shape[:2]).any():
                raise ValueError("the bounds reach outside the table of nearest positions")
            self._nearest = nearest
        self._shape = genes.shape
        self._children = np.ascontiguousarray(np.clip(genes, lower, upper).reshape(len(genes), -1))
        self._members = self._children.copy()
        self._fitness = np.full(len(genes), -np.inf)
        self._lower, self._upper = lower.ravel(), upper.ravel()
        self._scale, self._rng = scale, rng

    def ask(self):
        """The starting population, and after each `tell` a new generation of children."""
        edits = np.empty(self._shape, np.int32)
        cdef int32_t[:, :, ::1] out = edits
        cdef bitgen_t* bits = bits_of(self._rng)
        with self._rng.bit_generator.lock, nogil:
            if self._scored:
                self._mutate(bits)
            self._round_off(out)
        return edits

    def tell(self, const double[::1] fitness):
        """Child i replaces member i if it is strictly fitter."""
        if fitness.shape[0] != self._members.shape[0]:
            raise ValueError("expected one fitness per member")
        with nogil:
            self._select(fitness)
        self._scored = True

    cdef void _mutate(self, bitgen_t* bits) noexcept nogil:
        cdef Py_ssize_t count = self._members.shape[0], child, gene, first, second, third
        cdef double value
        for child in range(count):
            # Later parents are drawn from fewer members, and step over those already taken.
            first = below(bits, count)
            second = below(bits, count - 1)
            second += second >= first
            third = below(bits, count - 2)
            third += third >= min(first, second)
            third += third >= max(first, second)
            for gene in range(self._members.shape[1]):
                value = self._members[second, gene] - self._members[third, gene]
                value = self._members[first, gene] + self._scale * value
                self._children[child, gene] = min(max(value, self._lower[gene]), self._upper[gene])

    cdef void _round_off(self, int32_t[:, :, ::1] edits) noexcept nogil:
        cdef Py_ssize_t width = edits.shape[2], child, pixel, gene, row, column
        for child in range(edits.shape[0]):
            for pixel in range(edits.shape[1]):
                for gene in range(width):
                    edits[child, pixel, gene] = <int32_t> floor(self._children[child, pixel * width + gene] + 0.5)
                if self._masked:
                    row, column = edits[child, pixel, 0], edits[child, pixel, 1]
                    edits[child, pixel, 0] = self._nearest[row, column, 0]
                    edits[child, pixel, 1] = self._nearest[row, column, 1]

    cdef void _select(self, const double[::1] fitness) noexcept nogil:
        cdef Py_ssize_t child, gene
        for child in range(fitness.shape[0]):
            if fitness[child] > self._fitness[child]:
                self._fitness[child] = fitness[child]
                for gene in range(self._members.shape[1]):
                    self._members[child, gene] = self._children[child, gene]
