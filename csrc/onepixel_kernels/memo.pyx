"""The answers already had for one image, so that no picture is scored twice."""

import numpy as np

cimport numpy as cnp
from libc.string cimport memcmp, memcpy, memmove

from onepixel_kernels.arrays cimport data_of, new_edits
from onepixel_kernels.criterion cimport Criterion, Verdict
from onepixel_kernels.edits cimport in_bounds
from onepixel_kernels.sweeps cimport is_finite

cnp.import_array()

cdef enum:
    EMPTY = -1


cpdef Py_ssize_t entry_bytes(Py_ssize_t classes, Py_ssize_t pixels) noexcept:
    """About what one answer takes: its scores, its key and its share of the index."""
    return 8 * (classes + pixels + 3)


cdef class Memo:
    """Candidates that paint the same picture share an entry. Entry 0 is the clean image.

    A round goes: `look_up`, `store` the scores of the misses, then `correct` any that are confirmed.
    Once it holds `max_bytes`, it starts afresh.
    """

    def __init__(self, const uint8_t[:, :, ::1] image, const double[::1] clean, mask, max_bytes, watched=()):
        if not 1 <= image.shape[2] <= 4 or image.shape[0] * image.shape[1] >= 2LL << 30 or clean.shape[0] < 2:
            raise ValueError("expected an image of 1 to 4 channels, and the scores of two or more classes")
        self._masked = mask is not None
        if self._masked:
            if mask.shape != (image.shape[0], image.shape[1]):
                raise ValueError("the mask and the image differ in size")
            self._mask = np.ascontiguousarray(mask, np.bool_).view(np.uint8)
        self._image, self._max_bytes, self.classes = image, max_bytes, clean.shape[0]
        self._entries = self._answered = 1
        self._make_room(1, 1)
        memcpy(self.scores.data(), &clean[0], self.classes * sizeof(double))
        self.confirmed[0] = True
        self._watched = list(watched)
        if not all(isinstance(each, Criterion) and each.classes == self.classes for each in self._watched):
            raise ValueError("a watched criterion does not fit the scores")
        self._leaders.resize(len(self._watched))
        self._leader_odds.resize(len(self._watched), -INFINITY)
        self._leader_holds.resize(len(self._watched), False)

    def allow_for_rounding(self, const double[::1] baseline, double error_share):
        """A margin that is not confirmed may be off by up to this share of how far the scores are from the baseline."""
        if baseline.shape[0] != self.classes:
            raise ValueError("expected one row of scores")
        self._baseline.assign(&baseline[0], &baseline[0] + self.classes)
        self._error_share = error_share

    def __len__(self):
        return self._answered - 1

    def look_up(self, cnp.ndarray candidates not None):
        """Begin a round, and return those of its candidates that paint a new picture, each once."""
        cdef const int32_t* edits = <int32_t*> data_of(candidates, cnp.NPY_INT32, 3)
        cdef Py_ssize_t count = candidates.shape[0], pixels = candidates.shape[1], found, index
        cdef Py_ssize_t size = pixels * candidates.shape[2]
        if self._answered != self._entries:
            raise ValueError("the last round's misses have not been stored")
        if pixels < 1 or candidates.shape[2] != 2 + self._image.shape[2] or not self._is_valid(edits, count * pixels):
            raise ValueError("a candidate is empty, or edits outside the image, the mask or the range 0 to 255")
        self._make_room(count, pixels)
        with nogil:
            found = self._enter(edits, count, pixels)
        if found == count:
            return candidates
        cdef cnp.ndarray misses = new_edits(found, pixels, self._image.shape[2])
        cdef int32_t* out = <int32_t*> cnp.PyArray_DATA(misses)
        for index in range(found):
            memcpy(out + index * size, edits + self._misses[index] * size, size * sizeof(int32_t))
        return misses

    def store(self, cnp.ndarray scores not None):
        cdef const double* rows = <double*> data_of(scores, cnp.NPY_FLOAT64, 2)
        cdef Py_ssize_t count = self._entries - self._answered, entry
        if scores.shape[0] != count or scores.shape[1] != self.classes:
            raise ValueError("expected one row of scores per miss")
        memcpy(self.scores.data() + self._answered * self.classes, rows, count * self.classes * sizeof(double))
        if not self._leaders.empty():
            for entry in range(self._answered, self._entries):
                self._note_leaders(entry)
        self._answered = self._entries

    def correct(self, size_t row, const double[::1] scores):
        """Replace the scores of one of the round's candidates with the untouched model's."""
        cdef Py_ssize_t entry = self.round.at(row)
        if scores.shape[0] != self.classes:
            raise ValueError("expected one row of scores")
        memcpy(&self.scores[entry * self.classes], &scores[0], self.classes * sizeof(double))
        self.confirmed[entry] = True

    def known(self):
        """The candidates held, with their scores, except any with NaN. Short ones repeat their last edit."""
        cdef Py_ssize_t pixels = 1, entry, start
        cdef vector[Py_ssize_t] usable
        for entry in range(1, self._answered):
            if is_finite(&self.scores[entry * self.classes], self.classes):
                usable.push_back(entry)
                pixels = max(pixels, self._starts[entry + 1] - self._starts[entry])
        edits, scores = new_edits(usable.size(), pixels, self._image.shape[2]), np.empty((usable.size(), self.classes))
        cdef int32_t[:, :, ::1] out_edits = edits
        cdef double[:, ::1] out_scores = scores
        cdef size_t row
        for row in range(usable.size()):
            entry = usable[row]
            start = self._starts[entry]
            self._unpack(&self._words[start], self._starts[entry + 1] - start, &out_edits[row, 0, 0], pixels)
            memcpy(&out_scores[row, 0], &self.scores[entry * self.classes], self.classes * sizeof(double))
        return edits, scores

    def leader(self, size_t index):
        """The fittest edits that met this watched criterion, or else that may have; or None. They outlive the rest."""
        if index >= self._leaders.size() or self._leaders[index].empty():
            return None
        return self.edits_of(self._leaders[index])

    cdef void _make_room(self, Py_ssize_t count, Py_ssize_t pixels) except *:
        cdef bint full = (self._entries + count) * entry_bytes(self.classes, pixels) > self._max_bytes
        if full:
            self._entries = self._answered = 1
        cdef size_t needed = self._entries + count, buckets = max(<size_t> 64, self._table.size())
        cdef Py_ssize_t entry, start
        self._starts.resize(needed + 1)
        self._words.resize(self._starts[self._entries] + count * pixels + 1)
        self.scores.resize(needed * self.classes)
        self.confirmed.resize(needed)
        self.round.resize(count)
        self._misses.resize(count)
        while buckets < 2 * needed:
            buckets *= 4
        if full or buckets != self._table.size():
            self._table.assign(buckets, EMPTY)
            for entry in range(self._entries):
                start = self._starts[entry]
                self._table[self._probe(&self._words[start], self._starts[entry + 1] - start)] = entry

    cdef bint _is_valid(self, const int32_t* edit, Py_ssize_t count) noexcept nogil:
        for _ in range(count):
            if not in_bounds(edit, self._image.shape[0], self._image.shape[1], self._image.shape[2]):
                return False
            if self._masked and not self._mask[edit[0], edit[1]]:
                return False
            edit += 2 + self._image.shape[2]
        return True

    cdef Py_ssize_t _make_key(self, const int32_t* edit, Py_ssize_t pixels, uint64_t* key) noexcept nogil:
        """Sorted by position, the later of two edits at a pixel winning, without edits that change nothing."""
        cdef Py_ssize_t channels = self._image.shape[2], length = 0, kept = 0, at, channel
        cdef const uint8_t* image = &self._image[0, 0, 0]
        cdef uint64_t position, colour
        for _ in range(pixels):
            position, colour = edit[0] * self._image.shape[1] + edit[1], 0
            for channel in range(channels):
                colour |= <uint64_t> edit[2 + channel] << 8 * channel
            at = length
            while at and key[at - 1] >> 32 >= position:
                at -= 1
            if at == length or key[at] >> 32 != position:
                memmove(key + at + 1, key + at, (length - at) * sizeof(uint64_t))
                length += 1
            key[at] = position << 32 | colour
            edit += 2 + channels
        for at in range(length):
            position, colour = key[at] >> 32, 0
            for channel in range(channels):
                colour |= <uint64_t> image[position * channels + channel] << 8 * channel
            if key[at] != position << 32 | colour:
                key[kept] = key[at]
                kept += 1
        return kept

    cdef size_t _probe(self, const uint64_t* key, Py_ssize_t length) noexcept nogil:
        """The bucket that holds the key, or else the empty one where it belongs."""
        cdef uint64_t mixed = 0
        cdef Py_ssize_t index, start
        for index in range(length):
            mixed = (mixed ^ key[index]) * 0x9E3779B97F4A7C15ULL
            mixed ^= mixed >> 32
        cdef size_t last = self._table.size() - 1, bucket = (mixed * 0x9E3779B97F4A7C15ULL >> 32) & last
        while self._table[bucket] != EMPTY:
            start = self._starts[self._table[bucket]]
            if self._starts[self._table[bucket] + 1] - start == length:
                if memcmp(&self._words[start], key, length * sizeof(uint64_t)) == 0:
                    break
            bucket = (bucket + 1) & last
        return bucket

    cdef Py_ssize_t _enter(self, const int32_t* edits, Py_ssize_t count, Py_ssize_t pixels) noexcept nogil:
        cdef Py_ssize_t found = 0, row, length
        cdef uint64_t* key
        cdef size_t bucket
        for row in range(count):
            key = &self._words[self._starts[self._entries]]  # built in place; a hit leaves it to be overwritten
            length = self._make_key(edits + row * pixels * (2 + self._image.shape[2]), pixels, key)
            bucket = self._probe(key, length)
            if self._table[bucket] == EMPTY:
                self._table[bucket] = self._entries
                self.confirmed[self._entries] = False
                self._starts[self._entries + 1] = self._starts[self._entries] + length
                self._entries += 1
                self._misses[found] = row
                found += 1
            self.round[row] = self._table[bucket]
        return found

    cdef void _note_leaders(self, Py_ssize_t entry) except *:
        cdef const double* row = &self.scores[entry * self.classes]
        cdef Criterion criterion
        cdef Verdict verdict
        cdef size_t index
        cdef double doubt = self.doubt(entry)
        cdef bint holds
        for index in range(self._leaders.size()):
            criterion = <Criterion> self._watched[index]
            if not criterion.may_hold(row, doubt):
                continue
            verdict = criterion.judge(row)
            holds = verdict.margin > 0
            if not verdict.margin + doubt > 0 or holds < self._leader_holds[index]:
                continue
            if holds > self._leader_holds[index] or verdict.fitness > self._leader_odds[index]:
                self._leader_odds[index], self._leader_holds[index] = verdict.fitness, holds
                self.copy_key(entry, self._leaders[index])

    cdef double doubt(self, Py_ssize_t entry) noexcept nogil:
        """How much higher the entry's true margin may be."""
        cdef const double* row = &self.scores[entry * self.classes]
        cdef double least = 0, most = 0, change
        cdef Py_ssize_t column
        if self._error_share == 0 or self.confirmed[entry]:
            return 0
        for column in range(self.classes):
            change = row[column] - self._baseline[column]
            least, most = min(least, change), max(most, change)
        return self._error_share * (most - least)

    cdef void _unpack(self, const uint64_t* key, Py_ssize_t length, int32_t* edit, Py_ssize_t pixels) noexcept nogil:
        cdef Py_ssize_t index, channel
        cdef uint64_t word
        for index in range(pixels):
            word = key[min(index, length - 1)]
            edit[0] = (word >> 32) // self._image.shape[1]
            edit[1] = (word >> 32) % self._image.shape[1]
            for channel in range(self._image.shape[2]):
                edit[2 + channel] = word >> 8 * channel & 255
            edit += 2 + self._image.shape[2]

    cdef Py_ssize_t pixels_of(self, Py_ssize_t entry) noexcept nogil:
        return self._starts[entry + 1] - self._starts[entry]

    cdef void copy_key(self, Py_ssize_t entry, Key& key) except *:
        key.assign(self._words.data() + self._starts[entry], self._words.data() + self._starts[entry + 1])

    cdef object edits_of(self, const Key& key):
        cdef cnp.ndarray edits = np.empty((key.size(), 2 + self._image.shape[2]), np.int32)
        self._unpack(key.const_data(), key.size(), <int32_t*> cnp.PyArray_DATA(edits), key.size())
        return edits
