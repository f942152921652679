/* -- The budget: how much device time trials may take, and when. No OpenCL calls ------------------
 *
 * Every time here is the device's, in seconds. The host's clock plays no part, so a program that
 * seldom launches seldom has trials. */

#define OCLW__TINY_KERNEL 15e-6 /* a shorter one takes no longer than launching it */
#define OCLW__WARM_UP 0.25      /* a shorter program would not repay one compile */
#define OCLW__TRIAL_SHARE 0.045 /* 5% is promised, and a trial can outlast its estimate */
#define OCLW__STEP 2e-3         /* trials before one launch, unless the first alone is longer */
#define OCLW__SAMPLE_INTERVAL 0.1
#define OCLW__SHORTEST_COMPILE 0.01

typedef struct {
    double seconds;     /* that the user's launches have taken, by estimate */
    double spent;       /* on trials */
    double stalled;     /* by compiles that the driver made on the way to a trial */
    double pace;        /* of one launch; 0 until two samples have been timed */
    double gain;        /* the plain kernel's time over the winner's; 1 if there is none */
    double last_sample; /* the latest sample's time; 0 before the first */
    double unpriced;    /* the number of launches made before there was a pace */
    double resume;      /* no trial runs until `seconds` has reached this */
    double missed;      /* how far launches that the search does not cover outweigh the others */
    double restarts;    /* the number of searches before this one */
} oclw__ledger;

static bool oclw__ledger_tiny(const oclw__ledger *ledger) {
    return ledger->pace > 0 && ledger->pace * ledger->gain < OCLW__TINY_KERNEL;
}

static void oclw__ledger_count(oclw__ledger *ledger, bool covered) {
    if (ledger->pace <= 0) ledger->unpriced++;
    if (ledger->pace <= 0 || oclw__ledger_tiny(ledger)) return;
    ledger->seconds += ledger->pace;
    ledger->missed = OCLW__MAX(ledger->missed + (covered ? -ledger->pace : ledger->pace), 0);
}

/* The shorter of two samples counts, as either may have met a cold cache or a busy machine. */
static void oclw__ledger_price(oclw__ledger *ledger, double sample) {
    sample = OCLW__MAX(sample, 1e-9);
    ledger->pace = OCLW__MIN(ledger->last_sample, sample);
    ledger->last_sample = sample;
    if (ledger->pace <= 0) return;
    if (!oclw__ledger_tiny(ledger)) ledger->seconds += ledger->unpriced * ledger->pace;
    ledger->unpriced = 0;
}

/* How many launches take this long, from 1 to `most`. */
static uint64_t oclw__ledger_launches(const oclw__ledger *ledger, double seconds, uint64_t most) {
    if (ledger->pace <= 0) return 1;
    return seconds / ledger->pace >= (double)most ? most : 1 + (uint64_t)(seconds / ledger->pace);
}

static double oclw__doubled(double value, double times) {
    return value * (double)(UINT64_C(1) << (unsigned)OCLW__MIN(times, 40));
}

/* How long a fact must have held for a search to assume it, and how long launches must have missed
 * for another search to begin. It doubles each time, which bounds the builds. */
static double oclw__ledger_patience(const oclw__ledger *ledger) {
    return oclw__doubled(OCLW__WARM_UP, ledger->restarts);
}

/* `step` is what the trials before this same launch have been estimated to take. */
static bool oclw__ledger_affords(const oclw__ledger *ledger, double step, double estimate) {
    if (step > 0 ? step + estimate > OCLW__STEP : ledger->seconds < ledger->resume) return false;
    return ledger->spent + estimate <= OCLW__TRIAL_SHARE * ledger->seconds;
}

/* Some drivers compile when a build first runs in some groups, and every queue waits for that. Such
 * stalls get a share of their own, so that one does not put off the cheap trials that follow. */
static bool oclw__ledger_affords_stall(const oclw__ledger *ledger) {
    return ledger->stalled <= OCLW__TRIAL_SHARE * ledger->seconds;
}

/* A trial has taken `span` from its first command to its last, and its kernels `runs`. Returns
 * what its copies and surveys took. */
static double oclw__ledger_settle(oclw__ledger *ledger, double estimate, double runs, double span,
                                  bool may_compile) {
    double rest = OCLW__MAX(span - runs, 0), expected = OCLW__MAX(estimate - runs, 0);
    if (may_compile && rest > expected + OCLW__SHORTEST_COMPILE) {
        ledger->stalled += rest - expected;
        rest = expected;
    }
    ledger->spent += runs + rest - estimate;
    return rest;
}

static void oclw__ledger_pause(oclw__ledger *ledger, double seconds) {
    ledger->resume = OCLW__MAX(ledger->resume, ledger->seconds + seconds);
}

/* Pays for a trial, and puts off the next until launches have run four times as long. So a share
 * that has been saved up is not spent in one frame of an interactive program. */
static void oclw__ledger_charge(oclw__ledger *ledger, double seconds) {
    ledger->spent += seconds;
    ledger->resume = OCLW__MAX(ledger->resume, ledger->seconds) + 4 * seconds;
}

/* A band should be short, but fill the device several times over if its time is to be typical. */
static uint32_t oclw__band_count(const oclw__limits *limits, unsigned dims, const size_t global[3],
                                 double pace) {
    size_t most = oclw__product(global) / (limits->units * 8192);
    most = OCLW__MIN(most, global[dims - 1] / oclw__tallest(dims));
    most = OCLW__MIN(most, OCLW__MAX_BANDS);
    uint32_t bands = 1;
    while (bands < most && pace / bands > OCLW__STEP / 2) bands++;
    return bands;
}

/* Narrows a range to one of its bands, which lie along the last dimension. They begin at multiples
 * of `usual`, the untuned groups' side, and of every side that a search tries. */
static void oclw__band_narrow(oclw__ndrange *ndrange, unsigned dims, size_t usual, uint32_t band,
                              uint32_t bands) {
    size_t *length = &ndrange->global[dims - 1], unit = oclw__tallest(dims);
    while (unit % usual) unit += oclw__tallest(dims);
    size_t units = *length / unit;
    if (units < bands) return;
    size_t start = (size_t)((uint64_t)units * band / bands) * unit;
    size_t end = (size_t)((uint64_t)units * (band + 1) / bands) * unit;
    ndrange->offset[dims - 1] += start;
    *length = (band + 1 == bands ? *length : end) - start;
}
