/* -- The search: what to try next and what has won, with no OpenCL calls --------------------------
 *
 * A search takes each build in turn. The build first meets the best candidate so far in a duel.
 * If it is the first sound one, or a variant, its shapes are then screened, and the most promising
 * get duels too. Only a duel can change the best candidate, and it takes the plain kernel's bits
 * over the whole range and several clear wins.
 *
 * The search hands out trials in waves. Those of one wave may all be in flight at once, and the
 * next wave is planned when the last is reported. Its state is plain data, which the cache keeps.
 */

/* Builds, in the order in which they are tried. All but the last two are tailored, and have a guard
 * if the range calls for one. */
enum {
    OCLW__BUILD_ALL_FACTS, /* restrict and constants */
    OCLW__BUILD_RESTRICT,  /* for when constants change the bits, or cost time */
    OCLW__BUILD_GUARD,
    OCLW__BUILD_PLAIN,
    OCLW__BUILD_VARIANTS /* the first of those that oclw_kernel_tune was given */
};

typedef struct {
    uint32_t build;
    oclw__group group;
} oclw__candidate;

/* What equal results prove, which depends on the data. */
typedef enum {
    OCLW__BLANK,  /* nothing: they are zeros, infinities, or all alike */
    OCLW__VARIED, /* that the right items ran; but no arithmetic had to round */
    OCLW__ROUNDED /* that the arithmetic is the same too */
} oclw__evidence;

typedef enum {
    OCLW__RAN,
    OCLW__UNFIT,    /* there is no such build, or it cannot run in such groups */
    OCLW__REJECTED, /* the driver refused it, or its results differ */
    OCLW__VOID      /* something else went wrong, so the trial is to be repeated */
} oclw__ending;

typedef struct {
    oclw__ending ending;
    oclw__evidence evidence; /* of a check */
    double seconds;
    double best_seconds; /* 0 if the best candidate did not run this time */
} oclw__trial_result;

/* A trial's state. */
enum { OCLW__WAITING, OCLW__IN_FLIGHT, OCLW__REPORTED_ON };

/* One timed run of a candidate, on copies of the arguments. */
typedef struct {
    oclw__candidate candidate;
    uint32_t band;   /* which part of the range */
    uint32_t paired; /* time the best candidate too, even if its time is known */
    uint32_t checks; /* run the plain kernel too, and compare the results */
    uint32_t fresh;  /* the candidate has not run before */
    uint32_t state;
} oclw__trial;

typedef struct {
    oclw__shape_space space;
    uint32_t tailored; /* a bit for each tailored build that there is */
    uint32_t variants;
    uint32_t bands;    /* the parts into which the range is divided, to keep trials short */
    uint32_t typical;  /* the band on which shapes are screened */
    uint32_t thorough; /* somebody asked for it, and waits: spare no runs, and trust the data */
} oclw__search_rules;

#define OCLW__MAX_BANDS 16
#define OCLW__CLEAR_WIN 0.97 /* of the best candidate's time */
#define OCLW__LARGE_WIN 0.75 /* beyond noise, so two suffice */
#define OCLW__CLEAR_WINS 5
#define OCLW__MAX_SHAPES 40

typedef struct {
    double seconds, best_seconds;
} oclw__pair;

typedef struct {
    oclw__candidate challenger;
    uint32_t rounds, evidence, ending, unused;
    oclw__pair times[OCLW__MAX_BANDS + OCLW__CLEAR_WINS];
} oclw__duel;

typedef struct {
    oclw__group group;
    uint32_t runs;
    uint32_t out, duelled; /* it cannot run; it has had its chance */
    oclw__pair least;
} oclw__screened;

typedef enum { OCLW__OPENING, OCLW__SCREENING, OCLW__CHALLENGING, OCLW__ENDED } oclw__phase;

typedef struct {
    oclw__search_rules rules;
    oclw__candidate best;
    uint32_t phase, build;
    uint32_t screened;  /* some build other than a variant has had its shapes screened */
    uint32_t doubts;    /* a build was passed over for want of evidence */
    uint32_t setbacks;  /* duels that blank data have spoilt, and void trials */
    uint32_t adoptions; /* times that `best` has changed */
    uint32_t tried, rejected;
    uint32_t trial_count, shape_count;
    double gain;      /* the plain kernel's time over the best candidate's */
    double reference; /* the best candidate's latest time on the typical band */
    oclw__trial wave[OCLW__MAX_BANDS + OCLW__CLEAR_WINS];
    oclw__duel duel;
    oclw__screened shapes[OCLW__MAX_SHAPES];
} oclw__search;

static bool oclw__assumes_facts(uint32_t build) { return build < OCLW__BUILD_GUARD; }
static bool oclw__is_tailored(uint32_t build) { return build < OCLW__BUILD_PLAIN; }

static double oclw__ratio(const oclw__pair *pair) {
    return pair->best_seconds > 0 ? pair->seconds / pair->best_seconds : 1;
}

static oclw__screened *oclw__screened_find(oclw__search *search, const oclw__group *group) {
    for (uint32_t i = 0; i < search->shape_count; i++)
        if (oclw__group_equal(&search->shapes[i].group, group)) return &search->shapes[i];
    return NULL;
}

static void oclw__wave_add(oclw__search *search, oclw__candidate candidate, uint32_t band,
                           bool paired, bool checks) {
    const oclw__screened *shape = oclw__screened_find(search, &candidate.group);
    bool fresh = search->phase == OCLW__OPENING ? !search->duel.rounds : !shape || !shape->runs;
    oclw__trial trial = {candidate, band, paired, checks, fresh, OCLW__WAITING};
    OCLW_ASSERT(search->trial_count < OCLW__COUNT(search->wave));
    search->wave[search->trial_count++] = trial;
}

/* -- Duels -- */

/* Plans rounds until there are `until`. The first ones check a band each. */
static void oclw__duel_extend(oclw__search *search, uint32_t until) {
    const oclw__search_rules *rules = &search->rules;
    for (uint32_t round = search->duel.rounds; round < until; round++)
        oclw__wave_add(search, search->duel.challenger, (rules->typical + round) % rules->bands,
                       true, round < rules->bands);
}

static void oclw__duel_begin(oclw__search *search, oclw__phase phase, oclw__group group) {
    memset(&search->duel, 0, sizeof search->duel);
    search->duel.challenger.build = search->build;
    search->duel.challenger.group = group;
    search->phase = phase;
    oclw__duel_extend(search, 1);
}

/* The challenger's time over the best candidate's. Up to two of its worst rounds are left out if
 * they can be spared, since the driver may have been compiling, or the machine busy. */
static double oclw__duel_ratio(const oclw__duel *duel, uint32_t needed_rounds) {
    uint32_t spare = duel->rounds > needed_rounds ? (duel->rounds - needed_rounds + 1) / 2 : 0;
    oclw__pair sum = {0, 0};
    for (uint32_t i = 0; i < duel->rounds; i++) {
        double own = oclw__ratio(&duel->times[i]);
        uint32_t worse = 0;
        for (uint32_t j = 0; j < duel->rounds; j++)
            worse +=
                j < i ? oclw__ratio(&duel->times[j]) >= own : oclw__ratio(&duel->times[j]) > own;
        if (worse < OCLW__MIN(spare, 2)) continue;
        sum.seconds += duel->times[i].seconds;
        sum.best_seconds += duel->times[i].best_seconds;
    }
    return oclw__ratio(&sum);
}

static uint32_t oclw__duel_wins(const oclw__duel *duel, double margin) {
    uint32_t wins = 0;
    for (uint32_t i = 0; i < duel->rounds; i++) wins += oclw__ratio(&duel->times[i]) <= margin;
    return wins;
}

typedef enum { OCLW__ONGOING, OCLW__WON, OCLW__BEATEN, OCLW__UNSOUND } oclw__verdict;

static oclw__evidence oclw__evidence_needed(const oclw__search *search) {
    if (oclw__assumes_facts(search->build)) return OCLW__ROUNDED;
    return search->rules.thorough && !oclw__is_tailored(search->build) ? OCLW__BLANK : OCLW__VARIED;
}

/* The data have proved too little so far. If that is not final, this plans more trials. */
static oclw__verdict oclw__duel_unproven(oclw__search *search) {
    oclw__duel *duel = &search->duel;
    if (duel->evidence == OCLW__BLANK && duel->rounds < search->rules.bands) {
        oclw__duel_extend(search, search->rules.bands);
        return OCLW__ONGOING;
    }
    if (duel->evidence == OCLW__BLANK && !search->rules.thorough) {
        search->setbacks++;
        oclw__duel_begin(search, (oclw__phase)search->phase, duel->challenger.group);
        return OCLW__ONGOING;
    }
    /* The other builds that need as much would fare no better. */
    if (!oclw__assumes_facts(search->best.build)) search->doubts = true;
    search->rules.tailored &= duel->evidence == OCLW__BLANK ? 0 : 1u << OCLW__BUILD_GUARD;
    return OCLW__UNSOUND;
}

/* Decides the duel, or plans more rounds. */
static oclw__verdict oclw__duel_judge(oclw__search *search, double *ratio) {
    const oclw__duel *duel = &search->duel;
    if (duel->ending != OCLW__RAN) return OCLW__UNSOUND;
    if (duel->evidence < (uint32_t)oclw__evidence_needed(search))
        return oclw__duel_unproven(search);

    uint32_t least = OCLW__MAX(search->rules.bands, 2), most = least + OCLW__CLEAR_WINS;
    uint32_t wins = oclw__duel_wins(duel, OCLW__CLEAR_WIN);
    *ratio = oclw__duel_ratio(duel, least);
    bool again = wins >= OCLW__CLEAR_WINS ||
                 (wins >= 2 && oclw__duel_wins(duel, OCLW__LARGE_WIN) == duel->rounds);
    if (duel->rounds >= least && again && wins * 2 > duel->rounds && *ratio <= OCLW__CLEAR_WIN)
        return OCLW__WON;
    bool out_of_reach = wins + (most - duel->rounds) < OCLW__CLEAR_WINS;
    if (duel->rounds >= most || out_of_reach ||
        (!wins && duel->rounds >= 2 + search->rules.thorough))
        return OCLW__BEATEN;
    oclw__duel_extend(search, !wins                  ? duel->rounds + 1
                              : duel->rounds < least ? least
                                                     : OCLW__MIN(duel->rounds + 3, most));
    return OCLW__ONGOING;
}

static void oclw__search_adopt(oclw__search *search, double ratio) {
    search->best = search->duel.challenger;
    search->gain /= ratio;
    search->adoptions++;
    for (uint32_t i = 0; i < search->shape_count; i++)
        search->shapes[i].least.best_seconds *= ratio;
}

/* -- Screening shapes -- */

static void oclw__screen_plan(oclw__search *search, oclw__group group) {
    oclw__candidate candidate = {search->build, group};
    oclw__wave_add(search, candidate, search->rules.typical, !search->trial_count, false);
}

static void oclw__screen_new(oclw__search *search, oclw__group group) {
    if (!oclw__space_has(&search->rules.space, &group) || oclw__screened_find(search, &group) ||
        search->shape_count == OCLW__MAX_SHAPES ||
        search->trial_count >= (search->rules.space.costly ? 1 : OCLW__COUNT(search->wave)))
        return;
    oclw__screened fresh = {group, 0, false, false, {0, 0}};
    search->shapes[search->shape_count++] = fresh;
    oclw__screen_plan(search, group);
}

/* NULL if there is none. A later shape must be faster by a margin, so that noise leads nowhere. */
static oclw__screened *oclw__screened_fastest(oclw__search *search, bool duelled_too) {
    oclw__screened *fastest = NULL;
    for (oclw__screened *each = search->shapes; each < search->shapes + search->shape_count; each++)
        if (!each->out && (duelled_too || !each->duelled) &&
            (!fastest || oclw__ratio(&each->least) < 0.99 * oclw__ratio(&fastest->least)))
            fastest = each;
    return fastest;
}

/* Plans the next wave, or returns false if no shape is left that could win. */
static bool oclw__screen_continue(oclw__search *search) {
    const oclw__search_rules *rules = &search->rules;
    oclw__screened *hope = oclw__screened_fastest(search, false);
    const oclw__screened *centre = oclw__screened_fastest(search, true);
    double promise = hope ? oclw__ratio(&hope->least) : 1;
    search->phase = OCLW__SCREENING;
    /* A large gain is taken at once, since the rest of the screening may take long. */
    if (centre && promise > (rules->space.costly ? 0.9 : OCLW__LARGE_WIN)) {
        double close = 1.5 * oclw__ratio(&centre->least);
        for (const oclw__screened *each = search->shapes;
             each < search->shapes + search->shape_count && search->trial_count < OCLW__SEEDS * 2;
             each++)
            if (!each->out && !each->duelled && each->runs < 2 &&
                (rules->thorough || oclw__ratio(&each->least) < close))
                oclw__screen_plan(search, each->group);
        uint32_t known = search->shape_count;
        for (unsigned i = 0; i < OCLW__SEEDS; i++)
            oclw__screen_new(search, oclw__seed(&rules->space, i));
        bool seeding = search->shape_count > known;
        for (unsigned i = 0; i < OCLW__NEIGHBOURS && !seeding; i++)
            oclw__screen_new(search, oclw__neighbour(&rules->space, centre->group, i));
    }
    if (search->trial_count) return true;
    if (promise > OCLW__CLEAR_WIN) return false;
    hope->duelled = true;
    oclw__duel_begin(search, OCLW__CHALLENGING, hope->group);
    return true;
}

/* The build has just taken `ratio` times as long as the best candidate, in these groups. */
static bool oclw__screen_begin(oclw__search *search, oclw__group group, double ratio) {
    oclw__screened known = {
        group.side[0] ? group : search->rules.space.first, 2, false, true, {ratio, 1}};
    if (search->build < OCLW__BUILD_VARIANTS) search->screened = true;
    search->shapes[0] = known;
    search->shape_count = 1;
    return oclw__screen_continue(search);
}

static void oclw__screen_note(oclw__search *search, const oclw__trial *trial,
                              const oclw__trial_result *result) {
    oclw__screened *shape = oclw__screened_find(search, &trial->candidate.group);
    if (!shape) return;
    if (result->best_seconds > 0) search->reference = result->best_seconds;
    if (!shape->runs && result->ending != OCLW__UNFIT) search->tried++;
    if (!shape->runs || result->seconds < shape->least.seconds)
        shape->least.seconds = result->seconds;
    if (!shape->runs || search->reference < shape->least.best_seconds)
        shape->least.best_seconds = search->reference;
    shape->out = result->ending != OCLW__RAN;
    shape->runs++;
}

/* -- The order of things -- */

static bool oclw__wants_screening(const oclw__search *search) {
    return search->rules.space.most_items &&
           (!search->screened || search->build >= OCLW__BUILD_VARIANTS);
}

/* Takes up search->build, or returns false if there is nothing to try with it. */
static bool oclw__build_begin(oclw__search *search) {
    static const oclw__group own = OCLW__ZERO;
    uint32_t build = search->build;
    search->shape_count = 0;
    if (build == search->best.build)
        return oclw__wants_screening(search) && oclw__screen_begin(search, search->best.group, 1);
    if (oclw__is_tailored(build) && !(search->rules.tailored >> build & 1)) return false;
    /* A guard alone seldom beats a guard with facts, and would cost one more compile. */
    if (build == OCLW__BUILD_GUARD && oclw__assumes_facts(search->best.build)) return false;
    /* The plain kernel in its own groups is what the best candidate has beaten. */
    if (build == OCLW__BUILD_PLAIN && !search->best.group.side[0]) return false;
    oclw__duel_begin(search, OCLW__OPENING,
                     build >= OCLW__BUILD_VARIANTS ? own : search->best.group);
    return true;
}

static void oclw__search_from(oclw__search *search, uint32_t build) {
    for (search->build = build; search->build < OCLW__BUILD_VARIANTS + search->rules.variants;
         search->build++)
        if (oclw__build_begin(search)) return;
    search->phase = OCLW__ENDED;
}

/* Plans the next wave for this build, or returns false if it is done with. */
static bool oclw__build_continue(oclw__search *search) {
    if (search->phase == OCLW__SCREENING) return oclw__screen_continue(search);
    double ratio = 1;
    oclw__group group = search->duel.challenger.group;
    oclw__verdict verdict = oclw__duel_judge(search, &ratio);
    if (verdict == OCLW__ONGOING) return true;
    if (verdict == OCLW__WON) oclw__search_adopt(search, ratio);
    if (search->phase == OCLW__OPENING) {
        /* A build that is a little behind in these groups may well be ahead in others. */
        bool hopeful = ratio < 1.1 || search->build >= OCLW__BUILD_VARIANTS;
        search->tried += verdict != OCLW__UNSOUND || search->duel.ending == OCLW__REJECTED;
        return verdict != OCLW__UNSOUND && hopeful && oclw__wants_screening(search) &&
               oclw__screen_begin(search, group, verdict == OCLW__WON ? 1 : ratio);
    }
    if (verdict == OCLW__UNSOUND && oclw__is_tailored(search->build)) {
        search->screened = false; /* The fault is likely the build's, so the next gets its turn. */
        return false;
    }
    oclw__screened *shape = oclw__screened_find(search, &group);
    oclw__pair measured = {verdict == OCLW__WON ? 1 : OCLW__MAX(ratio, 1), 1};
    if (shape) shape->least = measured, shape->out = verdict == OCLW__UNSOUND;
    return oclw__screen_continue(search);
}

/* `best` is the candidate to beat, which is `gain` times as fast as the plain kernel. */
static void oclw__search_begin(oclw__search *search, const oclw__search_rules *rules,
                               oclw__candidate best, double gain) {
    OCLW_ASSERT(rules->bands >= 1 && rules->bands <= OCLW__MAX_BANDS);
    memset(search, 0, sizeof *search);
    search->rules = *rules;
    search->best = best;
    search->gain = gain;
    search->tried = 1;
    oclw__search_from(search, 0);
}

/* For a search that an earlier process left: its trials in flight will never be reported. */
static void oclw__search_resume(oclw__search *search) {
    for (size_t i = 0; i < OCLW__COUNT(search->wave); i++)
        if (search->wave[i].state == OCLW__IN_FLIGHT) search->wave[i].state = OCLW__WAITING;
}

/* The next trial to run, or NULL if the search has ended or awaits reports. */
static oclw__trial *oclw__search_next(oclw__search *search) {
    for (uint32_t i = 0; i < search->trial_count; i++)
        if (search->wave[i].state == OCLW__WAITING) return &search->wave[i];
    return NULL;
}

/* A guess at a trial's time over the best candidate's, from the runs that it has had. */
static double oclw__expected_ratio(oclw__search *search, const oclw__trial *trial) {
    const oclw__screened *shape = oclw__screened_find(search, &trial->candidate.group);
    if (search->phase != OCLW__SCREENING && search->duel.rounds)
        return oclw__duel_ratio(&search->duel, search->duel.rounds);
    return shape && shape->runs ? oclw__ratio(&shape->least) : 1;
}

/* Trials that ran must be reported in the order in which they ran. */
static void oclw__search_report(oclw__search *search, oclw__trial *trial,
                                const oclw__trial_result *result) {
    oclw__duel *duel = &search->duel;
    trial->state = result->ending == OCLW__VOID ? OCLW__WAITING : OCLW__REPORTED_ON;
    if (result->ending == OCLW__VOID) {
        search->setbacks++;
        return;
    }
    if (search->phase == OCLW__SCREENING) {
        search->rejected += result->ending == OCLW__REJECTED;
        oclw__screen_note(search, trial, result);
    } else if (duel->ending == OCLW__RAN) {
        oclw__pair times = {result->seconds, result->best_seconds};
        search->rejected += result->ending == OCLW__REJECTED;
        duel->ending = result->ending;
        duel->evidence = OCLW__MAX(duel->evidence, (uint32_t)result->evidence);
        duel->times[duel->rounds++] = times;
    }
    bool hopeless = search->phase != OCLW__SCREENING && duel->ending != OCLW__RAN;
    for (uint32_t i = 0; i < search->trial_count; i++)
        if (search->wave[i].state == OCLW__IN_FLIGHT ||
            (search->wave[i].state == OCLW__WAITING && !hopeless))
            return;
    search->trial_count = 0;
    if (!oclw__build_continue(search)) oclw__search_from(search, search->build + 1);
}
