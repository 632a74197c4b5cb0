"""Passes over long rows. Each keeps several running values, so that the compiler can vectorise it."""

from cython cimport floating
from libc.math cimport INFINITY

cdef enum:
    STRANDS = 8


cdef inline bint is_finite(const double* row, Py_ssize_t count) noexcept nogil:
    cdef double[STRANDS] zeros = [0, 0, 0, 0, 0, 0, 0, 0]  # a product with 0 is NaN unless the value is finite
    cdef Py_ssize_t block, strand, whole = count // STRANDS
    for block in range(whole):
        for strand in range(STRANDS):
            zeros[strand] += 0 * row[block * STRANDS + strand]
    for strand in range(count - whole * STRANDS):
        zeros[strand] += 0 * row[whole * STRANDS + strand]
    return zeros[0] + zeros[1] + zeros[2] + zeros[3] + zeros[4] + zeros[5] + zeros[6] + zeros[7] == 0


cdef inline Py_ssize_t highest(const floating* values, Py_ssize_t count) noexcept nogil:
    """The first highest value's index, or -1 if all are minus infinity."""
    cdef floating[STRANDS] most
    cdef floating value, record = -INFINITY
    cdef Py_ssize_t block, strand, index, whole = count // STRANDS, best = -1
    for strand in range(STRANDS):
        most[strand] = -INFINITY
    for block in range(whole):
        for strand in range(STRANDS):
            value = values[block * STRANDS + strand]
            most[strand] = value if value > most[strand] else most[strand]
    for strand in range(count - whole * STRANDS):
        value = values[whole * STRANDS + strand]
        most[strand] = value if value > most[strand] else most[strand]
    for strand in range(STRANDS):
        record = most[strand] if most[strand] > record else record
    for strand in range(STRANDS if record > -INFINITY else 0):
        if most[strand] == record:
            index = strand
            while values[index] != record:
                index += STRANDS
            best = index if best < 0 or index < best else best
    return best


cdef inline double sum_of_exp(double* values, Py_ssize_t count, double top) noexcept nogil:
    """The sum of exp(value - top), for values up to `top`, which it overwrites. It is good to 13 digits."""
    cdef double[STRANDS] sums = [0, 0, 0, 0, 0, 0, 0, 0]
    cdef double x, power
    cdef Py_ssize_t index, block, strand, whole = count // STRANDS
    for index in range(count):
        x = values[index] - top
        values[index] = x if x > -45 else -45
    for index in range(count):
        # A short series gives exp(x / 64), and six squarings the rest. Its error grows only where exp is negligible.
        x = values[index] * (1.0 / 64)
        power = 1.0 / 720 + x * (1.0 / 5040 + x * (1.0 / 40320))
        power = 1 + x * (1 + x * (1.0 / 2 + x * (1.0 / 6 + x * (1.0 / 24 + x * (1.0 / 120 + x * power)))))
        power *= power
        power *= power
        power *= power
        power *= power
        power *= power
        values[index] = power * power
    for block in range(whole):
        for strand in range(STRANDS):
            sums[strand] += values[block * STRANDS + strand]
    for strand in range(count - whole * STRANDS):
        sums[strand] += values[whole * STRANDS + strand]
    return sums[0] + sums[1] + sums[2] + sums[3] + sums[4] + sums[5] + sums[6] + sums[7]
