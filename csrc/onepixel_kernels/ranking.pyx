"""Ranks moves (a pixel at a corner colour) by what the answers so far say about them and their surroundings."""

import numpy as np

from libc.math cimport INFINITY, fabsf, powf, sqrtf
from libc.stdint cimport int32_t, uint8_t
from libcpp.algorithm cimport nth_element, sort
from libcpp.pair cimport pair
from libcpp.random cimport mt19937
from libcpp.vector cimport vector

from onepixel_kernels.edits cimport in_bounds
from onepixel_kernels.evidence cimport CORNERS, Estimate, Evidence, Sums
from onepixel_kernels.sweeps cimport highest

cdef enum:
    SHORTLIST = 1024  # pixels ranked in a round
    NEWCOMERS = 256  # of which this many are new, on an image with more pixels than that
    LEADERS = 16  # the best pixels, whose surroundings supply half of the newcomers
    TINT_PRIOR = 8  # answers that a corner is taken to have had, all of the average effect

cdef enum:
    FORBIDDEN
    ALLOWED
    LISTED

cdef struct Weights:
    float centre, contrast, curvature, optimism, retry, retry_optimism, spacing, shade, tint

cdef struct Site:  # a pixel that has been named
    Sums own
    float gain[CORNERS]  # as last answered
    int answered  # a bit per corner
    int closed  # a bit per corner, valid while `epoch` is the ranking's
    int epoch

cdef struct Entry:  # a pixel on the shortlist
    int row, column
    float prior
    float distance[CORNERS]
    float gain[CORNERS]
    float bonus[CORNERS]


cdef class Ranking:
    """A move's priority is its expected gain plus a bonus for what is not known. Only a shortlist is ranked."""

    cdef const uint8_t[:, :, ::1] image
    cdef uint8_t[::1] state
    cdef const int32_t[::1] order
    cdef int32_t[::1] site_of  # 0, the empty site, for a pixel not yet named
    cdef Weights w
    cdef Evidence evidence
    cdef int height, width, channels, corners, epoch
    cdef Py_ssize_t cursor
    cdef mt19937 random
    # By corner: its answers, their summed effects, and how much stronger or weaker than the others it has proved.
    cdef float corner_answers[CORNERS]
    cdef float corner_effects[CORNERS]
    cdef float tints[CORNERS]
    cdef vector[Site] sites
    cdef vector[int] site_pixels
    cdef vector[Entry] entries
    cdef vector[float] rows, columns, gains, bonuses, shades, priorities  # per entry, for its best open corner

    def __init__(self, const uint8_t[:, :, ::1] image, const int32_t[::1] order, dict weights, unsigned int seed):
        """`order` lists the pixels that may change, by flat index. Large images meet them in that order."""
        self.height, self.width, self.channels = image.shape[0], image.shape[1], image.shape[2]
        cdef Py_ssize_t pixels = image.shape[0] * image.shape[1], index
        if pixels >= 2**30:
            raise ValueError("the image must have under 2**30 pixels")
        self.state = np.zeros(pixels, np.uint8)
        for index in range(order.shape[0]):
            if not 0 <= order[index] < pixels:
                raise ValueError("order names a pixel outside the image")
            self.state[order[index]] = ALLOWED
        self.image, self.order, self.w, self.random = image, order, weights, mt19937(seed)
        self.corners = 1 << self.channels
        self.evidence = Evidence(self.height, self.width, self.channels, weights)
        self.site_of = np.zeros(pixels, np.int32)
        self.sites.resize(1)
        self.site_pixels.resize(1)
        self.epoch = 1
        self.weigh_corners()
        cdef const int32_t[::1] first = np.sort(order[:SHORTLIST])
        for index in range(first.shape[0]):
            self.enlist(first[index])
        self.cursor = self.entries.size()

    def observe(self, const int32_t[:, ::1] moves, const double[::1] gains, const double[::1] effects):
        """Learn each move's gain toward the goal, and the size of its effect. Only corner colours count."""
        self.check(moves)
        if not moves.shape[0] == gains.shape[0] == effects.shape[0]:
            raise ValueError("each move needs one gain and one effect")
        cdef Py_ssize_t index
        with nogil:
            for index in range(moves.shape[0]):
                self.learn(moves[index, 0], moves[index, 1], self.corner_of(&moves[index, 2]), gains[index],
                           effects[index])
            self.weigh_corners()

    def rebase(self, const int32_t[:, ::1] base, const int32_t[:, ::1] tried):
        """Open every move again, except those at the base's pixels and those already tried on top of it."""
        self.check(base)
        self.check(tried)
        cdef Py_ssize_t index
        with nogil:
            self.epoch += 1
            for index in range(base.shape[0]):
                self.close(base[index, 0], base[index, 1], (1 << CORNERS) - 1)
            for index in range(tried.shape[0]):
                self.close(tried[index, 0], tried[index, 1], 1 << self.corner_of(&tried[index, 2]))
            if self.order.shape[0] > SHORTLIST:
                self.recall_best()

    def propose(self, Py_ssize_t count):
        """Up to `count` open moves, best first, which are then closed. Empty only when none is open."""
        result = np.empty((count, 2 + self.channels), np.int32)
        cdef int32_t[:, ::1] moves = result
        cdef Py_ssize_t found = 0, _
        with nogil:
            for _ in range(self.order.shape[0] // (NEWCOMERS // 2) + 2):
                self.rank()
                found = self.pick(moves)
                if self.order.shape[0] <= SHORTLIST:
                    break
                self.renew_shortlist()
                if found:
                    break
        return result[:found]

    cdef check(self, const int32_t[:, ::1] moves):
        if moves.shape[1] != 2 + self.channels:
            raise ValueError("a move is a row, a column and one value per channel")
        cdef Py_ssize_t index
        for index in range(moves.shape[0]):
            if not in_bounds(&moves[index, 0], self.height, self.width, self.channels):
                raise ValueError("a move lies outside the image")

    cdef inline int corner_of(self, const int32_t* colour) noexcept nogil:
        """A bit per channel, or CORNERS for any other colour."""
        cdef int channel, corner = 0
        for channel in range(self.channels):
            if colour[channel] != 0 and colour[channel] != 255:
                return CORNERS
            corner |= (colour[channel] == 255) << channel
        return corner

    cdef Site* site(self, int row, int column) noexcept nogil:
        cdef int pixel = row * self.width + column
        if self.site_of[pixel] == 0:
            self.site_of[pixel] = self.sites.size()
            self.sites.resize(self.sites.size() + 1)
            self.site_pixels.push_back(pixel)
        return &self.sites[self.site_of[pixel]]

    cdef void close(self, int row, int column, int corners) noexcept nogil:
        cdef Site* site = self.site(row, column)
        site.closed = corners | (site.closed if site.epoch == self.epoch else 0)
        site.epoch = self.epoch

    cdef void describe(self, Entry* entry) noexcept nogil:
        """Fill in what the image alone says: the prior, and each corner's distance (0 for the pixel's own colour)."""
        cdef float own[3]
        cdef float around, contrast = 0, squared, level
        cdef int row = entry.row, column = entry.column, channel, corner
        for channel in range(self.channels):
            own[channel] = self.image[row, column, channel] / <float>255
            around = (self.image[max(row - 1, 0), column, channel]
                      + self.image[min(row + 1, self.height - 1), column, channel]
                      + self.image[row, max(column - 1, 0), channel]
                      + self.image[row, min(column + 1, self.width - 1), channel]) / <float>1020
            contrast += fabsf(own[channel] - around) / self.channels
        cdef float down = (2 * row + 1) / <float>self.height - 1, across = (2 * column + 1) / <float>self.width - 1
        entry.prior = (1 + self.w.contrast * contrast) / (1 + self.w.centre * (down * down + across * across))
        for corner in range(CORNERS):
            squared = 0
            for channel in range(self.channels):
                level = corner >> channel & 1
                squared += (level - own[channel]) * (level - own[channel]) / self.channels
            entry.distance[corner] = 0
            if squared > 0 and corner < self.corners:
                entry.distance[corner] = sqrtf(squared + <float>0.01) + self.w.curvature * squared

    cdef void enlist(self, int pixel) noexcept nogil:
        cdef Entry entry
        if self.state[pixel] == ALLOWED:
            self.state[pixel] = LISTED
            entry.row, entry.column = pixel // self.width, pixel % self.width
            self.describe(&entry)
            self.entries.push_back(entry)

    cdef void learn(self, int row, int column, int corner, float gain, float effect) noexcept nogil:
        if corner == CORNERS:
            return
        cdef Site* site = self.site(row, column)
        cdef bint again = site.answered >> corner & 1
        site.gain[corner] = gain
        site.answered |= 1 << corner
        if again:
            return
        cdef Entry entry
        entry.row, entry.column = row, column
        self.describe(&entry)
        cdef float distance = entry.distance[corner]
        if distance > 0:
            self.corner_answers[corner] += 1
            self.corner_effects[corner] += effect / (distance * entry.prior)
            distance *= self.tints[corner]
            self.evidence.add(&site.own, row, column, corner, gain / distance, effect / (distance * entry.prior))

    cdef void weigh_corners(self) noexcept nogil:
        cdef float answers = 0, effects = 0
        cdef int corner
        for corner in range(CORNERS):
            answers += self.corner_answers[corner]
            effects += self.corner_effects[corner]
        for corner in range(CORNERS):
            self.tints[corner] = 1
            if self.w.tint and effects > 0:
                self.tints[corner] = powf(
                    (self.corner_effects[corner] * answers / effects + TINT_PRIOR)
                    / (self.corner_answers[corner] + TINT_PRIOR),
                    self.w.tint,
                )

    cdef void rank(self) noexcept nogil:
        """Give each listed move its expected gain, or minus infinity if it is closed, and its bonus."""
        cdef Estimate here
        cdef float effect, hope, reach
        cdef int corner, closed
        cdef Py_ssize_t index, listed = self.entries.size()
        cdef Entry* entry
        cdef Site* site
        self.rows.resize(listed)
        self.columns.resize(listed)
        self.gains.resize(listed)
        self.bonuses.resize(listed)
        self.priorities.resize(listed)
        self.shades.assign(listed, 1)
        for index in range(listed):
            entry = &self.entries[index]
            site = &self.sites[self.site_of[entry.row * self.width + entry.column]]
            self.evidence.estimate(&here, &site.own, entry.row, entry.column)
            effect = here.effect * entry.prior
            hope = effect * (self.w.optimism + here.novelty)
            for corner in range(CORNERS):
                reach = entry.distance[corner] * self.tints[corner]
                entry.gain[corner] = reach * here.gain[corner] if entry.distance[corner] else -INFINITY
                entry.bonus[corner] = reach * hope
            closed = site.closed if site.epoch == self.epoch else 0
            if site.answered | closed:
                for corner in range(self.corners):
                    if closed >> corner & 1:
                        entry.gain[corner] = -INFINITY
                    elif site.answered >> corner & 1 and entry.distance[corner]:
                        entry.gain[corner] = self.w.retry * site.gain[corner]
                        entry.bonus[corner] = self.w.retry_optimism * entry.distance[corner] * effect
            self.rows[index], self.columns[index] = entry.row, entry.column
            self.promote(index)

    cdef inline int promote(self, Py_ssize_t index) noexcept nogil:
        """Let the entry's best open corner stand for it."""
        cdef Entry* entry = &self.entries[index]
        cdef int corner, best = 0
        cdef float value, most = -INFINITY
        for corner in range(CORNERS):
            value = entry.gain[corner] + entry.bonus[corner]
            best = corner if value > most else best
            most = value if value > most else most
        self.gains[index], self.bonuses[index] = entry.gain[best], entry.bonus[best]
        self.priorities[index] = entry.gain[best] + entry.bonus[best] * self.shades[index]
        return best

    cdef Py_ssize_t pick(self, int32_t[:, ::1] moves) noexcept nogil:
        """Take the best moves one by one. Each shades the bonus around it, so that a round spreads out."""
        cdef Py_ssize_t found, best, listed = self.entries.size()
        cdef int corner, channel
        cdef Entry* entry
        cdef float sharpness = (self.evidence.answers + moves.shape[0]) / (self.w.spacing * self.order.shape[0])
        for found in range(moves.shape[0]):
            best = highest(self.priorities.data(), listed)
            if best < 0:
                return found
            entry = &self.entries[best]
            corner = self.promote(best)
            moves[found, 0], moves[found, 1] = entry.row, entry.column
            for channel in range(self.channels):
                moves[found, 2 + channel] = 255 * (corner >> channel & 1)
            self.close(entry.row, entry.column, 1 << corner)
            entry.gain[corner] = -INFINITY
            self.promote(best)
            cast_shade(self.priorities.data(), self.shades.data(), self.gains.data(), self.bonuses.data(),
                       self.rows.data(), self.columns.data(), listed, entry.row, entry.column, self.w.shade, sharpness)
        return moves.shape[0]

    cdef void renew_shortlist(self) noexcept nogil:
        """Swap the least promising pixels for some near the leaders, at every scale, and some from anywhere."""
        cdef vector[pair[float, int]] standing
        cdef vector[int] pixels
        cdef Py_ssize_t index
        cdef int pixel, reach, row, column
        for index in range(<Py_ssize_t>self.entries.size()):
            pixel = self.entries[index].row * self.width + self.entries[index].column
            standing.push_back(pair[float, int](-self.gains[index] - self.bonuses[index], pixel))
            self.state[pixel] = ALLOWED
        sort(standing.begin(), standing.end())
        for index in range(min(<Py_ssize_t>standing.size(), SHORTLIST - NEWCOMERS)):
            pixels.push_back(standing[index].second)
        for index in range(NEWCOMERS // 2):
            pixel = standing[index % LEADERS].second
            reach = 1 << (self.random() % max(self.evidence.depth - 2, 1))
            row = pixel // self.width - reach + <int>(self.random() % (2 * reach + 1))
            column = pixel % self.width - reach + <int>(self.random() % (2 * reach + 1))
            if 0 <= row < self.height and 0 <= column < self.width:
                pixels.push_back(row * self.width + column)
            pixels.push_back(self.order[self.cursor % self.order.shape[0]])
            self.cursor += 1
        sort(pixels.begin(), pixels.end())
        self.entries.clear()
        for pixel in pixels:
            self.enlist(pixel)

    cdef void recall_best(self) noexcept nogil:
        """List the pixels with the best answers again: a new base may have reopened them."""
        cdef vector[pair[float, int]] standing
        cdef Py_ssize_t index
        cdef int corner
        cdef float most
        for index in range(1, <Py_ssize_t>self.sites.size()):
            most = 0
            for corner in range(CORNERS):
                most = max(most, self.sites[index].gain[corner])
            if most > 0:
                standing.push_back(pair[float, int](-most, self.site_pixels[index]))
        if standing.size() > NEWCOMERS:
            nth_element(standing.begin(), standing.begin() + NEWCOMERS, standing.end())
            standing.resize(NEWCOMERS)
        sort(standing.begin(), standing.end())
        for index in range(<Py_ssize_t>standing.size()):
            self.enlist(standing[index].second)


cdef inline void cast_shade(float* priorities, float* shades, const float* gains, const float* bonuses,
                            const float* rows, const float* columns, Py_ssize_t count, float row, float column,
                            float depth, float sharpness) noexcept nogil:
    cdef Py_ssize_t index
    cdef float spread
    for index in range(count):
        spread = <float>1 + sharpness * (
            (rows[index] - row) * (rows[index] - row) + (columns[index] - column) * (columns[index] - column))
        shades[index] -= shades[index] * depth / (spread * spread)
    for index in range(count):
        priorities[index] = gains[index] + bonuses[index] * shades[index]
