/* Plays a scenario once for every place where a fault can strike it.
 *
 * A scenario is written as a user would, with no checks. It names what each read should give with
 * `expect`, and frees what it makes. Whatever fails, a call that reports success must have given
 * the right bytes, and the last call must report any failure before it. */
#ifndef FAULTS_H
#define FAULTS_H

#include "buffers.h"

typedef struct {
    const char *source; /* built before the faults begin */
    oclw_desc desc;
    void (*disguise)(void); /* for the devices, or NULL */
    size_t size;            /* of the large buffers; default: BYTES */
    bool two_devices;
    /* Each run has a runtime of its own and ends in oclw_close, so faults strike first uses too.
     * Otherwise it ends in oclw_finish, and the next must work after oclw_clear_error. */
    bool reopens;
} stage;

static oclw_runtime *rt;
static oclw_program *program;
static size_t size;
static uint32_t base; /* differs in each run, so that the last one's bytes are wrong */

static struct {
    int wrong_line;    /* of the first expectation that a success did not meet */
    bool failed;       /* a call has said so */
    bool raw_failed;   /* a call of the scenario's own, which oclw cannot know */
    oclw_buffer *left; /* a wrap for the last call to hand back */
    const uint32_t *left_array;
    uint32_t left_first;
    int left_line;
} run;

/* -- For scenarios ----------------------------------------------------------------------------- */

/* expect(status, words, first): if the call succeeded, WORDS words count up from `first`. */
#define expect(status, words, first) expect_some(status, words, first, WORDS)
#define expect_some(status, words, first, count) judge(status, words, first, count, __LINE__)
#define expect_host(pointer, first) judge_host(pointer, first, __LINE__)
#define expect_in(buffer, first) judge_read(buffer, first, __LINE__)
#define expect_at_the_end(wrap, array, first)                               \
    (run.left = (wrap), run.left_array = (array), run.left_first = (first), \
     run.left_line = __LINE__)
/* For answers that are no bytes: `holds` must, unless a call has failed. */
#define expect_that(holds) judge_answer(holds, __LINE__)

static inline void blame(int line) {
    if (!run.wrong_line && !run.raw_failed) run.wrong_line = line;
}

static inline void judge(oclw_status status, const uint32_t *words, uint32_t first, size_t count,
                         int line) {
    if (status) run.failed = true;
    if (status && !*oclw_error_message()) blame(line);
    for (uint32_t i = 0; !status && i < count; i++)
        if (words[i] != first + i) blame(line);
}

static inline void judge_host(const void *words, uint32_t first, int line) {
    judge(status_of(words), words, first, WORDS, line);
}

static inline void judge_read(oclw_buffer *buffer, uint32_t first, int line) {
    uint32_t words[WORDS] = {0};
    judge(oclw_buffer_read(buffer, 0, BYTES, words), words, first, WORDS, line);
}

static inline void judge_answer(bool holds, int line) {
    if (!holds)
        judge(oclw_error_status() ? oclw_error_status() : OCLW_ERROR_INVALID, NULL, 0, 0, line);
}

/* Returns whether a raw OpenCL call worked. */
static inline bool raw(cl_int error) {
    if (error) run.raw_failed = true;
    return !error;
}

/* -- The faults -----------------------------------------------------------------------------------
 *
 * Each comes in two manners, and strikes at the Nth place. */

static inline void fail_a_call(size_t nth, bool lasting) {
    fixture.strict->inject((strict_fault){.nth = nth, .persistent = lasting});
}

static inline void fill_the_device(size_t nth, bool lazily) {
    uint64_t used = fixture.strict->count(STRICT_LIVE_DEVICE_BYTES);
    fixture.strict->set(STRICT_LAZY_ALLOCATION, lazily);
    fixture.strict->set(STRICT_DEVICE_BUDGET, used + (nth - 1) * (size / 4) + 1);
}

typedef struct {
    const char *name;
    void (*plan)(size_t nth, bool manner);
    bool manner;
} fault;

static const fault faults[] = {
    {"allocations failing from", fail_allocation, true},
    {"one failed allocation", fail_allocation, false},
    {"OpenCL calls failing from", fail_a_call, true},
    {"one failed OpenCL call", fail_a_call, false},
    {"a lasting crash at launch", crash_launch, false},
    {"a brief crash at launch", crash_launch, true},
    {"a device full at first use, step", fill_the_device, true},
    {"a device full at creation, step", fill_the_device, false},
};

static inline uint64_t faults_fired(void) {
    return fixture.failed_allocations + fixture.strict->count(STRICT_FAULTS_FIRED);
}

/* -- The runs ---------------------------------------------------------------------------------- */

static inline void open_stage(const stage *on, cl_context context) {
    oclw_desc desc = on->desc;
    desc.context = context;
    if (!on->reopens) desc.pool_limit = 1; /* or only the first run would allocate */
    if (on->disguise) on->disguise();
    rt = open_runtime(&desc);
    if (on->two_devices) (void)need_two_devices();
    program = on->source ? oclw_program_from_source(rt, on->source, NULL) : NULL;
    if (on->source) assert_handle(program);
}

/* NULL, or what is wrong with how the run has ended. */
static inline const char *verdict(oclw_status status, bool struck) {
    static char text[4096];
    if (run.left && !status) judge(status, run.left_array, run.left_first, WORDS, run.left_line);
    snprintf(text, sizeof text, "line %d was not met", run.wrong_line);
    if (run.wrong_line) return text;
    if (fixture.strict->take_reports(text, sizeof text)) return text;
    if (!status)
        return !run.raw_failed && (run.failed || fixture.errors) ? "a failure was lost" : NULL;
    if (!struck) return "it failed with no fault";
    return oclw_error_status() == status && *oclw_error_message() ? NULL : "it gave no reason";
}

/* Returns whether the fault struck. */
static inline bool play(void (*scenario)(void), const stage *on, const fault *with, size_t nth) {
    memset(&run, 0, sizeof run);
    base += 1000;
    clear_log();
    uint64_t before = faults_fired();
    fixture.strict->set(STRICT_LATE_READS, 1);
    with->plan(nth, with->manner);
    scenario();
    excuse_unflushed_waits();
    oclw_status status = on->reopens ? close_runtime() : oclw_finish(rt);
    bool struck = faults_fired() > before;
    /* An argument cannot be cleared if that call fails too. */
    if (struck && with->plan == fail_a_call) excuse_reports(STRICT_WRAP_STILL_ARGUMENT);
    const char *wrong = verdict(status, struck);

    fail_allocation(0, false);
    fixture.strict->reset();
    oclw_clear_error(fixture.rt);
    if (fixture.rt && run.left) {
        assert_ok(oclw_buffer_discard(run.left)); /* Its bytes may be lost. */
        assert_ok(oclw_buffer_free(run.left));
    }
    if (wrong) fail_msg("with %s %zu: %s\n%.2000s", with->name, nth, wrong, logged());
    return struck;
}

/* A context can cost 0.2 s, so runs share one unless they need one for each device. */
static inline cl_context borrow_context(const stage *on) {
    if (!on->reopens || (on->two_devices && !on->desc.shared_context)) return NULL;
    cl_context context = oclw_device_cl_context(first_device());
    assert_int_equal(clRetainContext(context), CL_SUCCESS);
    return context;
}

static inline void sweep(void (*scenario)(void), stage on) {
    (void)need_layer();
    open_stage(&on, NULL);
    /* Oclgrind's race detector takes 0.1 s to set up each MiB. */
    size = on.size && !on_driver("Oclgrind") ? on.size : BYTES;
    cl_context context = borrow_context(&on);
    for (const fault *with = faults; with < faults + COUNT(faults); with++)
        for (size_t nth = 1, struck = true; struck; nth++) {
            if (on.reopens) open_stage(&on, context);
            struck = play(scenario, &on, with, nth);
        }
    if (fixture.rt) assert_ok(close_runtime());
    if (context) assert_int_equal(clReleaseContext(context), CL_SUCCESS);
    assert_nothing_left();
}

#endif
