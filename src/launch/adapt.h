/* -- What a kernel has learnt about running faster --------------------------------------------- */

/* What a tuning found. The cache keeps it as it is, followed by the variant's options, so it has
 * one layout in 32-bit and 64-bit processes. */
typedef struct {
    uint64_t launch; /* a hash of the launch that it was tried on */
    uint64_t search; /* and of all that was asked */
    uint64_t dims, local[3];
    uint64_t shaped; /* nonzero unless that is what the range would get anyway */
    double seconds, untuned_seconds;
} oclw__winner;

/* Part of every instance, and guarded by the lock of its slots. */
typedef struct {
    oclw__atomic tunings; /* winners so far; spares other launches the lock */
    oclw__winner winner;
    struct oclw__instance *best; /* the winning variant, or itself; NULL if it was not tuned */
} oclw__learnt;

/* Part of every prepared launch, and zeroed whenever its range changes. */
typedef struct {
    long tunings; /* `winner` and `best` are copies from when there had been so many */
    oclw__winner winner;
    struct oclw__instance *best;
} oclw__launch_memo;

/* Called for a kernel's plain instance, before any other thread can see it. */
static void oclw__adapt_open(oclw_program *program, struct oclw__instance *instance);
