/* -- Where launches meet the tuning layer, which comes after this one -------------------------- */

struct oclw__instance;
struct oclw__launch;

/* Part of every instance. */
typedef struct {
    struct oclw__learner *learner; /* NULL unless it is a user's kernel as it was written */
    oclw__atomic asked;            /* nonzero once oclw_kernel_tune has an answer for it */
} oclw__learnt;

/* Part of every prepared launch. */
typedef struct {
    size_t unwatched; /* launches to come that the tuner need not see */
    bool any_range;   /* `unwatched` holds even if it is prepared for a new range */
} oclw__launch_memo;

/* Set up and free `learnt`, for a kernel's plain instance while no other thread can see it. The
 * second accepts a NULL instance. */
static oclw_status oclw__adapt_open(oclw_program *program, struct oclw__instance *instance);
static void oclw__adapt_close(oclw_program *program, struct oclw__instance *instance);

/* Submits a launch that has been prepared and rebound, by the best plan that is known for it. */
static oclw_status oclw__adapt_submit(struct oclw__launch *launch, const oclw_command_desc *desc);
