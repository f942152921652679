/* -- Studies: finding better groups by timing the user's own launches -----------------------------
 *
 * Where the machine code does not depend on the shape of groups, a kernel that cannot tell its
 * groups gives the same bits in any. So a study lets shapes duel: four launches in a row run in the
 * best, the challenger, the challenger and the best. That order cancels work that grows, shrinks or
 * alternates. Nothing runs twice, and nobody waits: a later launch takes in the times.
 *
 * A study covers one instance's ranges whose sides lie between the same powers of two. Its launches
 * earn it credit, from which duels are paid. They never end, so a winner keeps having to win, but
 * they get rarer while nothing changes. All of this is under the base instance's cache lock. */

#define OCLW__MAX_STUDIES 16
#define OCLW__DUEL 4 /* launches */

#define OCLW__STUDY_SHARE 0.025 /* of the kernel's time, that duels may cost */
#define OCLW__STUDY_AFTER 0.02  /* seconds; a first sample may have to make a queue */
#define OCLW__TOO_SHORT 20e-6   /* seconds, for a launch to gain anything */

/* A challenger that wins 8 points in a row becomes the best. A duel counts 4 if the work was
 * steady, and else 1, so that chance seldom crowns a shape. */
#define OCLW__POINTS_TO_WIN 8

/* What the cache keeps of a study, as it is. So it has no pointer and no size_t. */
typedef struct {
    uint64_t key;
    uint32_t best[3];
    uint32_t turn;   /* the challenger: 0 is the shape by rule, and the others are moves */
    uint32_t points; /* that it has won */
    uint32_t losses; /* of all challengers since the best won, or the work changed */
    double pace;     /* seconds of a launch in the best shape; 0 if none has been timed */
    double credit;   /* seconds */
} oclw__lesson;

typedef struct oclw__study {
    oclw__lesson lesson;
    bool used;         /* in this process */
    uint64_t began;    /* by the host's clock */
    uint64_t launches; /* that have not earned their credit yet */
    uint64_t next;     /* the number of those at which there is something to do */
    uint64_t since;    /* 0 before its first duel; then 1 + the launches since the last began */
    size_t challenger[3];
    unsigned taken, wanted; /* samples: a duel's, or one for the pace alone */
    cl_event samples[OCLW__DUEL];
    size_t items[OCLW__DUEL];
} oclw__study;

struct oclw__studies {
    oclw__study items[OCLW__MAX_STUDIES];
    bool worth_saving;
};

static void oclw__studies_save(oclw__instance *base) {
    oclw__lesson lessons[OCLW__MAX_STUDIES];
    for (size_t i = 0; i < OCLW__MAX_STUDIES; i++) lessons[i] = base->studies->items[i].lesson;
    oclw__note_store(base->program, base->device, base->info.name, lessons, sizeof lessons);
    base->studies->worth_saving = false;
}

/* Without the memory or the note, the kernel only keeps its first groups, or learns again. */
static struct oclw__studies *oclw__studies_of(oclw__instance *base) {
    const oclw_allocator *heap = &base->device->rt->heap;
    if (base->studies) return base->studies;
    base->studies = OCLW__NEW(heap, struct oclw__studies, 1);
    oclw__text note = oclw__text_new(heap);
    if (base->studies && oclw__note_load(base->program, base->device, base->info.name, &note) &&
        note.size == OCLW__MAX_STUDIES * sizeof(oclw__lesson))
        for (size_t i = 0; i < OCLW__MAX_STUDIES; i++)
            memcpy(&base->studies->items[i].lesson, note.data + i * sizeof(oclw__lesson),
                   sizeof(oclw__lesson));
    oclw__text_free(&note);
    return base->studies;
}

/* The study for a launch that has been planned by rule, or NULL if it may have none. */
static oclw__study *oclw__study_for(const oclw__launch *launch) {
    oclw__instance *base = launch->instance;
    const oclw__edits *edits = launch->plan.instance->edits;
    if (!base->device->quirks.shapes_keep_code || !base->device->rt->adapts ||
        launch->plan.ragged || !oclw__groups_unseen(launch, base) ||
        (base->signature->reach & OCLW__REACH_ORDER) || launch->plan.pad ||
        !oclw__ids_are_small(launch) || !oclw__studies_of(base))
        return NULL;
    /* The edits matter here only as far as they change the range. */
    uint64_t key = (uint64_t)(edits->bundle[0] * 16 + edits->bundle[1]) * 4 + launch->dims;
    for (unsigned d = 0; d < 3; d++) {
        key <<= 6;
        for (size_t side = launch->asked.global[d]; side; side >>= 1) key++;
    }
    oclw__study *study = NULL, *studies = base->studies->items;
    for (oclw__study *each = studies; each < studies + OCLW__MAX_STUDIES; each++) {
        if (each->lesson.key == key) {
            study = each;
            break;
        }
        if (!each->used && (!study || each->lesson.pace < study->lesson.pace)) study = each;
    }
    if (!study || study->used) return study;
    if (study->lesson.key != key) memset(study, 0, sizeof *study);
    study->lesson.key = key;
    study->used = true;
    study->began = oclw__now();
    study->next = 2;
    return study;
}

static bool oclw__plan_reshape(oclw__launch *launch, const size_t shape[3]) {
    oclw__plan *plan = &launch->plan;
    if (!oclw__shape_works(launch, plan->instance, shape) ||
        (!plan->instance->edits->guard && !oclw__divides(shape, plan->whole.global)))
        return false;
    memcpy(plan->whole.local, shape, sizeof plan->whole.local);
    oclw__plan_finish(launch, plan);
    return true;
}

/* Gives the launch these groups, if they suit its range. Zeros are the groups by rule. */
static inline bool oclw__study_apply(oclw__launch *launch, const size_t shape[3]) {
    if (!shape[0]) shape = launch->first_shape;
    return !memcmp(launch->plan.whole.local, shape, sizeof launch->first_shape) ||
           oclw__plan_reshape(launch, shape);
}

/* Gives the launch the study's best groups. */
static inline bool oclw__study_apply_best(oclw__launch *launch) {
    const uint32_t *best = launch->study->lesson.best;
    size_t shape[3] = {best[0], best[1], best[2]};
    return oclw__study_apply(launch, shape);
}

static void oclw__study_drop_samples(oclw__study *study) {
    for (unsigned i = 0; i < OCLW__DUEL; i++) {
        if (study->samples[i]) oclw__cl.ReleaseEvent(study->samples[i]);
        study->samples[i] = NULL;
    }
    study->taken = study->wanted = 0;
}

static bool oclw__are_close(double a, double b, double share) {
    return oclw__magnitude(a - b) <= share * OCLW__MIN(a, b);
}

/* Takes in samples that are done. Returns whether there is a new best. */
static bool oclw__study_judge(oclw__study *study, const oclw_device *device) {
    oclw__lesson *lesson = &study->lesson;
    double t[OCLW__DUEL] = OCLW__ZERO; /* each as if it had had the first one's work-items */
    for (unsigned i = 0; i < study->taken; i++) {
        t[i] = oclw__seconds_between(device, study->samples[i], study->samples[i]) *
               (double)study->items[0] / (double)study->items[i];
        if (t[i] <= 0) return false;
    }
    bool is_duel = study->taken == OCLW__DUEL;
    double best = is_duel ? (t[0] + t[3]) / 2 : t[0], challenger = (t[1] + t[2]) / 2;
    bool steady = oclw__are_close(t[0], t[3], 0.05) && oclw__are_close(t[1], t[2], 0.05);
    /* Work that takes another time may want another shape, and likely the one by rule. */
    if ((steady || !is_duel) && !oclw__are_close(best, lesson->pace, 0.5))
        lesson->losses = lesson->turn = lesson->points = 0, is_duel = false;
    lesson->pace = best;
    lesson->credit -= 2 * OCLW__MAX(challenger - best, 0);
    if (!is_duel) return false;

    if (challenger > 0.98 * best) {
        lesson->turn = (lesson->turn + 1) % (OCLW__MOVES + 1);
        lesson->points = 0;
        lesson->losses++;
        return false;
    }
    lesson->points += steady ? 4 : 1;
    if (lesson->points < OCLW__POINTS_TO_WIN) return false;
    for (unsigned d = 0; d < 3; d++) lesson->best[d] = (uint32_t)study->challenger[d];
    lesson->pace = challenger;
    lesson->points = lesson->losses = 0;
    return true;
}

/* Finds the next challenger, for a launch that has the best groups. */
static bool oclw__study_challenge(oclw__study *study, const oclw__launch *launch) {
    const oclw__plan *plan = &launch->plan;
    const oclw__limits *limits = &plan->instance->limits;
    size_t *shape = study->challenger;
    uint32_t *turn = &study->lesson.turn;
    for (unsigned tries = 0; tries <= OCLW__MOVES;
         tries++, *turn = (*turn + 1) % (OCLW__MOVES + 1)) {
        memcpy(shape, launch->first_shape, sizeof study->challenger);
        bool exists = !*turn || *turn > OCLW__MOVES ||
                      oclw__shape_move(limits, plan->call.global, limits->max_group,
                                       plan->whole.local, *turn - 1, shape);
        if (exists && memcmp(shape, plan->whole.local, sizeof study->challenger) != 0 &&
            (plan->instance->edits->guard || oclw__divides(shape, plan->whole.global)))
            return true;
    }
    return false;
}

/* Pays the launches so far into the credit. Each round of losses halves the rate, to an eighth. */
static double oclw__study_earn(oclw__study *study) {
    oclw__lesson *lesson = &study->lesson;
    double each = lesson->pace * OCLW__STUDY_SHARE / (1 << OCLW__MIN(lesson->losses / 8, 3u));
    if (lesson->pace <= 0) return 0;
    lesson->credit += each * (double)study->launches;
    if (study->since) study->since += study->launches;
    study->launches = 0;
    return each;
}

/* Says how many samples to take from this launch on, or else when to ask again. */
static unsigned oclw__study_wish(oclw__study *study, const oclw__launch *launch) {
    oclw__lesson *lesson = &study->lesson;
    if (lesson->pace <= 0) {
        /* The host may be far ahead of the device, but no unit runs 4 items a nanosecond. */
        double items = (double)launch->items * (double)study->launches;
        double least = items / 4e9 / (double)launch->instance->limits.units;
        study->next = study->launches + 1 + study->launches / 4;
        return OCLW__MAX(least, (double)(oclw__now() - study->began) * 1e-9) >= OCLW__STUDY_AFTER;
    }
    /* A challenger may be twice as slow. A short kernel is timed rarely, in case its work grows. */
    bool duels = lesson->pace >= OCLW__TOO_SHORT;
    double price =
        duels ? 2 * lesson->pace + OCLW__DUEL * OCLW__SAMPLE_COST : 30 * OCLW__SAMPLE_COST;
    double each = oclw__study_earn(study);
    lesson->credit = OCLW__MIN(lesson->credit, 4 * price);
    /* Work that comes in cycles of three or four can look steady, and favour the challenger. Duels
     * begin 12 n + 1 launches apart, so that the next meets another part of the cycle. */
    study->next = study->since ? (14 - study->since % 12) % 12 : 0;
    if (lesson->credit < price)
        study->next = (uint64_t)OCLW__MIN((price - lesson->credit) / each, 1e5) + 1;
    if (study->next) return 0;
    duels = duels && oclw__study_challenge(study, launch);
    lesson->credit -= duels ? OCLW__DUEL * OCLW__SAMPLE_COST : price;
    study->since = duels;
    return duels ? OCLW__DUEL : 1;
}

/* A launch at which the study has something to do. It has the best groups so far. */
static void oclw__study_visit(oclw__launch *launch, const oclw_queue *queue) {
    oclw__study *study = launch->study;
    oclw__instance *base = launch->instance;
    if (!queue->in_order || (study->taken && !study->samples[study->taken - 1])) {
        oclw__study_drop_samples(study); /* Its launches cannot be timed, for now. */
        study->next = study->launches + 256;
        return;
    }
    if (study->taken && study->taken == study->wanted) {
        study->next = study->launches + (study->lesson.pace < 1e-3 ? 8u : 1u);
        for (unsigned i = 0; i < study->taken; i++)
            if (oclw__event_status(study->samples[i]) > CL_COMPLETE) return;
        bool crowns = oclw__study_judge(study, launch->instance->device);
        oclw__study_drop_samples(study);
        base->studies->worth_saving |= study->lesson.pace >= OCLW__TOO_SHORT;
        if (crowns && oclw__study_apply_best(launch))
            oclw__plan_describe(launch, ", found by timing");
        if (crowns) oclw__studies_save(base); /* A program may never close its runtime. */
    }
    if (!study->wanted) study->wanted = oclw__study_wish(study, launch);
    if (!study->wanted) return;
    study->next = 0;
    bool challenges = study->taken == 1 || study->taken == 2;
    study->items[study->taken] = launch->items;
    cl_event *sample = &study->samples[study->taken++];
    if (!challenges || oclw__study_apply(launch, study->challenger)) launch->sample = sample;
}

/* Chooses the groups of a launch that has a study, and whether it is timed. */
static inline void oclw__study_launch(oclw__launch *launch, const oclw_queue *queue) {
    oclw__study *study = launch->study;
    if (oclw__study_apply_best(launch) && ++study->launches >= study->next)
        oclw__study_visit(launch, queue);
}

/* Times that have come in since the last launch still count for the next run. */
static void oclw__studies_close(oclw__instance *base) {
    if (!base->studies) return;
    for (oclw__study *study = base->studies->items;
         study < base->studies->items + OCLW__MAX_STUDIES; study++) {
        if (study->taken && study->taken == study->wanted && study->samples[study->taken - 1])
            (void)oclw__study_judge(study, base->device);
        oclw__study_drop_samples(study);
        base->studies->worth_saving |=
            study->lesson.pace * (double)study->launches >= OCLW__STUDY_AFTER;
        (void)oclw__study_earn(study);
    }
    if (base->studies->worth_saving) oclw__studies_save(base);
    oclw__free(&base->device->rt->heap, base->studies);
}
