from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint8_t, uint64_t
from libcpp.vector cimport vector

ctypedef vector[uint64_t] Key  # a word per changed pixel, in order of position: position << 32 | colour


cdef class Memo:
    cdef const uint8_t[:, :, ::1] _image
    cdef const uint8_t[:, ::1] _mask
    cdef bint _masked
    cdef Py_ssize_t _max_bytes
    cdef Py_ssize_t classes
    cdef Py_ssize_t _entries, _answered
    cdef vector[uint64_t] _words  # all keys, end to end
    cdef vector[Py_ssize_t] _starts  # where each entry's key begins, and where the last one ends
    cdef vector[int32_t] _table  # open addressing, from a key's hash to its entry
    cdef vector[Py_ssize_t] _misses  # the round's rows that made new entries
    cdef list _watched
    cdef double _error_share
    cdef vector[double] _baseline
    cdef vector[Key] _leaders  # for each watched criterion
    cdef vector[double] _leader_odds
    cdef vector[uint8_t] _leader_holds  # or else it is only within the doubt
    cdef vector[double] scores
    cdef vector[uint8_t] confirmed
    cdef vector[int32_t] round  # each candidate's entry

    cdef void _make_room(self, Py_ssize_t count, Py_ssize_t pixels) except *
    cdef bint _is_valid(self, const int32_t* edit, Py_ssize_t count) noexcept nogil
    cdef Py_ssize_t _make_key(self, const int32_t* edit, Py_ssize_t pixels, uint64_t* key) noexcept nogil
    cdef size_t _probe(self, const uint64_t* key, Py_ssize_t length) noexcept nogil
    cdef Py_ssize_t _enter(self, const int32_t* edits, Py_ssize_t count, Py_ssize_t pixels) noexcept nogil
    cdef void _note_leaders(self, Py_ssize_t entry) except *
    cdef void _unpack(self, const uint64_t* key, Py_ssize_t length, int32_t* edit, Py_ssize_t pixels) noexcept nogil
    cdef double doubt(self, Py_ssize_t entry) noexcept nogil
    cdef Py_ssize_t pixels_of(self, Py_ssize_t entry) noexcept nogil
    cdef void copy_key(self, Py_ssize_t entry, Key& key) except *
    cdef object edits_of(self, const Key& key)
