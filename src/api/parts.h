/* == Partitioned launches =========================================================================
 *
 * Cuts the range along its last dimension into parts, which flow through upload, kernel and
 * download at once, on every device, inside a memory budget. Each part is a launch of its own: its
 * ids start at 0, and so do its pieces of the split buffers. Other buffers go whole to every part,
 * and must be read-only. The results are the plain launch's, unless the kernel uses its size or its
 * groups along the last dimension.
 *
 *     oclw_launch_parts(k, &(oclw_parts_desc){.global = oclw_1d(n)},
 *                       OCLW_ARGS(oclw_split(OCLW_ARG(y), sizeof(float), 0), oclw_part_offset()));
 *
 * A plain launch takes the same arguments, as one part that covers the range. */

/* Splits OCLW_ARG(b), oclw_in(b) or oclw_out(b) into `step` bytes for each index of the last
 * dimension. A read-only one may have a halo: up to that many more steps on each side, as far as
 * the buffer has them. The part's own first step is then at index min(offset, halo). */
OCLW_API oclw_arg oclw_split(oclw_arg buffer, size_t step, size_t halo);
/* Numbers: where the part starts in the last dimension, and its length there. */
OCLW_API oclw_arg oclw_part_offset(void);
OCLW_API oclw_arg oclw_part_count(void);

typedef struct {
    oclw_range global, local;
    bool pad;
    oclw_device *const *devices; /* default: all; a slower one joins only where it saves time */
    size_t device_count;
    uint64_t budget;        /* bytes of memory on each device; default: half of it */
    oclw_progress progress; /* counts steps */
} oclw_parts_desc;

/* Blocks, and leaves the results with the host. A failure names the device and the steps not done,
 * and like a cancellation marks the written buffers. */
OCLW_API oclw_status oclw_launch_parts(oclw_kernel *kernel, const oclw_parts_desc *desc,
                                       oclw_args args);
