"""What the answers at and around a pixel say about it, at every scale."""

import numpy as np


cdef class Evidence:
    """A pyramid of cells, from single pixels to a quarter of the image's side.

    Cells are pooled and made on first use (the first is the empty one), so memory follows the answers.
    """

    def __init__(self, int height, int width, int channels, dict weights):
        if height < 1 or width < 1 or channels not in (1, 3):
            raise ValueError("the image must have pixels, and 1 or 3 channels")
        self.depth = max(1, (max(height, width) - 1).bit_length() - 1)
        cdef Py_ssize_t cells = 0
        cdef Level* level
        for index in range(self.depth):
            level, coarseness = &self.levels[index], index / <double>max(self.depth - 1, 1)
            level.start, level.held = cells, -1
            level.rows, level.columns = ((height - 1) >> index) + 1, ((width - 1) >> index) + 1
            level.effect_prior = weights["effect_fine"] ** (1 - coarseness) * weights["effect_coarse"] ** coarseness
            level.novelty = weights["novelty_fine"] ** (1 - coarseness) * weights["novelty_coarse"] ** coarseness
            level.gain_prior = weights["gain_fine"] * weights["gain_growth"] ** index
            cells += <Py_ssize_t>level.rows * level.columns
        self.cell_of = np.zeros(cells, np.int32)
        self.cells.resize(1)
        self.effect_own, self.gain_own = weights["effect_own"], weights["gain_own"]
        self.overall.effect = 1
        own = (1, weights["own_near"], weights["own_far"], weights["own_opposite"])
        around = (1, weights["around_near"], weights["around_far"], weights["around_opposite"])
        for change in range(1 << channels):
            apart = int(change).bit_count() * 3 // channels
            self.own_likeness[change], self.around_likeness[change] = own[apart], around[apart]

    cdef void add(self, Sums* own, int row, int column, int corner, float gain, float effect) noexcept nogil:
        """Count an answer in its pixel's own sums, and in the 3x3 cells around it at each level."""
        cdef int index, r, c
        cdef float size, weight
        cdef Level* level
        cdef int32_t* cell
        self.answers += 1
        self.total_effect += effect
        if self.total_effect > 0:
            self.overall.effect = self.total_effect / self.answers
        count(own, 1, effect, gain, corner, self.own_likeness)
        for index in range(self.depth):
            level, size = &self.levels[index], 1 << index
            level.held = -1
            for r in range(max((row >> index) - 1, 0), min((row >> index) + 2, level.rows)):
                for c in range(max((column >> index) - 1, 0), min((column >> index) + 2, level.columns)):
                    cell = &self.cell_of[level.start + r * level.columns + c]
                    if cell[0] == 0:
                        cell[0] = self.cells.size()
                        self.cells.resize(self.cells.size() + 1)
                    weight = nearness(row, r, size) * nearness(column, c, size)
                    count(&self.cells[cell[0]], weight, effect, gain, corner, self.around_likeness)

    cdef void estimate(self, Estimate* result, const Sums* own, int row, int column) noexcept nogil:
        """Go from coarse to fine. Each level keeps its last cell's estimate, which the next pixel often shares."""
        cdef const Estimate* coarser = &self.overall
        cdef Level* level
        cdef Py_ssize_t cell
        cdef int index
        for index in range(self.depth - 1, -1, -1):
            level = &self.levels[index]
            cell = level.start + (row >> index) * level.columns + (column >> index)
            if cell != level.held:
                level.held = cell
                shrink(&level.estimate, coarser, &self.cells[self.cell_of[cell]], level.effect_prior,
                       level.gain_prior, level.novelty)
            coarser = &level.estimate
        shrink(result, coarser, own, self.effect_own, self.gain_own, 0)
        result.effect += <float>0.01 * self.overall.effect  # so that no region is ever written off


cdef inline float nearness(int position, int cell, float size) noexcept nogil:
    """Falls smoothly from 1 at the cell's centre to 0 at one and a half cells."""
    cdef float offset = (position + <float>0.5) / size - cell - <float>0.5
    cdef float rest = 1 - offset * offset / <float>2.25
    return rest * rest


cdef inline void count(Sums* sums, float weight, float effect, float gain, int corner,
                       const float* likeness) noexcept nogil:
    cdef int other
    sums.weight += weight
    sums.effect += weight * effect
    for other in range(CORNERS):
        sums.gain[other] += weight * gain * likeness[corner ^ other]


cdef inline void shrink(Estimate* finer, const Estimate* coarser, const Sums* sums, float effect_prior,
                        float gain_prior, float novelty) noexcept nogil:
    """A mean of the answers, in which the coarser estimate counts as so many more."""
    cdef Estimate mean
    cdef float share = 1 / (sums.weight + gain_prior)
    cdef int corner
    mean.effect = (sums.effect + effect_prior * coarser.effect) / (sums.weight + effect_prior)
    mean.novelty = coarser.novelty + novelty / (1 + sums.weight)
    for corner in range(CORNERS):
        mean.gain[corner] = (sums.gain[corner] + gain_prior * coarser.gain[corner]) * share
    finer[0] = mean
