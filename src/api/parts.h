/* == Partitioned launches =========================================================================
 *
 * Cuts the range along its last dimension into parts, which flow through upload, kernel and
 * download at once, on every device, inside a memory budget. The kernel needs no change: it sees
 * the ids and sizes of the plain launch, and indexes a split buffer as a whole one. Other buffers
 * go whole to every part, and must be read-only.
 *
 *     oclw_launch_parts(k, &(oclw_parts_desc){.global = oclw_1d(n)},
 *                       OCLW_ARGS(oclw_split(OCLW_ARG(y), sizeof(float), 0), 2.0));
 *
 * A kernel that cannot safely be divided, such as one with no source, runs as one part with a
 * warning if that fits, and is otherwise refused. A plain launch takes the same arguments. */

/* Declares that the work-items with index i in the last dimension use only bytes i * step up to
 * (i + 1) * step of OCLW_ARG(b), oclw_in(b) or oclw_out(b). So in 2D a step is a whole row, and in
 * 3D a whole plane. If the buffer is read-only, they may also read `halo` more steps on each side.
 * OCLW_CHECK finds a kernel that reaches further. */
OCLW_API oclw_arg oclw_split(oclw_arg buffer, size_t step, size_t halo);

typedef struct {
    oclw_range global, local;
    bool pad;
    oclw_device *const *devices; /* default: all; a slower one joins only where it saves time */
    size_t device_count;
    uint64_t budget;        /* bytes of memory on each device; default: half of it */
    oclw_progress progress; /* counts steps */
} oclw_parts_desc;

/* Blocks, and leaves the results with the host. After a failure or a cancellation, the written
 * buffers are marked. A failure's message names the device, and the steps that were not done. */
OCLW_API oclw_status oclw_launch_parts(oclw_kernel *kernel, const oclw_parts_desc *desc,
                                       oclw_args args);
