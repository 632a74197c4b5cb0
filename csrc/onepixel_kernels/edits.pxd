from libc.stdint cimport int32_t


cdef inline bint in_bounds(const int32_t* edit, int height, int width, int channels) noexcept nogil:
    cdef Py_ssize_t channel
    for channel in range(channels):
        if not 0 <= edit[2 + channel] <= 255:
            return False
    return 0 <= edit[0] < height and 0 <= edit[1] < width


cdef inline int check_edits(
    const int32_t[::1] slots, const int32_t[:, :, ::1] edits,
    Py_ssize_t slot_count, int height, int width, int channels,
) except -1:
    """Refuse anything that would index outside the held images."""
    cdef Py_ssize_t i, j
    if edits.shape[0] != slots.shape[0] or edits.shape[2] != 2 + channels:
        raise ValueError("edits must be (len(slots), pixels, 2 + channels)")
    for i in range(edits.shape[0]):
        if not 0 <= slots[i] < slot_count:
            raise ValueError("slot out of range")
        for j in range(edits.shape[1]):
            if not in_bounds(&edits[i, j, 0], height, width, channels):
                raise ValueError("position outside the image, or colour outside 0 to 255")
    return 0
