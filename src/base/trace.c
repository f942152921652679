/* -- The trace and the profile ------------------------------------------------------------------
 */
#include "json.c"


typedef struct {
    oclw_profile_kind kind;
    const char *name, *label, *reason; /* the last two may be NULL */
    uint64_t bytes, start, end;        /* times are by oclw__now */
    unsigned track;                    /* 0 is the host */
    bool cache_hit;
    bool continued; /* a further piece of one launch: its time counts, but not as a call */
} oclw__record;

static oclw_status oclw__trace_open(oclw_runtime *rt, const oclw_desc *desc) {
    (void)rt, (void)desc;
    return OCLW_OK;
}

static void oclw__trace_close(oclw_runtime *rt) { (void)rt; }

static unsigned oclw__trace_track(oclw_runtime *rt, const char *device, const char *label) {
    (void)rt, (void)device, (void)label;
    return 0;
}

static void oclw__trace_add(oclw_runtime *rt, const oclw__record *record) {
    (void)rt, (void)record;
}
