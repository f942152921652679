/* -- Pins: wraps that no kernel sees --------------------------------------------------------------
 *
 * On NVIDIA's and AMD's discrete GPUs a CL_MEM_USE_HOST_PTR object locks its pages. Ordinary
 * transfers from and to them then skip a staging copy, and are four to seven times as fast. */

typedef struct {
    oclw_device *device;
    cl_mem mem;   /* NULL if there is none */
    void *mapped; /* for the quirk pins_need_map; else NULL */
} oclw__pin;

static bool oclw__may_pin(const oclw_device *device, const void *host, size_t size) {
    oclw__wrap_use use = oclw__wrap_use_of(device, host, size, false);
    return use == OCLW__WRAP_CACHES || use == OCLW__WRAP_PINS;
}

/* A pin only saves time, so a failure just leaves it empty. The device has its context. */
static oclw__pin oclw__pin_make(oclw_device *device, void *host, size_t size, cl_mem_flags access) {
    oclw__pin pin = {device, NULL, NULL};
    oclw_queue *queue =
        device->quirks.pins_need_map ? oclw__own_queue(device, OCLW__DOWNLOADS) : NULL;
    pin.mem =
        oclw__cl.CreateBuffer(device->context, access | CL_MEM_USE_HOST_PTR, size, host, NULL);
    /* Mapping one byte makes the driver count the whole object as mapped, and moves nothing. */
    if (pin.mem && queue)
        pin.mapped =
            oclw__cl.EnqueueMapBuffer(queue->handle, pin.mem, CL_TRUE,
                                      CL_MAP_WRITE_INVALIDATE_REGION, 0, 1, 0, NULL, NULL, NULL);
    return pin;
}

/* No transfer is using its pages. */
static void oclw__pin_release(oclw__pin *pin) {
    if (pin->mapped) {
        cl_command_queue queue = oclw__own_queue(pin->device, OCLW__DOWNLOADS)->handle;
        (void)oclw__cl.EnqueueUnmapMemObject(queue, pin->mem, pin->mapped, 0, NULL, NULL);
        (void)oclw__finish(pin->device, queue);
    }
    if (pin->mem) oclw__cl.ReleaseMemObject(pin->mem);
    memset(pin, 0, sizeof *pin);
}
