/* Allocation, and OpenCL's conventions for results. */
#include "internal.h"

/* A layer that carried on without its records would give wrong verdicts. */
static void *required(void *block) {
    if (block) return block;
    (void)fputs("strict layer: out of memory\n", stderr);
    abort();
}

void *allocate(size_t size) { return required(calloc(1, size ? size : 1)); }

void *duplicate(const void *bytes, size_t size) {
    void *copy = allocate(size);
    if (size) memcpy(copy, bytes, size);
    return copy;
}

void *grow(void *items, size_t count, size_t *capacity, size_t item_size) {
    if (count < *capacity) return items;
    *capacity = count ? 2 * count : 2;
    return required(realloc(items, *capacity * item_size));
}

cl_int give_info(const void *bytes, size_t size, INFO_PARAMETERS) {
    if (value && room < size) return CL_INVALID_VALUE;
    if (value && size) memcpy(value, bytes, size);
    if (size_ret) *size_ret = size;
    return CL_SUCCESS;
}

void *give_handle(void *handle, cl_int error, cl_int *error_ret) {
    if (error_ret) *error_ret = error;
    return handle;
}
