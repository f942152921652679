/* -- The learner: what a kernel knows about its launches on one device, and what the cache keeps */

#define OCLW__MAX_CASES 16

/* A case's stage: its search has not begun, is under way, or has ended. */
enum { OCLW__WATCHING, OCLW__SEARCHING, OCLW__SETTLED };

/* What a case has learnt. The cache keeps it as it is, so it holds no pointer and no size_t. */
typedef struct {
    oclw__layout key;    /* see oclw__case_key */
    oclw__layout layout; /* of the launch that the search began on, or before that of the first */
    uint64_t stage;
    oclw__ledger ledger;
    oclw__habits habits;
    oclw__method most; /* all that the search may assume */
    oclw__method winner;
    oclw__search search;
} oclw__lesson;

typedef struct {
    oclw__lesson lesson;
    oclw__instance *instance; /* the winner's; NULL until it has been built or loaded */
    uint64_t launches, items; /* in this process */
    uint64_t next_visit;      /* the launch at which there may be something to do */
    uint64_t created;         /* by the host's clock */
    double saved;             /* the ledger's seconds when the cache was last told */
    bool changed;             /* in some other way since then */
    bool barred;              /* its last visit could not have made a trial */

    /* One launch at a time visits a case, and that one may use the rest without the lock. */
    bool visited;
    bool loaded; /* from the cache, and not visited since */
    uint64_t next_sample;
    oclw__timing sample;
    oclw__list flights; /* newest first */
    uint64_t paired;    /* a hash of the last launch on which the best candidate was timed */
    double overhead;    /* of the last trial's copies and surveys, for each of its runs */
} oclw__case;

/* What oclw_kernel_tune found. It serves only the launch that it was tried on. */
typedef struct {
    oclw__layout layout;
    uint64_t search; /* a hash of the rest that was asked; 0 if there is no answer */
    oclw__method method;
    uint64_t variant;     /* counted from 1 in the list that was given; or 0 */
    uint64_t provisional; /* the data proved too little, so the kernel may still learn more */
    uint64_t local[3];
    double seconds, untuned_seconds;
} oclw__answer;

struct oclw__learner {
    oclw__mutex lock; /* guards the rest, and is held for no compile, wait or file */
    oclw__case *cases[OCLW__MAX_CASES];
    unsigned searches; /* begun on new facts in this process */
    oclw__answer answer;
    oclw__instance *asked; /* the answer's; NULL unless this runtime has asked for that tuning */
};

/* Ranges share a case if their sides are between the same powers of two. */
static oclw__layout oclw__case_key(const oclw__launch *launch) {
    oclw__layout key = oclw__layout_of(launch);
    for (unsigned d = 0; d < launch->dims; d++) {
        for (unsigned shift = 1; shift < 64; shift *= 2) key.global[d] |= key.global[d] >> shift;
        key.offset[d] = 0;
    }
    key.local_arrays = 0;
    return key;
}

static void oclw__case_clear(oclw_runtime *rt, oclw__case *each) {
    oclw__timing_drop(&each->sample);
    if (each->flights.first) oclw__flights_abandon(rt, &each->flights);
    memset(each, 0, sizeof *each);
}

/* The launch's case, which may be new and take the place of the least important. NULL if there is
 * no room. The learner is locked. */
static oclw__case *oclw__case_of(struct oclw__learner *learner, const oclw__launch *launch) {
    oclw_runtime *rt = launch->instance->device->rt;
    oclw__layout key = oclw__case_key(launch);
    oclw__case **slot = learner->cases, **end = slot + OCLW__MAX_CASES, *least = NULL;
    for (; slot < end && *slot; slot++) {
        oclw__case *each = *slot;
        if (!memcmp(&each->lesson.key, &key, sizeof key)) return each;
        if (!each->visited &&
            (!least || each->lesson.ledger.seconds < least->lesson.ledger.seconds))
            least = each;
    }
    oclw__case *made = slot < end ? *slot = OCLW__NEW(&rt->heap, oclw__case, 1) : least;
    if (!made) return NULL;
    if (slot == end) oclw__case_clear(rt, made);
    made->lesson.key = key;
    made->lesson.layout = oclw__layout_of(launch);
    made->lesson.ledger.gain = 1;
    made->created = oclw__now();
    return made;
}

/* Makes a method the case's winner, `gain` times as fast as the plain kernel. The next launch
 * visits and loads its build. The learner is locked. */
static void oclw__case_crown(oclw__case *each, const oclw__method *winner, double gain) {
    oclw__lesson *lesson = &each->lesson;
    if (gain > lesson->ledger.gain) lesson->ledger.pace *= lesson->ledger.gain / gain;
    lesson->ledger.last_sample = lesson->ledger.pace;
    lesson->winner = *winner;
    lesson->ledger.gain = gain;
    each->instance = NULL;
    each->next_visit = 0;
    each->changed = true;
}

/* -- The cache -- */

/* A note is this, and then the lessons. Another layout is another size, and is passed over. */
typedef struct {
    uint32_t lesson_size, lesson_count;
    oclw__answer answer;
} oclw__note_head;

static void oclw__learner_save(oclw_program *program, oclw__instance *instance) {
    struct oclw__learner *learner = instance->learnt.learner;
    oclw__text note = oclw__text_new(&program->rt->heap);
    oclw__note_head head = OCLW__ZERO;
    head.lesson_size = sizeof(oclw__lesson);
    oclw__lock(&learner->lock);
    head.answer = learner->answer;
    oclw__text_add(&note, &head, sizeof head);
    for (oclw__case **slot = learner->cases; slot < learner->cases + OCLW__MAX_CASES && *slot;
         slot++) {
        oclw__text_add(&note, &(*slot)->lesson, sizeof(oclw__lesson));
        (*slot)->saved = (*slot)->lesson.ledger.seconds;
        (*slot)->changed = false;
        head.lesson_count++;
    }
    oclw__unlock(&learner->lock);
    if (!note.failed) {
        memcpy(note.data, &head, sizeof head);
        oclw__note_store(program, instance->device, instance->info.name, note.data, note.size);
    }
    oclw__text_free(&note);
}

/* Without it, the kernel only has to learn again. */
static void oclw__learner_load(oclw_program *program, oclw__instance *instance) {
    struct oclw__learner *learner = instance->learnt.learner;
    oclw__text note = oclw__text_new(&program->rt->heap);
    oclw__note_head head = OCLW__ZERO;
    if (oclw__note_load(program, instance->device, instance->info.name, &note) &&
        note.size >= sizeof head)
        memcpy(&head, note.data, sizeof head);
    bool sound = head.lesson_size == sizeof(oclw__lesson) && head.lesson_count <= OCLW__MAX_CASES &&
                 note.size == sizeof head + head.lesson_count * sizeof(oclw__lesson);
    if (sound) learner->answer = head.answer;
    for (size_t i = 0; sound && i < head.lesson_count; i++) {
        oclw__case *each = learner->cases[i] = OCLW__NEW(&program->rt->heap, oclw__case, 1);
        if (!each) break;
        memcpy(&each->lesson, note.data + sizeof head + i * sizeof each->lesson,
               sizeof each->lesson);
        oclw__search_resume(&each->lesson.search);
        each->saved = each->lesson.ledger.seconds;
        each->created = oclw__now();
        each->loaded = true;
    }
    oclw__text_free(&note);
}

/* -- Results that have come in -- */

/* Tells the search, and follows what it decides. The learner is locked. */
static void oclw__case_report(oclw__case *each, oclw__trial *trial,
                              const oclw__trial_result *result) {
    oclw__lesson *lesson = &each->lesson;
    oclw__search *search = &lesson->search;
    if (lesson->stage != OCLW__SEARCHING) return; /* oclw_kernel_tune has overtaken it. */
    uint32_t setbacks = search->setbacks, adoptions = search->adoptions;
    oclw__search_report(search, trial, result);
    if (search->setbacks != setbacks)
        oclw__ledger_pause(&lesson->ledger, oclw__doubled(0.02, setbacks));
    if (result->ending == OCLW__VOID) each->paired = 0;
    if (search->adoptions != adoptions) {
        oclw__method winner = oclw__method_of(&lesson->most, search->best);
        oclw__case_crown(each, &winner, search->gain);
    }
    if (search->phase == OCLW__ENDED) lesson->stage = OCLW__SETTLED, each->changed = true;
}

/* Takes in the sample and the trials that are done. It waits for nothing. The learner is locked. */
static void oclw__case_collect(oclw__case *each, const oclw__instance *instance) {
    oclw__lesson *lesson = &each->lesson;
    if (each->sample.last && !oclw__timing_pending(&each->sample)) {
        double seconds = oclw__timing_seconds(&each->sample);
        oclw__timing_drop(&each->sample);
        /* Earlier runs have left untimed launches in the cache, which this sample can price. */
        each->changed = each->changed || lesson->ledger.unpriced > (double)each->launches;
        if (seconds >= 0) oclw__ledger_price(&lesson->ledger, seconds);
        each->changed = each->changed || (seconds >= 1e-3 && lesson->ledger.pace <= 0);
        /* A tiny kernel may yet get more to do, but is asked ever more rarely. */
        each->next_sample =
            each->launches +
            (seconds < 0 || oclw__ledger_tiny(&lesson->ledger)
                 ? OCLW__MIN(16 * each->launches, 65536)
                 : oclw__ledger_launches(&lesson->ledger, OCLW__SAMPLE_INTERVAL, 4096));
    }
    while (each->flights.last) {
        oclw__flight *flight = (oclw__flight *)each->flights.last;
        if (oclw__timing_pending(oclw__flight_last(flight))) break;
        oclw__trial_result result = oclw__flight_result(flight, &instance->info);

        double runs = oclw__flight_runs(flight);
        double span = oclw__timing_span(&flight->opening, oclw__flight_last(flight));
        if (result.ending != OCLW__VOID)
            each->overhead = oclw__ledger_settle(&lesson->ledger, flight->estimate, runs, span,
                                                 instance->limits.compiles_per_shape) /
                             (flight->closing.last ? 2 : 1);
        oclw__case_report(each, flight->trial, &result);
        oclw__list_remove(&each->flights, &flight->link);
        oclw__flight_free(instance->device->rt, flight);
    }
}

/* -- Opening and closing -- */

static oclw_status oclw__adapt_open(oclw_program *program, oclw__instance *instance) {
    if (program->own) return OCLW_OK;
    struct oclw__learner *learner = OCLW__NEW(&program->rt->heap, struct oclw__learner, 1);
    instance->learnt.learner = learner;
    if (!learner) return oclw__fail_memory(program->rt, "a kernel");
    oclw__mutex_init(&learner->lock);
    oclw__learner_load(program, instance);
    return OCLW_OK;
}

static void oclw__method_report(const oclw__instance *instance, const char *subject,
                                const oclw__method *method, unsigned dims, double gain,
                                const char *rest) {
    oclw_runtime *rt = instance->device->rt;
    oclw__text text = oclw__text_new(&rt->heap);
    oclw__text_print(&text, "%s%s: ", instance->info.name, subject);
    if (gain > 1)
        oclw__text_print(&text, "%sx as fast with ",
                         oclw__thousandths((uint64_t)(gain * 1e3 + 0.5)).text);
    oclw__method_print(&text, method, &instance->info, dims);
    oclw__text_print(&text, "%s", rest);
    if (!text.failed) oclw__trace_lesson(rt, text.data);
    oclw__text_free(&text);
}

/* A line for OCLW_PROFILE. */
static void oclw__case_describe(const oclw__case *each, const oclw__instance *instance) {
    const oclw__lesson *lesson = &each->lesson;
    const oclw__ledger *ledger = &lesson->ledger;
    if (!each->launches || (ledger->seconds <= 0 && lesson->ledger.gain <= 1)) return;
    const oclw_allocator *heap = &instance->device->rt->heap;
    oclw__text subject = oclw__text_new(heap), rest = oclw__text_new(heap);
    for (unsigned d = 0; d < lesson->layout.dims; d++)
        oclw__text_print(&subject, "%s%llu", d ? " x " : " over ",
                         (unsigned long long)lesson->layout.global[d]);
    const char *state = lesson->stage == OCLW__WATCHING    ? "too short a time to search"
                        : lesson->stage == OCLW__SEARCHING ? "still searching"
                                                           : "the search has ended";
    bool starved =
        lesson->search.doubts || (lesson->stage == OCLW__SEARCHING && lesson->search.setbacks);
    oclw__text_print(
        &rest, "%s\n    %s%s; over all runs, trials took %s ms, and launches an estimated %s ms",
        lesson->ledger.gain > 1 ? "" : "as written", state,
        starved ? ", but the data or the memory did not allow every trial" : "",
        oclw__thousandths((uint64_t)(OCLW__MAX(ledger->spent, 0) * 1e6)).text,
        oclw__thousandths((uint64_t)(ledger->seconds * 1e6)).text);
    if (ledger->stalled > 0)
        oclw__text_print(&rest, "; the driver's compiles for trials held launches up for %s ms",
                         oclw__thousandths((uint64_t)(ledger->stalled * 1e6)).text);
    oclw__method_report(instance, oclw__text_string(&subject), &lesson->winner, lesson->layout.dims,
                        lesson->ledger.gain, oclw__text_string(&rest));
    oclw__text_free(&subject);
    oclw__text_free(&rest);
}

/* Whether the next run would gain by a note. A few launches that were never timed may each have
 * been long, unless the range is small or the whole program short. */
static bool oclw__case_worth_saving(const oclw__case *each) {
    const oclw__lesson *lesson = &each->lesson;
    if (lesson->ledger.pace <= 0 && !each->barred && each->launches &&
        each->items / each->launches >= 1024 && oclw__now() - each->created >= 1000000)
        return true;
    bool idle = lesson->stage == OCLW__SETTLED && lesson->ledger.missed <= 0;
    return each->changed || (!idle && lesson->ledger.seconds >= each->saved + 2e-3);
}

static void oclw__adapt_close(oclw_program *program, oclw__instance *instance) {
    struct oclw__learner *learner = instance ? instance->learnt.learner : NULL;
    if (!learner) return;
    oclw__case **end = learner->cases;
    bool saves = false;
    for (; end < learner->cases + OCLW__MAX_CASES && *end; end++) {
        oclw__case_collect(*end, instance);
        if (program->rt->trace) oclw__case_describe(*end, instance);
        saves = saves || oclw__case_worth_saving(*end);
    }
    if (saves) oclw__learner_save(program, instance);
    for (oclw__case **slot = learner->cases; slot < end; slot++) {
        oclw__case_clear(program->rt, *slot);
        oclw__free(&program->rt->heap, *slot);
    }
    oclw__mutex_destroy(&learner->lock);
    oclw__free(&program->rt->heap, learner);
}
