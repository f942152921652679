/* == Profiling ================================================================================= */

typedef enum { OCLW_PROFILE_KERNEL, OCLW_PROFILE_TRANSFER, OCLW_PROFILE_BUILD } oclw_profile_kind;

typedef struct {
    oclw_profile_kind kind;
    const char *name; /* a kernel, a kind of transfer or a program; lasts until oclw_close */
    uint64_t calls, bytes;
    uint64_t cache_hits; /* of builds */
    double seconds;      /* on the device, or on the host for builds */
} oclw_profile_row;

/* Stores up to `capacity` rows, longest first, and returns how many there are. They cover the work
 * that has been waited for. The runtime must have been opened with profiling or a trace. */
OCLW_API size_t oclw_profile_query(oclw_runtime *rt, oclw_profile_row *rows, size_t capacity);
