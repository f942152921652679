/* -- Slots: what each argument of a cl_kernel was last set to -------------------------------------
 *
 * They spare setting an argument again, and show which kernels still name a memory object that is
 * to be released. That search must not grow with the number of kernels. So a device counts the
 * blocks that it makes, and keeps its kernels in the order of the count at their last launch: those
 * that have not run since a block was made cannot name it. */

typedef struct {
    cl_mem mem;
    uint64_t bits;
    size_t size; /* 0 if nothing is known */
} oclw__slot;

typedef struct {
    oclw__link link;    /* in device->slots */
    oclw__atomic epoch; /* device->epoch at its last launch; changed under the device's lock */
    oclw__mutex lock;   /* held from the first argument to the enqueue */
    cl_kernel kernel;
    oclw__slot *items;
    size_t count;
} oclw__slots;

/* Comes between oclw__operation_begin and setting any argument. No queue or kernel is locked. */
static inline void oclw__slots_touch(oclw__slots *slots, oclw_device *device) {
    if (oclw__atomic_get(&slots->epoch) == oclw__atomic_get(&device->epoch)) return;
    oclw__lock(&device->lock);
    oclw__list_remove(&device->slots, &slots->link);
    oclw__list_add(&device->slots, &slots->link);
    oclw__atomic_add(&slots->epoch,
                     oclw__atomic_get(&device->epoch) - oclw__atomic_get(&slots->epoch));
    oclw__unlock(&device->lock);
}

/* Releases an object of a block that was made in the epoch `born`. Some drivers keep an object
 * alive while a kernel names it, and any may reuse its address. */
static void oclw__mem_release(oclw_device *device, cl_mem mem, long born, bool is_image) {
    static const oclw__slot unknown = OCLW__ZERO;
    cl_mem none = NULL;
    bool clears = !is_image && !device->quirks.refuses_null_buffer;
    oclw__lock(&device->lock);
    OCLW__EACH (oclw__slots, slots, device->slots) {
        long epoch = oclw__atomic_get(&slots->epoch);
        if (epoch && epoch < born) break;
        oclw__lock(&slots->lock);
        for (cl_uint i = 0; i < slots->count; i++) {
            if (slots->items[i].mem != mem) continue;
            if (clears) (void)oclw__cl.SetKernelArg(slots->kernel, i, sizeof(cl_mem), &none);
            slots->items[i] = unknown;
        }
        oclw__unlock(&slots->lock);
    }
    oclw__unlock(&device->lock);
    oclw__cl.ReleaseMemObject(mem);
}
