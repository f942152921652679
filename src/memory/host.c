/* -- Host memory: aligned for wrapping, and pinned where that speeds up transfers -------------- */

#define OCLW__PAGE ((size_t)4096)

/* Returns page-aligned memory inside `*allocation`, after `header` bytes. */
static unsigned char *oclw__alloc_pages(oclw_runtime *rt, size_t header, size_t size,
                                        void **allocation) {
    size_t total;
    *allocation = oclw__mul_add(size, 1, header + OCLW__PAGE, &total)
                      ? oclw__alloc_raw(&rt->heap, total)
                      : NULL;
    if (!*allocation) {
        (void)OCLW__FAIL(rt, OCLW_ERROR_HOST_MEMORY,
                         "cannot allocate %zu bytes: the host is out of memory", size);
        return NULL;
    }
    unsigned char *start = (unsigned char *)*allocation + header;
    return start + (OCLW__PAGE - (uintptr_t)start % OCLW__PAGE) % OCLW__PAGE;
}

/* The header of an oclw_host_alloc. Guarded by rt->lock. */
typedef struct {
    oclw__span span; /* in rt->host_memory */
    unsigned char *memory;
    size_t size;
    bool settled, pinned; /* whether pinning has been decided, and how */
    oclw__pin pin;
} oclw__host_memory;

/* Returns whether the range lies in pinned memory of oclw_host_alloc, which must get no second
 * CL_MEM_USE_HOST_PTR object. The first device to ask pins the whole allocation if that helps it,
 * and its answer holds for all. */
static bool oclw__host_pin(oclw_device *device, const void *memory, size_t size) {
    oclw_runtime *rt = device->rt;
    oclw__lock(&rt->lock);
    oclw__host_memory *host = (oclw__host_memory *)oclw__span_find(
        rt->host_memory, oclw__extent_at((uintptr_t)memory, size));
    bool pins = host && !host->settled && oclw__may_pin(device, host->memory, host->size);
    bool pinned = pins || (host && host->pinned);
    if (host) host->settled = true;
    if (pins) host->pinned = true;
    oclw__unlock(&rt->lock);
    if (!pins) return pinned;

    oclw__pin pin = oclw__pin_make(device, host->memory, host->size, CL_MEM_READ_WRITE);
    oclw__lock(&rt->lock);
    host->pin = pin;
    host->pinned = pin.mem != NULL;
    oclw__unlock(&rt->lock);
    return pin.mem != NULL;
}

/* rt->lock is not held, and the header is out of the tree. */
static void oclw__host_destroy(oclw_runtime *rt, oclw__host_memory *host) {
    oclw__pin_release(&host->pin);
    oclw__free(&rt->heap, host);
}

OCLW_API void *oclw_host_alloc(oclw_runtime *rt, size_t size) {
    void *allocation;
    if (OCLW__ENTER(rt)) return NULL;
    size = OCLW__MAX(size, 1);
    unsigned char *memory = oclw__alloc_pages(rt, sizeof(oclw__host_memory), size, &allocation);
    if (!memory) return NULL;
    oclw__host_memory *host = (oclw__host_memory *)memset(allocation, 0, sizeof *host);
    host->memory = memory;
    host->size = size;
    oclw__lock(&rt->lock);
    oclw__span_add(&rt->host_memory, &host->span, oclw__extent_at((uintptr_t)memory, size), host);
    oclw__unlock(&rt->lock);
    return memory;
}

OCLW_API oclw_status oclw_host_free(oclw_runtime *rt, void *memory) {
    if (!memory) return oclw_error_status();
    OCLW__TRY(OCLW__ENTER(rt));
    oclw__lock(&rt->lock);
    oclw__host_memory *host = (oclw__host_memory *)oclw__span_find(
        rt->host_memory, oclw__extent_at((uintptr_t)memory, 1));
    if (host && host->memory != memory) host = NULL;
    bool wrapped = host && oclw__array_next(rt, host->span.at, NULL);
    if (host && !wrapped) oclw__span_remove(&rt->host_memory, &host->span);
    oclw__unlock(&rt->lock);
    if (!host || wrapped)
        return OCLW__FAIL(rt, OCLW_ERROR_INVALID, "cannot free the host memory at %p: %s", memory,
                          host ? "it is still wrapped; free its buffers first"
                               : "it is not from this runtime's oclw_host_alloc");
    oclw__host_destroy(rt, host);
    return OCLW_OK;
}
