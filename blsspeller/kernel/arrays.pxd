# NumPy owns every buffer of the kernel. This is the one place where they turn into pointers.

from cpython.buffer cimport PyBUF_C_CONTIGUOUS, PyBuffer_Release, PyObject_GetBuffer


cdef inline void* address(object array, str dtype) except? NULL:
    """The start of an array's data. The caller keeps the array alive."""
    cdef Py_buffer view
    if array.dtype != dtype:
        raise TypeError(f"expected an array of {dtype}, not of {array.dtype}")
    PyObject_GetBuffer(array, &view, PyBUF_C_CONTIGUOUS)
    PyBuffer_Release(&view)
    return view.buf


cdef inline void* aligned_address(object spacious_bytes) except? NULL:
    """The first cache line of a byte array that has 64 bytes to spare."""
    return <void*>((<size_t>address(spacious_bytes, "uint8") + 63) & ~<size_t>63)
