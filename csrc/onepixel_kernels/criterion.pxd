from libcpp.vector cimport vector


cdef struct Verdict:
    double margin  # above zero is a success; NaN for a broken row
    double fitness


cdef class Criterion:
    cdef const double[::1] _signs, _bars
    cdef vector[double] _leads
    cdef Py_ssize_t _pivot
    cdef readonly Py_ssize_t classes, contests, spare
    cdef readonly bint every

    cdef bint fill(self, const double* row, double* leads) noexcept nogil
    cdef Py_ssize_t _decisive(self, const double* row) noexcept nogil
    cdef double margin(self, const double* row) noexcept nogil
    cdef Verdict judge(self, const double* row) noexcept nogil
    cdef double certainty(self, const double* row) noexcept nogil
    cdef bint may_hold(self, const double* row, double doubt) noexcept nogil
