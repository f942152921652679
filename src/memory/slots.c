/* -- Slots: what each argument of a cl_kernel was last set to -------------------------------------
 *
 * Slots spare setting an argument again, and show which kernels still name a memory object that is
 * about to be released.
 *
 * That search must not grow with the number of kernels. So a device counts the blocks that it has
 * made; the count is its epoch. It lists its kernels by the epoch of their last launch, newest
 * first, and the search stops at the first that has not run since the block was made. */

typedef struct {
    cl_mem mem;
    uint64_t bits;
    size_t size; /* the tag of an oclw__value; 0 if nothing is known */
} oclw__slot;

typedef struct {
    oclw__link link;    /* in device->slots */
    oclw__atomic epoch; /* device->epoch at its last launch; changed under the device's lock */
    oclw__mutex lock;   /* held from the first argument to the enqueue */
    cl_kernel kernel;
    oclw__slot *items;
    size_t count;
    const void *setter; /* the steady launch that has set them all, if none has changed since */
} oclw__slots;

/* Moves a kernel that is about to run to the front of the list. It comes after any
 * block is made for the launch, and before any argument is set. No queue or kernel is locked. */
static inline void oclw__slots_touch(oclw__slots *slots, oclw_device *device) {
    if (oclw__atomic_get(&slots->epoch) == oclw__atomic_get(&device->epoch)) return;
    oclw__lock(&device->lock);
    oclw__list_remove(&device->slots, &slots->link);
    oclw__list_add(&device->slots, &slots->link);
    oclw__atomic_set(&slots->epoch, oclw__atomic_get(&device->epoch));
    oclw__unlock(&device->lock);
}

/* Releases a memory object of a block that was made in the epoch `born`, after clearing the slots
 * that name it. Some drivers keep an object alive while a kernel names it, and any may give its
 * address to a new object, which would then seem to be set already. */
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
            slots->setter = NULL;
        }
        oclw__unlock(&slots->lock);
    }
    oclw__unlock(&device->lock);
    oclw__cl.ReleaseMemObject(mem);
}
