/* Random operations on buffers, across devices and queues, against a model in plain C. A failure
 * is repeated by its OCLW_TEST_SEED; OCLW_TEST_STEPS makes the runs longer. */
#include "buffers.h"

#define rt fixture.rt
#define WORD sizeof(uint32_t)
#define UNDEFINED UINT64_MAX
#define MAX_WORDS ((4 * MIB + 4096) / WORD)
#define SLICE_STEP (512 / WORD)

typedef enum { WRAPPED, CONSTANT, ALLOCATED, COPIED, SHARED, KINDS } root_kind;

typedef struct {
    root_kind kind;
    oclw_buffer *buffer;
    size_t words;
    uint32_t *rooms[2]; /* for arrays: plain memory, and oclw_host_alloc's */
    uint32_t *array;    /* NULL unless it is wrapped */
    uint64_t *model;    /* each word's value, or UNDEFINED */
} root;

/* A root's own handle, or a slice that lasts for one step. */
typedef struct {
    root *of;
    oclw_buffer *buffer;
    size_t start, words;
    uint64_t *model;
} view;

/* Host memory of a command in flight, and for a read what it must come to hold. */
typedef struct {
    uint32_t *words;
    uint64_t *expected;
    size_t count;
} parcel;

static struct {
    root roots[5]; /* the first is never const, so there is always one to write */
    oclw_queue *queues[6];
    size_t queue_count, near_count; /* the near ones come first, and share device 0's context */
    parcel parcels[64];
    size_t parcel_count, step;
    oclw_event *last, *next, *gate;
    oclw_buffer *slices[2];
    size_t slice_count;
    bool checked;
} world;

static bool one_in(size_t n) { return random_below(n) == 0; }

static void expect(const uint32_t *words, const uint64_t *model, size_t count) {
    assert_handle(words);
    for (size_t i = 0; i < count; i++)
        if (model[i] != UNDEFINED && model[i] != words[i])
            fail_msg("step %zu: word %zu of %zu is %#x, not %#x", world.step, i, count, words[i],
                     (uint32_t)model[i]);
}

static void scribble(uint32_t *words, uint64_t *model, size_t count) {
    uint32_t value = (uint32_t)random_next();
    for (size_t i = 0; i < count; i++) model[i] = words[i] = value + (uint32_t)i;
}

static void undefine(uint64_t *model, size_t count) { memset(model, 0xFF, count * sizeof *model); }

static parcel *new_parcel(size_t count, bool is_read) {
    parcel *p = &world.parcels[world.parcel_count++];
    *p = (parcel){calloc(count + 1, WORD), is_read ? calloc(count + 1, sizeof(uint64_t)) : NULL,
                  count};
    return p;
}

static void settle(void) {
    assert_ok(oclw_wait(rt));
    while (world.parcel_count) {
        parcel *p = &world.parcels[--world.parcel_count];
        if (p->expected) expect(p->words, p->expected, p->count);
        free(p->words);
        free(p->expected);
    }
}

/* -- Picking things ---------------------------------------------------------------------------- */

/* On both sides of the sizes at which arrays are wrapped, fenced, and uploaded aside. */
static size_t pick_words(void) {
    static const size_t large[] = {768 * 1024 - 512, 768 * 1024, MIB + 512, MAX_WORDS * WORD};
    if (one_in(4)) return large[random_below(one_in(3) ? 4 : 3)] / WORD;
    return WORDS * (1 + random_below(4)) + (one_in(2) ? random_below(9) : 0);
}

static void create(root *r) {
    r->kind = (root_kind)random_below(KINDS);
    if ((r->kind == SHARED && !first_info()->has_svm) || (r->kind == CONSTANT && r == world.roots))
        r->kind = WRAPPED;
    r->words = pick_words();
    size_t size = r->words * WORD;
    uint32_t *array = r->rooms[one_in(4)] + (one_in(3) ? random_below(16) : 0);
    scribble(array, r->model, r->words);
    r->array = r->kind <= CONSTANT ? array : NULL;
    r->buffer = r->kind == WRAPPED    ? oclw_buffer_wrap(rt, array, size)
                : r->kind == CONSTANT ? oclw_buffer_wrap_const(rt, array, size)
                : r->kind == COPIED   ? oclw_buffer_from_copy(rt, array, size)
                : r->kind == SHARED   ? oclw_buffer_alloc_svm(first_device(), size)
                                      : oclw_buffer_alloc(rt, size);
    assert_handle(r->buffer);
    if (r->kind == ALLOCATED || r->kind == SHARED) undefine(r->model, r->words);
}

static root *pick_root(bool writable) {
    root *r = &world.roots[random_below(COUNT(world.roots))];
    return writable && r->kind == CONSTANT ? world.roots : r;
}

static view whole_view(root *r) { return (view){r, r->buffer, 0, r->words, r->model}; }

/* At least WORDS long. */
static view pick_view(root *r) {
    view v = whole_view(r);
    if (one_in(2)) return v;
    size_t step = r->kind == SHARED || one_in(2) ? SLICE_STEP : 1;
    v.start = random_below((r->words - WORDS) / step + 1) * step;
    v.words = WORDS + random_below(r->words - v.start - WORDS + 1);
    v.model += v.start;
    v.buffer = oclw_buffer_slice(r->buffer, v.start * WORD, v.words * WORD);
    world.slices[world.slice_count++] = v.buffer;
    return v;
}

/* On NVIDIA, kernels are refused slices of SVM that overlap earlier ones. */
static view pick_argument(root *r) {
    return r->kind == SHARED && on_driver("NVIDIA") ? whole_view(r) : pick_view(r);
}

static size_t pick_count(size_t limit) {
    return one_in(4) ? limit : random_below((limit < WORDS ? limit : WORDS) + 1);
}

static oclw_command_desc pick_command(const root *a, const root *b) {
    size_t choices = world.gate ? world.near_count : world.queue_count;
    if (a->kind == SHARED || b->kind == SHARED) choices = 3;
    oclw_command_desc desc = {world.queues[random_below(choices)], NULL, 0, NULL};
    if (world.gate ? one_in(2) : world.last && one_in(8)) {
        desc.wait = world.gate ? &world.gate : &world.last;
        desc.wait_count = 1;
    }
    if (one_in(8)) desc.event = &world.next;
    return desc;
}

/* A random place for a box in so many words. Pitches and x count words. */
static oclw_rect_end pick_place(const size_t box[3], size_t words) {
    oclw_rect_end end = {{random_below(3), random_below(2), 0}, box[0] + 2 + random_below(3), 0};
    end.slice_pitch = end.row_pitch * (box[1] + 1);
    end.origin[2] = random_below(words / end.slice_pitch - box[2] + 1);
    return end;
}

static size_t word_at(const oclw_rect_end *end, const size_t box[3], size_t i) {
    return end->origin[0] + i % box[0] + (end->origin[1] + i / box[0] % box[1]) * end->row_pitch +
           (end->origin[2] + i / box[0] / box[1]) * end->slice_pitch;
}

static oclw_rect_end in_bytes(oclw_rect_end end) {
    end.origin[0] *= WORD;
    end.row_pitch *= WORD;
    end.slice_pitch *= WORD;
    return end;
}

/* -- Steps that do not block ------------------------------------------------------------------- */

/* Returns how often it ran: now and then in a loop, whose later launches are steady. */
static size_t launch(const char *name, view y, view x, size_t items, oclw_args args) {
    oclw_command_desc command = pick_command(y.of, x.of);
    oclw_launch_desc desc = {.global = oclw_1d(items), .queue = command.queue};
    desc.wait = command.wait, desc.wait_count = command.wait_count, desc.event = command.event;
    assert_ok(oclw_launch(kernel_named(name), &desc, args));
    oclw_launch_desc again = {.global = desc.global, .queue = desc.queue};
    size_t times = one_in(3) ? 2 + random_below(4) : 1;
    for (size_t i = 1; i < times; i++) assert_ok(oclw_launch(kernel_named(name), &again, args));
    return times;
}

static uint64_t sum(uint64_t a, uint64_t b) {
    return a == UNDEFINED || b == UNDEFINED ? UNDEFINED : (uint32_t)(a + b);
}

static void step_inc(void) {
    view y = pick_argument(pick_root(true));
    /* Leaving a misaligned wrap waits for its users. */
    bool wide = !world.gate && one_in(3) && y.start % 16 == 0 && y.words % 16 == 0;
    size_t times =
        launch(wide ? "inc_wide" : "inc", y, y, wide ? WORDS / 16 : WORDS, OCLW_ARGS(y.buffer));
    for (size_t i = 0; i < WORDS; i++) y.model[i] = sum(y.model[i], times);
}

static void step_set(void) {
    view y = pick_argument(pick_root(true));
    uint32_t first = (uint32_t)random_next();
    bool out = one_in(3);
    launch("set", y, y, WORDS, OCLW_ARGS(out ? oclw_out(y.buffer) : OCLW_ARG(y.buffer), first));
    if (out) undefine(y.model, y.words);
    for (uint32_t i = 0; i < WORDS; i++) y.model[i] = first + i;
}

static void step_combine(void) {
    view y = pick_argument(pick_root(true)), x = pick_argument(pick_root(false));
    if (y.of == x.of) return;
    bool adds = one_in(2), out = !adds && one_in(3);
    oclw_arg target = out ? oclw_out(y.buffer) : OCLW_ARG(y.buffer);
    const char *copy = x.of->kind == CONSTANT || one_in(2) ? "copy" : "copy_mutable";
    size_t times = launch(adds ? "add" : copy, y, x, WORDS, OCLW_ARGS(target, x.buffer));
    if (out) undefine(y.model, y.words);
    while (times--)
        for (size_t i = 0; i < WORDS; i++) y.model[i] = sum(adds ? y.model[i] : 0, x.model[i]);
}

static void step_read_async(void) {
    view v = pick_view(pick_root(false));
    size_t count = pick_count(v.words), at = random_below(v.words - count + 1);
    parcel *p = new_parcel(count, true);
    oclw_command_desc desc = pick_command(v.of, v.of);
    assert_ok(oclw_buffer_read_async(v.buffer, at * WORD, count * WORD, p->words, &desc));
    memcpy(p->expected, v.model + at, count * sizeof *v.model);
}

static void step_write_async(void) {
    view v = pick_view(pick_root(true));
    size_t count = pick_count(v.words), at = random_below(v.words - count + 1);
    parcel *p = new_parcel(count, false);
    oclw_command_desc desc = pick_command(v.of, v.of);
    scribble(p->words, v.model + at, count);
    assert_ok(oclw_buffer_write_async(v.buffer, at * WORD, count * WORD, p->words, &desc));
}

static void step_copy(void) {
    view y = pick_view(pick_root(true)), x = pick_view(pick_root(false));
    size_t count = pick_count(y.words < x.words ? y.words : x.words);
    size_t to = random_below(y.words - count + 1), from = random_below(x.words - count + 1);
    if (y.of == x.of && y.start + to < x.start + from + count &&
        x.start + from < y.start + to + count)
        return;
    oclw_command_desc desc = pick_command(y.of, x.of);
    assert_ok(oclw_buffer_copy(y.buffer, to * WORD, x.buffer, from * WORD, count * WORD, &desc));
    memcpy(y.model + to, x.model + from, count * sizeof *y.model);
}

static void step_fill(void) {
    view v = pick_view(pick_root(true));
    uint32_t pattern[32];
    uint64_t values[32];
    size_t period = (size_t)1 << random_below(6), count = pick_count(v.words) / period * period;
    size_t at = random_below(v.words - count + 1) / period * period;
    oclw_command_desc desc = pick_command(v.of, v.of);
    scribble(pattern, values, period);
    assert_ok(oclw_buffer_fill(v.buffer, at * WORD, count * WORD, pattern, period * WORD, &desc));
    for (size_t i = 0; i < count; i++) v.model[at + i] = values[i % period];
}

static void step_rect(void) {
    view y = pick_view(pick_root(true)), x = pick_view(pick_root(false));
    size_t box[3] = {1 + random_below(5), 1 + random_below(4), 1 + random_below(3)};
    size_t way = random_below(y.of == x.of ? 2 : 3);
    bool reads = way == 0, writes = way == 1;
    oclw_rect_end from = pick_place(box, writes ? WORDS : x.words);
    oclw_rect_end to = pick_place(box, reads ? WORDS : y.words);
    oclw_rect rect = {oclw_3d(box[0] * WORD, box[1], box[2]), in_bytes(from), in_bytes(to)};
    oclw_command_desc desc = pick_command(y.of, x.of);
    parcel *p = new_parcel(WORDS, true);
    if (writes) scribble(p->words, p->expected, WORDS);
    assert_ok(reads    ? oclw_buffer_read_rect_async(x.buffer, &rect, p->words, &desc)
              : writes ? oclw_buffer_write_rect_async(y.buffer, &rect, p->words, &desc)
                       : oclw_buffer_copy_rect(y.buffer, x.buffer, &rect, &desc));
    uint64_t *target = reads ? p->expected : y.model, *source = writes ? p->expected : x.model;
    for (size_t i = 0; i < box[0] * box[1] * box[2]; i++)
        target[word_at(&to, box, i)] = source[word_at(&from, box, i)];
}

static void step_prefetch(void) {
    view v = pick_view(pick_root(false));
    oclw_command_desc desc = pick_command(v.of, v.of);
    assert_ok(oclw_buffer_prefetch(v.buffer, &desc));
}

static void step_discard(void) {
    if (!one_in(3)) return;
    view v = pick_view(pick_root(true));
    assert_ok(oclw_buffer_discard(v.buffer));
    undefine(v.model, v.words);
}

/* -- Steps that block -------------------------------------------------------------------------- */

static void step_read(void) {
    view v = pick_view(pick_root(false));
    size_t count = pick_count(v.words), at = random_below(v.words - count + 1);
    parcel *p = new_parcel(count, false);
    assert_ok(oclw_buffer_read(v.buffer, at * WORD, count * WORD, p->words));
    expect(p->words, v.model + at, count);
}

static void step_write(void) {
    view v = pick_view(pick_root(true));
    size_t count = pick_count(v.words), at = random_below(v.words - count + 1);
    parcel *p = new_parcel(count, false);
    scribble(p->words, v.model + at, count);
    assert_ok(oclw_buffer_write(v.buffer, at * WORD, count * WORD, p->words));
    memset(p->words, 0, count * WORD);
}

static void touch(uint32_t *words, uint64_t *model, size_t count) {
    size_t at = one_in(2) ? 0 : random_below(count - 16);
    scribble(words + at, model + at, 16);
}

static void step_host(void) {
    oclw_access access = (oclw_access)random_below(3);
    view v = pick_view(pick_root(access != OCLW_READ));
    uint32_t *words = oclw_buffer_host(v.buffer, access);
    assert_handle(words);
    if (v.of->array) assert_ptr_equal(words, v.of->array + v.start);
    if (access == OCLW_OVERWRITE) scribble(words, v.model, v.words);
    expect(words, v.model, v.words);
    if (access == OCLW_READ_WRITE) touch(words, v.model, v.words);
}

/* Two slices of a root that meet at a random word. */
static bool pick_siblings(view *a, view *b) {
    root *r = pick_root(true);
    if (r->kind == SHARED || r->words < 2 * WORDS) return false;
    size_t middle = WORDS + random_below(r->words - 2 * WORDS + 1);
    view low = {r, oclw_buffer_slice(r->buffer, 0, middle * WORD), 0, middle, r->model};
    view high = {r, oclw_buffer_slice(r->buffer, middle * WORD, (r->words - middle) * WORD), middle,
                 r->words - middle, r->model + middle};
    world.slices[world.slice_count++] = low.buffer, world.slices[world.slice_count++] = high.buffer;
    bool swaps = one_in(2);
    *a = swaps ? high : low, *b = swaps ? low : high;
    return true;
}

static void increment(view y) {
    size_t times = launch("inc", y, y, WORDS, OCLW_ARGS(y.buffer));
    for (size_t i = 0; i < WORDS; i++) y.model[i] = sum(y.model[i], times);
}

static void step_hold_a_sibling(void) {
    view held, busy;
    if (!pick_siblings(&held, &busy)) return;
    uint32_t *words = oclw_buffer_host(held.buffer, OCLW_READ_WRITE);
    for (size_t launches = 1 + random_below(3); launches--;) {
        increment(busy);
        if (one_in(3)) expect(oclw_buffer_host(busy.buffer, OCLW_READ), busy.model, busy.words);
        expect(words, held.model, held.words);
        touch(words, held.model, held.words);
    }
}

/* A refused launch, or under the strict layer a crashing one, concerns its own slice alone. */
static void step_fail(void) {
    view bad, good;
    if (!pick_siblings(&bad, &good)) return;
    increment(good);
    bool crashes = fixture.strict && one_in(2) && !world.checked;
    if (crashes) {
        settle();
        crash_launch(1, true);
        assert_ok(RUN("inc", bad.buffer));
        assert_fails(oclw_wait(rt), OCLW_ERROR_DRIVER, "-9999");
    } else {
        assert_int_equal(RUN("set", bad.buffer, 0.5), OCLW_ERROR_ARGUMENT);
    }
    expect(oclw_buffer_host(good.buffer, OCLW_READ), good.model, good.words);
    assert_null_fails(oclw_buffer_host(bad.of->buffer, OCLW_READ), OCLW_ERROR_STALE, "cannot read");
    if (!crashes) return;
    assert_ok(oclw_buffer_discard(bad.buffer));
    undefine(bad.model, bad.words);
}

static void take_array_back(root *r) {
    if (r->array) expect(r->array, r->model, r->words);
    if (r->kind == WRAPPED) touch(r->array, r->model, r->words);
}

static void step_finish(void) {
    if (!one_in(3)) return;
    assert_ok(oclw_finish(rt));
    for (size_t i = 0; i < COUNT(world.roots); i++) take_array_back(&world.roots[i]);
}

static void step_wrap_again(void) {
    root *r = pick_root(false);
    if (!r->array) return;
    if (one_in(2)) {
        assert_ptr_equal(oclw_buffer_wrap(rt, r->array, r->words * WORD), r->buffer);
        r->kind = WRAPPED;
    } else {
        assert_ptr_equal(oclw_buffer_wrap_const(rt, r->array, r->words * WORD), r->buffer);
    }
    assert_ok(oclw_buffer_free(r->buffer));
    take_array_back(r);
}

static void step_replace(void) {
    root *r = pick_root(false);
    assert_ok(oclw_buffer_free(r->buffer));
    take_array_back(r);
    create(r);
}

static void step_gated(void);

static void take_step(void) {
    static void (*const free_steps[])(void) = {
        step_inc,  step_inc,  step_set,        step_combine,     step_combine,  step_copy,
        step_fill, step_rect, step_read_async, step_write_async, step_prefetch, step_discard};
    static void (*const blocking_steps[])(void) = {
        step_read,   step_write,   step_host,  step_host,           step_wrap_again,
        step_finish, step_replace, step_gated, step_hold_a_sibling, step_fail};
    if (world.gate || !one_in(3))
        free_steps[random_below(COUNT(free_steps))]();
    else
        blocking_steps[random_below(COUNT(blocking_steps))]();
    while (world.slice_count) assert_ok(oclw_buffer_free(world.slices[--world.slice_count]));
    if (!world.next) return;
    if (world.last) assert_ok(oclw_event_free(world.last));
    world.last = world.next;
    world.next = NULL;
}

/* Holds some commands back, so that a missing order shows, and a needless wait hangs. */
static void step_gated(void) {
    if (!one_in(2)) return;
    world.gate = oclw_event_create(rt);
    for (int i = 0; i < 6; i++) take_step();
    assert_ok(oclw_event_signal(world.gate));
    assert_ok(oclw_event_free(world.gate));
    world.gate = NULL;
}

/* -- The runs ---------------------------------------------------------------------------------- */

static void add_queues(oclw_device *device) {
    world.queues[world.queue_count++] = oclw_device_queue(device);
    world.queues[world.queue_count++] = oclw_queue_create(device, NULL);
    world.queues[world.queue_count++] =
        oclw_queue_create(device, &(oclw_queue_desc){.out_of_order = true});
    /* On PoCL-Remote, bytes go from one device to another through the host. */
    if (device == first_device() ||
        (!on_remote() && oclw_device_cl_context(device) == oclw_device_cl_context(first_device())))
        world.near_count = world.queue_count;
}

static void run(oclw_desc desc) {
    static uint64_t runs; /* Each takes other steps. */
    random_seed(random_next() + runs++);
    memset(&world, 0, sizeof world);
    world.checked = desc.check;
    open_buffers(&desc);
    add_queues(first_device());
    if (oclw_device_count(rt) > 1) add_queues(oclw_device_at(rt, 1));
    for (root *r = world.roots; r < world.roots + COUNT(world.roots); r++) {
        r->rooms[0] = test_alloc((MAX_WORDS + 16) * WORD);
        r->rooms[1] = oclw_host_alloc(rt, (MAX_WORDS + 16) * WORD);
        r->model = test_alloc(MAX_WORDS * sizeof *r->model);
        create(r);
    }
    const char *wanted = getenv("OCLW_TEST_STEPS");
    size_t steps = wanted ? strtoul(wanted, NULL, 0) : on_driver("Oclgrind") ? 150 : 1000;
    for (; world.step < steps; world.step++) {
        take_step();
        if (world.parcel_count > COUNT(world.parcels) / 2) settle();
    }
    settle();
    for (root *r = world.roots; r < world.roots + COUNT(world.roots); r++)
        expect(oclw_buffer_host(r->buffer, OCLW_READ), r->model, r->words);
}

static void with_a_context_each(void **state) {
    (void)state;
    run((oclw_desc){0});
}

static void in_one_context(void **state) {
    (void)state;
    run((oclw_desc){.shared_context = true});
}

static void in_check_mode(void **state) {
    (void)state;
    run((oclw_desc){.check = true, .shared_context = one_in(2)});
}

static void profiled_and_with_a_small_pool(void **state) {
    (void)state;
    run((oclw_desc){.profile = true, .pool_limit = 8 * BYTES, .shared_context = one_in(2)});
}

static void on_discrete_devices_whose_reads_land_late(void **state) {
    (void)state;
    pretend_unified(CL_FALSE);
    fixture.strict->set(STRICT_LATE_READS, 1);
    run((oclw_desc){.shared_context = one_in(2)});
}

static void on_nvidia_devices(void **state) {
    (void)state;
    pretend_nvidia();
    run((oclw_desc){.shared_context = one_in(2)});
}

static void on_amd_devices(void **state) {
    (void)state;
    pretend_unified(CL_FALSE);
    pretend_platform("AMD Accelerated Parallel Processing");
    run((oclw_desc){.shared_context = one_in(2)});
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(with_a_context_each),
        TEST(in_one_context),
        TEST(in_check_mode),
        TEST(profiled_and_with_a_small_pool),
        TEST(on_discrete_devices_whose_reads_land_late),
        TEST(on_nvidia_devices),
        TEST(on_amd_devices),
    };
    return RUN_TESTS(tests);
}
