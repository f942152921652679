/* The algorithms as commands: refusals, marks, slices, events, devices, threads and faults. */
#include "algorithms.h"
#include "faults.h"

#include <pthread.h>

#define UINT OCLW_TYPE_UINT

/* WORDS words that count down to `first`. */
static oclw_buffer *falling(uint32_t first) {
    uint32_t words[WORDS];
    for (uint32_t i = 0; i < WORDS; i++) words[WORDS - 1 - i] = first + i;
    return buffer_of(words, BYTES);
}

/* -- Refusals ---------------------------------------------------------------------------------- */

#define REDUCE(to, from, ...) oclw_reduce(to, from, UINT, &(oclw_reduce_desc){__VA_ARGS__})
#define SORT(keys, values, type, ...) oclw_sort(keys, values, type, &(oclw_sort_desc){__VA_ARGS__})

static void refuses_sizes_that_do_not_fit(void **state) {
    (void)state;
    open_algorithms();
    oclw_buffer *x = on_device(BYTES, 5), *y = on_device(BYTES, 9), *word = room(8);
    const oclw_status range = OCLW_ERROR_RANGE;
    assert_fails(oclw_reduce(y, room(10), UINT, NULL), range, "cannot reduce", "10 bytes",
                 "4-byte");
    assert_fails(oclw_reduce(room(3), x, UINT, NULL), range, "`to` has 3 bytes");
    assert_fails(REDUCE(y, x, .op = OCLW_MAX, .where = room(4)), range, "`where`");
    assert_fails(REDUCE(y, x, .map = "y", .second = word), range, "256 elements and `second` 2");
    assert_fails(oclw_scan(room(BYTES), x, UINT, &(oclw_scan_desc){.result_type = OCLW_TYPE_LONG}),
                 range, "256 elements of 8");
    assert_fails(oclw_select(room(BYTES - 4), word, x, UINT, "x", NULL), range, "`to`");
    assert_fails(oclw_select(y, room(4), x, UINT, "x", NULL), range, "`count`");
    assert_fails(
        oclw_select(y, word, x, UINT, "x", &(oclw_select_desc){.index_type = OCLW_TYPE_CHAR}),
        range, "do not fit in a char");
    assert_fails(oclw_sort(y, room(BYTES + 1), UINT, NULL), range, "among 256 keys");
    assert_fails(oclw_sort(y, room(0), UINT, NULL), range, "among 256 keys");
    assert_fails(SORT(y, room(WORDS), UINT, .permutation = true), range, "4 or 8");
    assert_fails(SORT(y, NULL, UINT, .first_bit = 30, .bit_count = 3), range, "outside a uint");
    assert_fails(oclw_gather(y, x, 8, x, UINT, NULL), range, "cannot gather", "`to`");
    assert_fails(oclw_gather(y, x, 3, x, UINT, NULL), range, "`from`");
    assert_holds(x, 5);
    assert_holds(y, 9);
}

static void refuses_options_that_make_no_sense(void **state) {
    (void)state;
    open_algorithms();
    oclw_buffer *x = on_device(BYTES, 5), *y = room(BYTES), *word = room(8);
    const oclw_status invalid = OCLW_ERROR_INVALID;
    assert_fails(oclw_reduce(y, x, OCLW_TYPE_HALF, NULL), invalid, "`type` is half");
    assert_fails(oclw_sort(y, NULL, OCLW_TYPE_OTHER, NULL), invalid, "`type`");
    assert_fails(REDUCE(y, x, .result_type = (oclw_type)99), invalid, "`result_type`");
    assert_fails(REDUCE(y, x, .op = (oclw_operator)3), invalid, "`op`");
    assert_fails(REDUCE(y, x, .combine = "a * b"), invalid, "`identity`");
    assert_fails(REDUCE(y, x, .op = OCLW_MIN, .combine = "a", .identity = "0"), invalid, "both");
    assert_fails(REDUCE(y, x, .where = word), invalid, "`where`");
    assert_fails(REDUCE(y, x, .second = x), invalid, "`map`");
    assert_fails(oclw_select(y, word, x, UINT, NULL, NULL), invalid, "`condition`");
    assert_fails(SORT(y, NULL, OCLW_TYPE_INT, .bit_count = 8), invalid, "unsigned");
    assert_fails(oclw_gather(y, x, 0, x, UINT, NULL), invalid, "`element_size`");
    assert_fails(oclw_gather(y, x, 4, x, OCLW_TYPE_FLOAT, NULL), invalid, "`index_type`");
    assert_fails(oclw_scan(y, NULL, UINT, NULL), OCLW_ERROR_NULL_HANDLE, "oclw_scan", "from");
    assert_fails(SORT(y, NULL, UINT, .permutation = true), OCLW_ERROR_NULL_HANDLE, "values");
    assert_fails(oclw_sort(NULL, NULL, UINT, NULL), OCLW_ERROR_NULL_HANDLE, "oclw_sort");
}

static void refuses_an_array_of_another_type_or_a_const_output(void **state) {
    (void)state;
    oclw_runtime *runtime = open_algorithms();
    static double reals[4];
    static const uint32_t fixed[] = {2, 1};
    assert_fails(
        oclw_reduce(room(4), oclw_buffer_wrap(runtime, reals, sizeof reals), OCLW_TYPE_FLOAT, NULL),
        OCLW_ERROR_ARGUMENT, "cannot reduce: `from` is typed as double[]", "float");
    assert_fails(oclw_sort(oclw_buffer_wrap_const(runtime, fixed, sizeof fixed), NULL, UINT, NULL),
                 OCLW_ERROR_ARGUMENT, "cannot sort: `keys`", "const");
}

static void refuses_elements_of_another_size(void **state) {
    (void)state;
    oclw_runtime *runtime = open_algorithms();
    oclw_buffer *word = oclw_buffer_alloc(runtime, 8), *x = oclw_buffer_alloc(runtime, 64);
    static int32_t narrow[4], sum[1], half_as_many[2];
    oclw_buffer *ints = oclw_buffer_wrap(runtime, narrow, sizeof narrow);
    assert_fails(oclw_reduce(word, ints, OCLW_TYPE_LONG, NULL), OCLW_ERROR_ARGUMENT, "int[]");
    assert_fails(oclw_reduce(oclw_buffer_wrap(runtime, sum, sizeof sum), x, OCLW_TYPE_UCHAR, NULL),
                 OCLW_ERROR_ARGUMENT, "result_type");
    assert_fails(oclw_sort(ints, oclw_buffer_wrap(runtime, half_as_many, sizeof half_as_many),
                           OCLW_TYPE_INT, NULL),
                 OCLW_ERROR_RANGE, "int[]", "2 of those for 4 keys");
    static float twice_as_many[8], as_many[4];
    assert_fails(oclw_sort(ints, oclw_buffer_wrap(runtime, twice_as_many, sizeof twice_as_many),
                           OCLW_TYPE_INT, NULL),
                 OCLW_ERROR_RANGE, "float[]", "8 of those for 4 keys");
    oclw_buffer *floats = oclw_buffer_wrap(runtime, as_many, sizeof as_many);
    assert_fails(SORT(ints, floats, OCLW_TYPE_INT, .permutation = true), OCLW_ERROR_ARGUMENT,
                 "`values`");
    assert_fails(oclw_gather(floats, ints, 4, room(16), UINT, NULL), OCLW_ERROR_ARGUMENT, "`to`");
    assert_fails(oclw_gather(x, ints, 2, room(16), UINT, NULL), OCLW_ERROR_ARGUMENT, "cut");
    static int64_t wide[4];
    assert_fails(oclw_sort(oclw_buffer_wrap(runtime, wide, sizeof wide), NULL, OCLW_TYPE_INT, NULL),
                 OCLW_ERROR_ARGUMENT, "`keys`", "long[]");
}

static void sorts_one_vector_for_each_key(void **state) {
    (void)state;
    oclw_runtime *runtime = open_algorithms();
    static cl_uint order[4] = {3, 2, 1, 0};
    static cl_float4 points[8];
    for (int i = 0; i < 32; i++) points[i / 4].s[i % 4] = (float)i;
    oclw_buffer *keys = oclw_buffer_wrap(runtime, order, sizeof order);
    oclw_buffer *all = oclw_buffer_wrap(runtime, points, sizeof points);
    assert_ok(oclw_sort(keys, oclw_buffer_slice(all, 0, sizeof points / 2), UINT, NULL));
    assert_non_null(oclw_buffer_host(all, OCLW_READ));
    for (int i = 0; i < 16; i++) assert_int_equal((int)points[3 - i / 4].s[i % 4], i);

    /* oclw_buffer_typed names only a lane's type, so any whole count of those will do. */
    assert_ok(oclw_sort(keys, oclw_buffer_typed(room(64), OCLW_TYPE_FLOAT), UINT, NULL));
    assert_fails(oclw_sort(keys, oclw_buffer_typed(room(8), OCLW_TYPE_FLOAT), UINT, NULL),
                 OCLW_ERROR_RANGE, "2 of those for 4 keys");
    assert_fails(oclw_sort(keys, all, UINT, NULL), OCLW_ERROR_RANGE, "32 of those for 4 keys");
}

static void check_refuses_a_freed_buffer(void **state) {
    (void)state;
    open_runtime(&(oclw_desc){.check = true});
    oclw_buffer *freed = room(BYTES), *x = room(BYTES);
    assert_ok(oclw_buffer_free(freed));
    assert_fails(oclw_reduce(x, freed, UINT, NULL), OCLW_ERROR_ARGUMENT, "freed");
    assert_fails(oclw_sort(freed, x, UINT, NULL), OCLW_ERROR_ARGUMENT, "freed");
    assert_fails(REDUCE(x, room(4), .map = "p0[0]", .numbers = {oclw_array(freed, UINT)}),
                 OCLW_ERROR_ARGUMENT, "freed");
}

static void refuses_overlaps(void **state) {
    (void)state;
    open_algorithms();
    oclw_buffer *all = on_device(2 * BYTES, 5), *word = room(8);
    oclw_buffer *x = oclw_buffer_slice(all, 0, BYTES), *next = oclw_buffer_slice(all, 4, BYTES);
    const oclw_status overlap = OCLW_ERROR_OVERLAP;
    assert_fails(oclw_reduce(x, x, UINT, NULL), overlap, "`to` and `from` overlap");
    assert_fails(REDUCE(word, x, .op = OCLW_MIN, .where = word), overlap, "`to` and `where`");
    assert_fails(oclw_scan(next, x, UINT, NULL), overlap, "cannot scan");
    oclw_buffer *wide = room(2 * BYTES);
    assert_fails(oclw_scan(wide, oclw_buffer_slice(wide, 0, BYTES), UINT,
                           &(oclw_scan_desc){.result_type = OCLW_TYPE_LONG}),
                 overlap, "cannot scan");
    assert_fails(oclw_select(x, word, x, UINT, "x", NULL), overlap, "cannot select");
    assert_fails(oclw_sort(x, next, UINT, NULL), overlap, "`keys` and `values`");
    assert_fails(oclw_gather(x, all, 4, room(BYTES), UINT, NULL), overlap, "cannot gather");
    assert_holds(all, 5);
}

static void refuses_doubles_where_there_are_none(void **state) {
    (void)state;
    open_without_doubles();
    assert_fails(oclw_sort(room(8), NULL, OCLW_TYPE_DOUBLE, NULL), OCLW_ERROR_UNSUPPORTED,
                 "double");
}

static void a_bad_expression_is_named_and_marks_only_the_outputs(void **state) {
    (void)state;
    open_algorithms();
    oclw_buffer *x = on_device(BYTES, 5), *y = on_device(BYTES, 9), *count = room(8);
    oclw_event *event = (oclw_event *)x;
    oclw_select_desc desc = {.command = {.event = &event}};
    assert_fails_and_keep(oclw_select(y, count, x, UINT, "x > limit", &desc), OCLW_ERROR_BUILD,
                          "oclw_select", "condition:1:5", "condition `x > limit`");
    assert_null(event);
    assert_holds(x, 5);
    assert_null_fails_and_keep(oclw_buffer_host(count, OCLW_READ), OCLW_ERROR_STALE, "failed");
    assert_null_fails(oclw_buffer_host(y, OCLW_READ), OCLW_ERROR_STALE, "failed");
    assert_holds(y, 9);
}

static void a_build_failure_quotes_every_expression_once(void **state) {
    (void)state;
    open_algorithms();
    oclw_buffer *x = on_device(BYTES, 5), *y = room(BYTES);
    assert_fails(REDUCE(y, x, .map = "x % 3", .combine = "a * c", .identity = "1"),
                 OCLW_ERROR_BUILD, "oclw_reduce with map `x % 3`, combine `a * c`, identity `1`");
    assert_int_equal(fixture.errors, 1);
    assert_fails(oclw_scan(y, x, UINT, &(oclw_scan_desc){.combine = "a +", .identity = "0"}),
                 OCLW_ERROR_BUILD, "oclw_scan with combine `a +`, identity `0`");
}

/* It counts as not given, so the sort succeeds. The failure that made it NULL must still stand. */
static void an_optional_buffer_that_was_not_made_fails_the_close(void **state) {
    (void)state;
    open_algorithms();
    oclw_buffer *keys = falling(0), *values = oclw_buffer_slice(room(BYTES), 4, BYTES);
    assert_null(values);
    assert_ok(oclw_sort(keys, values, UINT, NULL));
    assert_int_equal(oclw_error_status(), OCLW_ERROR_RANGE);
    assert_fails(close_runtime(), OCLW_ERROR_RANGE, "slice");
}

static void a_marked_input_marks_the_output(void **state) {
    (void)state;
    open_algorithms();
    oclw_buffer *x = on_device(BYTES, 5), *y = room(4);
    oclw_buffer_mark(x);
    assert_fails_and_keep(oclw_reduce(y, x, UINT, NULL), OCLW_ERROR_STALE, "failed");
    assert_null_fails_and_keep(oclw_buffer_host(y, OCLW_READ), OCLW_ERROR_STALE, "failed");
    assert_ok(oclw_reduce(y, on_device(BYTES, 0), UINT, NULL));
    assert_int_equal(word_in(y, 4), WORDS * (WORDS - 1) / 2);
    oclw_clear_error(fixture.rt);
}

/* -- Memory ------------------------------------------------------------------------------------ */

static void works_on_slices_and_keeps_the_bytes_around_them(void **state) {
    (void)state;
    oclw_runtime *runtime = open_algorithms();
    need_slices_for_kernels();
    enum { N = 100, KEYS = 1, VALUES = 103, SUMS = 305, TOTAL = 407, ALL = 410 };
    uint32_t *words = test_alloc(4 * ALL), expected[ALL];
    for (uint32_t i = 0; i < ALL; i++) words[i] = expected[i] = 1000 - i;
    for (uint32_t i = 0, sum = 0; i < N; i++) {
        expected[KEYS + i] = words[KEYS + N - 1 - i];
        memcpy(&expected[VALUES + 2 * i], &words[VALUES + 2 * (N - 1 - i)], 8);
        expected[SUMS + i] = sum;
        expected[TOTAL] = sum += expected[KEYS + i];
    }
    oclw_buffer *all = oclw_buffer_wrap(runtime, (void *)words, 4 * ALL);
    oclw_buffer *keys = oclw_buffer_slice(all, 4 * KEYS, 4 * N);
    assert_ok(oclw_sort(keys, oclw_buffer_slice(all, 4 * VALUES, 8 * N), UINT, NULL));
    assert_ok(oclw_scan(oclw_buffer_slice(all, 4 * SUMS, 4 * N + 4), keys, UINT, NULL));
    assert_ok(oclw_reduce(oclw_buffer_slice(all, 4 * TOTAL, 8), keys, UINT, NULL));
    assert_elements(all, expected, ALL, 4, "the whole array");
}

/* The kernels must not seem to need more alignment than their elements have. */
static void reads_an_array_at_an_odd_element_in_place(void **state) {
    (void)state;
    (void)need_layer();
    oclw_runtime *runtime = open_runtime(NULL);
    need_slices_for_kernels();
    oclw_buffer *x = oclw_buffer_slice(on_device(BYTES + 4, 0), 4, BYTES), *sum = room(4);
    assert_ok(oclw_scan(x, x, UINT, NULL));
    assert_ok(oclw_reduce(sum, x, UINT, NULL));
    assert_int_equal(word_in(sum, 4), (WORDS - 1) * WORDS * (WORDS + 1) / 6);
    assert_ok(oclw_wait(runtime));
    assert_grown(STRICT_BYTES_ON_DEVICE, 0);
}

static void sorts_wrapped_floats_as_values_and_moves_no_bytes_back(void **state) {
    (void)state;
    oclw_runtime *runtime = open_algorithms();
    float *values = test_alloc(BYTES);
    for (size_t i = 0; i < WORDS; i++) values[i] = (float)i;
    oclw_buffer *keys = falling(0), *wrap = oclw_buffer_wrap(runtime, values, BYTES);
    forget_counts();
    assert_ok(oclw_sort(keys, wrap, UINT, NULL));
    assert_ok(oclw_wait(runtime));
    assert_grown(STRICT_BYTES_TO_HOST, 0);
    assert_ok(oclw_finish(runtime));
    for (size_t i = 0; i < WORDS; i++) assert_true(values[i] == (float)(WORDS - 1 - i));
}

/* -- Queues, events and threads ---------------------------------------------------------------- */

static void waits_for_its_list_and_gives_an_event(void **state) {
    (void)state;
    oclw_runtime *runtime = open_algorithms();
    oclw_queue *queue = oclw_queue_create(first_device(), &(oclw_queue_desc){.out_of_order = true});
    oclw_buffer *keys = falling(0), *values = falling(7), *sum = room(4), *none = room(0);
    oclw_event *gate = oclw_event_create(runtime), *done[3] = {NULL};
    oclw_command_desc command = {queue, &gate, 1, &done[0]};
    assert_ok(SORT(keys, values, UINT, .command = command, .bit_count = 8));
    command.event = &done[1];
    assert_ok(REDUCE(sum, none, .command = command));
    command.event = &done[2];
    assert_ok(SORT(none, NULL, UINT, .command = command));
    for (size_t i = 0; i < COUNT(done); i++) {
        assert_non_null(done[i]);
        assert_int_not_equal(oclw_event_poll(done[i]), OCLW_EVENT_COMPLETE);
    }
    assert_ok(oclw_event_signal(gate));
    for (size_t i = 0; i < COUNT(done); i++) assert_ok(oclw_event_wait(done[i]));
    assert_holds(values, 7);
    assert_int_equal(word_in(sum, 4), 0);
}

static void runs_on_the_queues_device_and_shows_in_the_profile(void **state) {
    (void)state;
    oclw_runtime *runtime = open_runtime(&(oclw_desc){.profile = true});
    oclw_buffer *sum = room(4);
    assert_ok(REDUCE(sum, on_device(BYTES, 1), .command = {.queue = second_queue()}));
    assert_int_equal(word_in(sum, 4), WORDS * (WORDS + 1) / 2);
    assert_ok(oclw_wait(runtime));
    oclw_profile_row rows[10];
    size_t count = oclw_profile_query(runtime, rows, COUNT(rows)), launches = 0;
    for (size_t i = 0; i < count && i < COUNT(rows); i++)
        if (!strcmp(rows[i].name, "reduce_chunks")) launches += rows[i].calls;
    assert_int_equal(launches, 1);
}

static void *sort_often(void *keys) {
    for (int turn = 0; turn < 5; turn++) SORT(keys, NULL, UINT, .descending = turn % 2);
    return NULL;
}

static void threads_share_a_runtime_from_their_first_call(void **state) {
    (void)state;
    open_algorithms();
    skip_on_driver("Oclgrind", "is not thread-safe");
    pthread_t threads[3];
    oclw_buffer *keys[COUNT(threads)];
    for (uint32_t i = 0; i < COUNT(threads); i++) keys[i] = falling(1000 * i);
    for (size_t i = 0; i < COUNT(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, sort_often, keys[i]), 0);
    for (size_t i = 0; i < COUNT(threads); i++) pthread_join(threads[i], NULL);
    for (uint32_t i = 0; i < COUNT(threads); i++) assert_holds(keys[i], 1000 * i);
}

/* -- Faults ------------------------------------------------------------------------------------ */

/* Wide values and one pass reach sort's copies and its gather. */
static void sorting_pairs(void) {
    uint32_t keys[WORDS], values[3 * WORDS], got[3 * WORDS];
    for (uint32_t i = 0; i < WORDS; i++) {
        keys[i] = WORDS - 1 - i;
        count_up(values + 3 * i, 12, base + 3 * keys[i]);
    }
    oclw_buffer *k = buffer_of(keys, sizeof keys), *v = buffer_of(values, sizeof values);
    oclw_event *done = NULL;
    if (v) SORT(k, v, UINT, .bit_count = 8, .command = {.event = &done});
    expect_some(oclw_buffer_read(v, 0, sizeof got, got), got, base, COUNT(got));
    if (v) expect_in(k, 0);
    if (done) oclw_event_free(done);
    oclw_buffer_free(k);
    oclw_buffer_free(v);
}

/* Long enough for several chunks. */
static void folding(void) {
    static uint32_t words[33000];
    count_up(words, sizeof words, base);
    oclw_buffer *x = buffer_of(words, sizeof words), *y = room(sizeof words), *count = room(8);
    oclw_select(y, count, x, UINT, "i >= p0", &(oclw_select_desc){.numbers = {OCLW_ARG(32700)}});
    expect_in(y, base + 32700);
    oclw_buffer *largest = room(4);
    REDUCE(largest, x, .op = OCLW_MAX, .where = count);
    expect_some(oclw_buffer_read(largest, 0, 4, words), words, base + 32999, 1);
    oclw_buffer *all[] = {x, y, count, largest};
    for (size_t i = 0; i < COUNT(all); i++) oclw_buffer_free(all[i]);
}

/* With rows, offsets, a key, and the first few of enough elements for a CPU to pick them out. */
static void segments(void) {
    static uint32_t words[16384];
    for (uint32_t i = 0; i < COUNT(words); i++) words[COUNT(words) - 1 - i] = base + i;
    const uint32_t starts[] = {0, 0, COUNT(words) - WORDS, COUNT(words)};
    oclw_buffer *x = buffer_of(words, sizeof words), *order = room(sizeof words), *least = room(12);
    oclw_buffer *offsets = buffer_of(starts, sizeof starts);
    if (order) SORT(x, order, UINT, .permutation = true, .first = WORDS);
    if (order) expect_in(x, base);
    oclw_buffer_write(x, 0, sizeof words, words);
    if (offsets)
        SORT(x, NULL, UINT, .bit_count = 16, .key = "x - p0", .numbers = {OCLW_ARG(base)},
             .offsets = offsets);
    if (offsets) expect_in(x, base + WORDS);
    if (offsets) REDUCE(least, x, .op = OCLW_MIN, .offsets = offsets);
    uint32_t got = 0;
    if (offsets) expect_some(oclw_buffer_read(least, 8, 4, &got), &got, base, 1);
    oclw_buffer *all[] = {x, order, least, offsets};
    for (size_t i = 0; i < COUNT(all); i++) oclw_buffer_free(all[i]);
}

static void mapping(void) {
    oclw_buffer *x = room(BYTES), *y = room(BYTES);
    oclw_map(x, NULL, UINT, "p0 + i", &(oclw_map_desc){.numbers = {OCLW_ARG(base)}});
    oclw_histogram(y, x, UINT, "i",
                   &(oclw_histogram_desc){
                       .weight = "p0[i]", .numbers = {oclw_array(x, UINT)}, .result_type = UINT});
    expect_in(y, base);
    oclw_buffer_free(x);
    oclw_buffer_free(y);
}

/* Once the error is cleared, each key must still have its value, whether that is a word or not. */
static void a_sort_that_is_cut_short_keeps_its_pairs(void **state) {
    (void)state;
    (void)need_layer();
    open_algorithms();
    enum { N = 5000 };
    for (size_t width = 1; width <= 3; width += 2)
        for (uint64_t nth = 1, failed = true; failed; nth++) {
            uint32_t *k = test_alloc(4 * N), *v = test_alloc(4 * N * width), sum = 0;
            for (uint32_t i = 0; i < N; i++) k[i] = v[i * width] = i * 7919 % N;
            oclw_buffer *keys = buffer_of(k, 4 * N), *values = buffer_of(v, 4 * N * width);
            fixture.strict->inject(
                (strict_fault){nth, "clEnqueueNDRangeKernel", 0, CL_INVALID_VALUE});
            failed = oclw_sort(keys, values, UINT, NULL) != OCLW_OK;
            fixture.strict->inject((strict_fault){0});
            assert_true(failed || nth > 8);
            oclw_clear_error(fixture.rt);
            assert_ok(oclw_buffer_read(keys, 0, 4 * N, k));
            assert_ok(oclw_buffer_read(values, 0, 4 * N * width, v));
            for (uint32_t i = 0; i < N; sum += k[i++]) assert_int_equal(k[i], v[i * width]);
            assert_int_equal(sum, N * (N - 1) / 2);
        }
}

static void a_sort_builds_all_its_kernels_before_it_moves_a_key(void **state) {
    (void)state;
    (void)need_layer();
    open_algorithms();
    oclw_buffer *keys = falling(0), *values = buffer_of(counting(3 * BYTES, 0), 3 * BYTES);
    assert_ok(SORT(falling(0), room(BYTES), UINT, .permutation = true)); /* all but the gather */
    fixture.strict->inject((strict_fault){1, "clCreateKernel", 1, CL_OUT_OF_HOST_MEMORY});
    assert_fails(oclw_sort(keys, values, UINT, NULL), OCLW_ERROR_HOST_MEMORY, "gather");
    fixture.strict->inject((strict_fault){0});
    const uint32_t *found = oclw_buffer_host(keys, OCLW_READ);
    assert_handle(found);
    assert_int_equal(found[0], WORDS - 1);
}

/* The first kind of fault strikes the builds too, until they have succeeded. */
static void faults_in_a_sort(void **state) {
    (void)state;
    sweep(sorting_pairs, (stage){0});
}

static void faults_in_select_and_reduce(void **state) {
    (void)state;
    open_runtime(NULL);
    if (on_driver("Oclgrind")) skip_because("Oclgrind takes too long over so many elements");
    sweep(folding, (stage){.size = 256 * 1024});
}

static void faults_in_segments_and_the_first_few(void **state) {
    (void)state;
    open_runtime(NULL);
    if (on_driver("Oclgrind")) skip_because("Oclgrind takes too long over so many elements");
    sweep(segments, (stage){.size = 128 * 1024});
}

static void faults_in_map_and_histogram(void **state) {
    (void)state;
    sweep(mapping, (stage){.desc = {.check = true}});
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(refuses_sizes_that_do_not_fit),
        TEST(refuses_options_that_make_no_sense),
        TEST(refuses_an_array_of_another_type_or_a_const_output),
        TEST(refuses_elements_of_another_size),
        TEST(sorts_one_vector_for_each_key),
        TEST(check_refuses_a_freed_buffer),
        TEST(refuses_overlaps),
        TEST(refuses_doubles_where_there_are_none),
        TEST(a_bad_expression_is_named_and_marks_only_the_outputs),
        TEST(a_build_failure_quotes_every_expression_once),
        TEST(an_optional_buffer_that_was_not_made_fails_the_close),
        TEST(a_marked_input_marks_the_output),
        TEST(works_on_slices_and_keeps_the_bytes_around_them),
        TEST(reads_an_array_at_an_odd_element_in_place),
        TEST(sorts_wrapped_floats_as_values_and_moves_no_bytes_back),
        TEST(waits_for_its_list_and_gives_an_event),
        TEST(runs_on_the_queues_device_and_shows_in_the_profile),
        TEST(threads_share_a_runtime_from_their_first_call),
        TEST(a_sort_that_is_cut_short_keeps_its_pairs),
        TEST(a_sort_builds_all_its_kernels_before_it_moves_a_key),
        TEST(faults_in_a_sort),
        TEST(faults_in_select_and_reduce),
        TEST(faults_in_segments_and_the_first_few),
        TEST(faults_in_map_and_histogram),
    };
    return RUN_TESTS(tests);
}
