"""Random draws from the caller's NumPy generator, which the caller must keep alive."""

from cpython.pycapsule cimport PyCapsule_GetPointer
from numpy.random cimport bitgen_t


cdef inline bitgen_t* bits_of(rng) except NULL:
    return <bitgen_t*> PyCapsule_GetPointer(rng.bit_generator.capsule, "BitGenerator")


cdef inline Py_ssize_t below(bitgen_t* bits, Py_ssize_t count) noexcept nogil:
    """What `int(rng.random() * count)` would give."""
    return <Py_ssize_t> (bits.next_double(bits.state) * count)
