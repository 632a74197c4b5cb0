"""Array access for calls made once a round. A round can be one candidate, which costs less than a memoryview."""

cimport numpy as cnp


cdef inline void* data_of(cnp.ndarray array, int kind, int dimensions) except NULL:
    if not (
        cnp.PyArray_EquivTypenums(cnp.PyArray_TYPE(array), kind)
        and cnp.PyArray_NDIM(array) == dimensions
        and cnp.PyArray_ISCARRAY_RO(array)
    ):
        raise ValueError(f"expected a C-contiguous {cnp.PyArray_DescrFromType(kind)} array with {dimensions} axes")
    return cnp.PyArray_DATA(array)


cdef inline cnp.ndarray new_edits(Py_ssize_t count, Py_ssize_t pixels, Py_ssize_t channels):
    cdef cnp.npy_intp[3] shape = [count, pixels, 2 + channels]
    return cnp.PyArray_EMPTY(3, shape, cnp.NPY_INT32, False)
