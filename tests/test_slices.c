/* Slices: at any offset, apart from their siblings, and moving no more than their own bytes. */
#include <pthread.h>
#include <sys/mman.h>

#include "memory.h"

static void a_slice_is_a_view_of_its_root(void **state) {
    (void)state;
    discrete_if_strict();
    open_buffers(NULL);
    uint32_t *y = counting(4 * BYTES, 0);
    oclw_buffer *whole = oclw_buffer_wrap(rt, y, 4 * BYTES);
    oclw_buffer *third =
        oclw_buffer_slice(oclw_buffer_slice(whole, BYTES, 3 * BYTES), BYTES, BYTES);
    assert_int_equal(oclw_buffer_size(third), BYTES);
    assert_ok(RUN("inc", third));
    assert_ok(RUN("copy", oclw_out(oclw_buffer_slice(whole, 0, BYTES)), third));
    assert_ptr_equal(oclw_buffer_host(third, OCLW_READ), y + 2 * WORDS);
    assert_moved(BYTES, BYTES);
    assert_handle(oclw_buffer_host(whole, OCLW_READ));
    assert_counts(y, 2 * WORDS + 1);
    assert_counts(y + WORDS, WORDS);
    assert_counts(y + 2 * WORDS, 2 * WORDS + 1);
    assert_counts(y + 3 * WORDS, 3 * WORDS);
    assert_moved(0, BYTES);
}

static void freeing_a_slice_moves_nothing(void **state) {
    (void)state;
    discrete_if_strict();
    open_buffers(NULL);
    oclw_buffer *whole = wrap(2 * BYTES, 0);
    for (int i = 0; i < 3; i++) {
        oclw_buffer *slice = oclw_buffer_slice(whole, 0, BYTES);
        assert_ok(RUN("inc", slice));
        assert_ok(oclw_buffer_free(slice));
    }
    assert_moved(BYTES, 0);
    assert_holds(whole, 3);
}

static void a_slice_keeps_its_root_alive(void **state) {
    (void)state;
    open_buffers(NULL);
    uint32_t *y = counting(2 * BYTES, 0);
    oclw_buffer *wholes[] = {on_device(2 * BYTES, 0), oclw_buffer_wrap(rt, y, 2 * BYTES)};
    for (size_t i = 0; i < COUNT(wholes); i++) {
        oclw_buffer *slice = oclw_buffer_slice(wholes[i], BYTES, BYTES);
        assert_ok(RUN("inc", slice));
        assert_ok(oclw_buffer_free(wholes[i]));
        assert_fails(oclw_buffer_free(wholes[i]), OCLW_ERROR_INVALID, "twice");
        assert_ok(RUN("inc", slice));
        assert_holds(slice, WORDS + 2);
        assert_ok(RUN("inc", slice));
        assert_ok(oclw_buffer_free(slice));
    }
    assert_counts(y + WORDS, WORDS + 3);
}

static void the_host_keeps_one_slice_while_kernels_write_another(void **state) {
    (void)state;
    for (int way = 0; way < 6; way++) {
        if (fixture.strict && way / 2) way / 2 == 1 ? pretend_unified(CL_FALSE) : pretend_nvidia();
        open_buffers(NULL);
        oclw_buffer *whole = way % 2 ? on_device(MIB, 0) : wrap(MIB, 0);
        oclw_buffer *a = oclw_buffer_slice(whole, 4, BYTES),
                    *b = oclw_buffer_slice(whole, BYTES + 4, BYTES);
        for (uint32_t round = 1; round <= 3; round++) {
            if (round == 2) assert_ok(RUN("add", whole, whole));
            uint32_t *held = oclw_buffer_host(a, OCLW_READ_WRITE);
            assert_ok(RUN("set", b, round));
            count_up(held, BYTES, 100 * round);
            assert_ok(RUN("inc", a));
            assert_holds(b, round);
            assert_holds(a, 100 * round + 1);
        }
    }
}

static void only_the_range_that_is_needed_moves(void **state) {
    (void)state;
    need_layer();
    for (int nvidia = 0; nvidia < 2; nvidia++) {
        nvidia ? pretend_nvidia() : pretend_unified(CL_FALSE);
        open_buffers(NULL);
        oclw_buffer *whole = wrap(4 * MIB, 0), *part = oclw_buffer_slice(whole, MIB, 512);
        forget_counts();
        assert_ok(RUN("inc", oclw_buffer_slice(whole, 0, BYTES)));
        assert_moved(BYTES, 0);
        assert_ok(RUN("inc", whole));
        forget_counts();
        uint32_t *words = oclw_buffer_host(part, OCLW_READ_WRITE);
        assert_int_equal(words[1]++, MIB / 4 + 1);
        assert_ok(RUN("inc", whole));
        assert_moved(512, 512);
        assert_holds(whole, 3);
        assert_int_equal(words[1], MIB / 4 + 2);
    }
}

static void a_held_launch_on_one_slice_leaves_the_host_its_sibling(void **state) {
    (void)state;
    open_buffers(NULL);
    oclw_buffer *whole = wrap(3 * BYTES, 0);
    oclw_event *gate = oclw_event_create(rt);
    assert_ok(RUN_AFTER(gate, NULL, "inc", oclw_buffer_slice(whole, 0, BYTES)));
    assert_ok(RUN("inc", oclw_buffer_slice(whole, 2 * BYTES, BYTES)));
    count_up(oclw_buffer_host(oclw_buffer_slice(whole, BYTES, BYTES), OCLW_READ_WRITE), BYTES, 9);
    assert_ok(oclw_event_signal(gate));
    const uint32_t *words = oclw_buffer_host(whole, OCLW_READ);
    assert_counts(words, 1);
    assert_counts(words + WORDS, 9);
    assert_counts(words + 2 * WORDS, 2 * WORDS + 1);
}

static void the_state_of_a_growing_array_takes_level_memory(void **state) {
    (void)state;
    open_buffers(NULL);
    size_t rows = on_driver("Oclgrind") ? 30 : 600, bytes = 0;
    oclw_buffer *cache = oclw_buffer_alloc(rt, rows * BYTES);
    for (size_t row = 0; row < rows; row++) {
        assert_ok(oclw_buffer_fill(cache, row * BYTES, BYTES, &row, 4, NULL));
        if (row % 3 == 0) assert_ok(oclw_wait(rt));
        if (row == 20) bytes = fixture.live_bytes;
    }
    assert_in_range(fixture.live_bytes, 0, bytes + 256);
    assert_int_equal(((const uint32_t *)oclw_buffer_host(cache, OCLW_READ))[29 * WORDS], 29);
}

static void a_query_tells_where_a_slice_lies(void **state) {
    (void)state;
    open_buffers(NULL);
    oclw_buffer *whole = scratch();
    oclw_buffer_info info =
        oclw_buffer_query(oclw_buffer_slice(oclw_buffer_slice(whole, 8, 99), 3, 5));
    assert_true(info.runtime == rt && info.whole == whole && info.offset == 11 && info.size == 5);
    assert_null(oclw_buffer_query(NULL).whole);
}

static void *slice_an_array_of_its_own(void *kernel) {
    uintptr_t wrong = 0;
    for (int round = 0; round < 60; round++) {
        uint32_t *y = count_up(malloc(3 * BYTES), 3 * BYTES, 0);
        oclw_buffer *whole = oclw_buffer_wrap(rt, y, 3 * BYTES),
                    *slice = oclw_buffer_slice(whole, BYTES, BYTES);
        oclw_run(kernel, oclw_1d(WORDS), slice);
        wrong +=
            oclw_buffer_free(slice) || oclw_buffer_free(whole) || y[WORDS] != WORDS + 1 || y[0];
        free(y);
    }
    return wrong ? kernel : NULL;
}

static void threads_wrap_slice_run_and_free_their_own_arrays(void **state) {
    (void)state;
    open_buffers(NULL);
    skip_on_driver("Oclgrind", "is not thread-safe");
    pthread_t threads[8];
    void *failed[COUNT(threads)];
    for (size_t i = 0; i < COUNT(threads); i++)
        assert_int_equal(
            pthread_create(&threads[i], NULL, slice_an_array_of_its_own, kernel_named("inc")), 0);
    for (size_t i = 0; i < COUNT(threads); i++) pthread_join(threads[i], &failed[i]);
    for (size_t i = 0; i < COUNT(threads); i++) assert_null(failed[i]);
}

/* -- Arrays that are read-only, or larger than any allocation ---------------------------------- */

static void tensors_lie_anywhere_in_a_read_only_mapping(void **state) {
    (void)state;
    open_buffers(NULL);
    uint32_t *x = mmap(NULL, MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_int_equal(mprotect(count_up(x, MIB, 0), MIB, PROT_READ), 0);
    oclw_buffer *y = scratch();
    for (size_t at = 32; at < MIB - BYTES; at = 3 * at + 64) {
        assert_ok(RUN("copy", y, oclw_buffer_slice(oclw_buffer_wrap_const(rt, x, MIB), at, BYTES)));
        assert_holds(y, at / 4);
    }
    assert_ok(close_runtime());
    munmap(x, MIB);
}

static void open_small_devices(cl_ulong memory) {
    cl_ulong limit = 8 * BYTES;
    pretend_unified(CL_FALSE);
    fixture.strict->answer(STRICT_DEVICE_INFO, STRICT_ALL, CL_DEVICE_MAX_MEM_ALLOC_SIZE, &limit,
                           sizeof limit);
    fixture.strict->answer(STRICT_DEVICE_INFO, STRICT_ALL, CL_DEVICE_GLOBAL_MEM_SIZE, &memory,
                           sizeof memory);
    open_buffers(NULL);
}

static void slices_of_a_huge_array_move_once(void **state) {
    (void)state;
    open_small_devices(MIB);
    oclw_buffer *huge = wrap(100 * BYTES, 0), *y = oclw_buffer_slice(huge, 99 * BYTES - 4, BYTES);
    for (uint32_t round = 0; round < 3; round++)
        for (size_t i = 0; i < 20; i++)
            assert_ok(RUN("copy", y, oclw_buffer_slice(huge, i * BYTES + 32, BYTES)));
    assert_moved(21 * BYTES, 0);
    assert_holds(y, 19 * WORDS + 8);
    assert_fails(RUN("inc", oclw_buffer_slice(huge, 0, 9 * BYTES)), OCLW_ERROR_LIMIT,
                 "9216 bytes of", "8192");
}

static void a_huge_array_streams_through_a_small_device(void **state) {
    (void)state;
    open_small_devices(16 * BYTES);
    fixture.strict->set(STRICT_DEVICE_BUDGET, 16 * BYTES);
    uint32_t *words = counting(100 * BYTES, 0);
    oclw_buffer *huge = oclw_buffer_wrap(rt, words, 100 * BYTES);
    for (size_t at = 0; at <= 99 * BYTES; at += BYTES / 2)
        assert_ok(RUN("inc", oclw_buffer_slice(huge, at, BYTES)));
    assert_ok(oclw_buffer_free(huge));
    for (size_t i = WORDS / 2; i < 100 * WORDS - WORDS / 2; i++) assert_int_equal(words[i], i + 2);
}

/* -- Kernels that take no offset --------------------------------------------------------------- */

/* oclw cannot tailor what a macro defines, so these get sub-buffers or copies. */
static oclw_kernel *made_add, *made_copy;

static void open_made(void) {
    open_buffers(NULL);
    oclw_program *made =
        oclw_program_from_source(rt,
                                 "#define MAKE(name, op) kernel void name(global uint *y, global "
                                 "uint *x) { y[get_global_id(0)] op x[get_global_id(0)]; }\n"
                                 "MAKE(add, +=) MAKE(copy, =)\n",
                                 NULL);
    made_add = oclw_program_kernel(made, "add"), made_copy = oclw_program_kernel(made, "copy");
}

#define RUN_MADE(kernel, ...) oclw_run(kernel, oclw_1d(WORDS), __VA_ARGS__)

static void an_aligned_slice_is_a_sub_buffer_and_any_other_a_copy(void **state) {
    (void)state;
    open_made();
    size_t aligned = 4096;
    oclw_buffer *whole = on_device(4 * aligned, 0), *y = scratch();
    assert_ok(RUN_MADE(made_copy, y, oclw_buffer_slice(whole, aligned, BYTES)));
    assert_grown(STRICT_BYTES_ON_DEVICE, 0);
    assert_ok(RUN_MADE(made_copy, oclw_buffer_slice(whole, 4, BYTES), y));
    assert_grown(STRICT_BYTES_ON_DEVICE, 2 * BYTES);
    const uint32_t *words = oclw_buffer_host(whole, OCLW_READ);
    assert_counts(words + 1, aligned / 4);
    assert_true(words[0] == 0 && words[WORDS + 1] == WORDS + 1);
}

static void slices_are_lent_at_any_offset(void **state) {
    (void)state;
    for (int nvidia = 0; nvidia < 1 + !!fixture.strict; nvidia++) {
        if (nvidia) pretend_nvidia();
        open_buffers(NULL);
        oclw_queue *queue =
            oclw_queue_create(first_device(), &(oclw_queue_desc){.out_of_order = nvidia});
        oclw_buffer *whole = wrap(4 * BYTES, 0);
        for (size_t at = 4; at <= BYTES; at *= 16) {
            oclw_buffer *from = oclw_buffer_slice(whole, 2 * BYTES + at, BYTES),
                        *to = oclw_buffer_slice(whole, at, BYTES);
            cl_mem x = oclw_buffer_acquire(from, queue, OCLW_READ),
                   y = oclw_buffer_acquire(to, queue, OCLW_OVERWRITE);
            assert_int_equal(
                clEnqueueCopyBuffer(oclw_queue_cl(queue), x, y, 0, 0, BYTES, 0, NULL, NULL),
                CL_SUCCESS);
            assert_ok(oclw_buffer_release(to, NULL));
            assert_ok(oclw_buffer_release(from, NULL));
            assert_holds(to, 2 * WORDS + at / 4);
        }
        assert_handle(oclw_buffer_acquire(oclw_buffer_slice(whole, 4, 8), NULL, OCLW_READ_WRITE));
        assert_null_fails(oclw_buffer_acquire(whole, NULL, OCLW_READ), OCLW_ERROR_OVERLAP,
                          "lend the whole");
    }
}

/* PoCL 7.1 crashes within moments if sub-buffers are released in flight, and NVIDIA's driver if
 * they overlap. */
static void sub_buffers_of_freed_slices_are_bounded(void **state) {
    (void)state;
    open_made();
    oclw_buffer *whole = on_device(4096 + 2 * BYTES, 0);
    uint32_t rounds = on_driver("Oclgrind") ? 40 : 2000;
    assert_ok(oclw_buffer_fill(whole, 0, BYTES, &(uint32_t){1}, 4, NULL));
    for (size_t i = 0; i < rounds; i++) {
        oclw_buffer *slice = oclw_buffer_slice(whole, 4096, BYTES + 4 * (i % 100));
        assert_ok(RUN_MADE(made_add, slice, oclw_in(whole)));
        assert_ok(oclw_buffer_free(slice));
    }
    if (fixture.strict) assert_in_range(fixture.strict->count(STRICT_LIVE_MEMS), 1, 70);
    assert_holds(oclw_buffer_slice(whole, 4096, BYTES), 1024 + rounds);
}

static void a_driver_that_ignores_offsets_gets_copies(void **state) {
    (void)state;
    pretend_remote();
    open_made();
    oclw_buffer *y = scratch();
    assert_ok(RUN_MADE(made_copy, y, oclw_buffer_slice(wrap(2 * BYTES, 0), BYTES, BYTES)));
    assert_holds(y, WORDS);
    assert_int_equal(fixture.strict->calls("clCreateSubBuffer"), 0);
    release_remote_queue();
}

static void nvidia_gets_no_sub_buffers_that_overlap(void **state) {
    (void)state;
    pretend_nvidia();
    open_made();
    need_slices_for_kernels();
    oclw_buffer *whole = on_device(4 * BYTES, 0),
                *wide = oclw_buffer_slice(whole, BYTES, 2 * BYTES);
    oclw_buffer *narrow = oclw_buffer_slice(whole, BYTES, BYTES),
                *high = oclw_buffer_slice(whole, 2 * BYTES, BYTES);
    assert_ok(RUN_MADE(made_copy, wide, oclw_in(whole)));
    assert_ok(RUN_MADE(made_add, narrow, narrow));
    assert_ok(RUN_MADE(made_copy, high, oclw_in(wide)));
    assert_int_equal(((const uint32_t *)oclw_buffer_host(high, OCLW_READ))[3], 6);
    assert_int_equal(fixture.strict->calls("clCreateSubBuffer"), 1);
    /* The copy would go back over what the other argument wrote. */
    assert_fails(RUN_MADE(made_copy, high, wide), OCLW_ERROR_OVERLAP, "oclw_in");
}

static void a_slice_of_svm_is_never_copied_to_another_address(void **state) {
    (void)state;
    pretend_nvidia();
    open_made();
    need_capability(first_info()->has_svm, "SVM");
    oclw_buffer *b = oclw_buffer_alloc_svm(first_device(), 4 * BYTES), *x = on_device(BYTES, 0);
    assert_ok(RUN_MADE(made_copy, oclw_buffer_slice(b, BYTES, 2 * BYTES), x));
    assert_fails(RUN_MADE(made_copy, oclw_buffer_slice(b, BYTES, BYTES), x), OCLW_ERROR_UNSUPPORTED,
                 "keep its address", "whole buffer");
}

static void a_copied_slice_is_taken_after_the_events_that_its_launch_waits_for(void **state) {
    (void)state;
    open_made();
    if (on_driver("Oclgrind")) skip_because("Oclgrind's flush would block on a raw user event");
    cl_context context = oclw_device_cl_context(first_device());
    cl_command_queue theirs = oclw_queue_cl(oclw_queue_create(first_device(), NULL));
    cl_mem mem = clCreateBuffer(context, 0, 4 * BYTES, NULL, NULL);
    oclw_buffer *whole = oclw_buffer_adopt(rt, mem);
    oclw_buffer *narrow = oclw_buffer_slice(whole, 4, BYTES), *y = scratch();
    assert_ok(RUN("set", whole, 0));
    assert_ok(oclw_finish(rt));

    cl_event gate = clCreateUserEvent(context, NULL), written = NULL;
    assert_int_equal(clEnqueueWriteBuffer(theirs, mem, CL_FALSE, 4, BYTES, counting(BYTES, 100), 1,
                                          &gate, &written),
                     CL_SUCCESS);
    assert_int_equal(clFlush(theirs), CL_SUCCESS);
    oclw_event *event = oclw_event_adopt(rt, written);
    assert_ok(oclw_launch(
        made_copy, &(oclw_launch_desc){.global = oclw_1d(WORDS), .wait = &event, .wait_count = 1},
        OCLW_ARGS(y, narrow)));
    assert_int_equal(clSetUserEventStatus(gate, CL_COMPLETE), CL_SUCCESS);
    assert_holds(y, 100);
    clReleaseEvent(gate);
    clReleaseEvent(written);
    clReleaseMemObject(mem);
}

static void every_pattern_fills_a_slice_at_any_offset(void **state) {
    (void)state;
    open_buffers(NULL);
    unsigned char pattern[128], expected[BYTES] = {0}, got[BYTES];
    for (size_t i = 0; i < sizeof pattern; i++) pattern[i] = (unsigned char)(i + 1);
    oclw_buffer *whole = scratch();
    assert_ok(oclw_buffer_fill(whole, 0, BYTES, "", 1, NULL));
    for (size_t period = 1; period <= 128; period *= 2)
        for (size_t start = 1, count = 1; start < 300; start += 37, count = count % 3 + 1) {
            oclw_buffer *slice = oclw_buffer_slice(whole, start, 4 * period);
            assert_ok(oclw_buffer_fill(slice, period, count * period, pattern, period, NULL));
            for (size_t i = 0; i < count * period; i++)
                expected[start + period + i] = pattern[i % period];
            assert_ok(oclw_buffer_read(whole, 0, BYTES, got));
            assert_memory_equal(got, expected, BYTES);
        }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(every_pattern_fills_a_slice_at_any_offset),
        TEST(a_slice_is_a_view_of_its_root),
        TEST(freeing_a_slice_moves_nothing),
        TEST(a_slice_keeps_its_root_alive),
        TEST(the_host_keeps_one_slice_while_kernels_write_another),
        TEST(only_the_range_that_is_needed_moves),
        TEST(a_held_launch_on_one_slice_leaves_the_host_its_sibling),
        TEST(the_state_of_a_growing_array_takes_level_memory),
        TEST(a_query_tells_where_a_slice_lies),
        TEST(threads_wrap_slice_run_and_free_their_own_arrays),
        TEST(tensors_lie_anywhere_in_a_read_only_mapping),
        TEST(slices_of_a_huge_array_move_once),
        TEST(a_huge_array_streams_through_a_small_device),
        TEST(an_aligned_slice_is_a_sub_buffer_and_any_other_a_copy),
        TEST(slices_are_lent_at_any_offset),
        TEST(sub_buffers_of_freed_slices_are_bounded),
        TEST(a_driver_that_ignores_offsets_gets_copies),
        TEST(nvidia_gets_no_sub_buffers_that_overlap),
        TEST(a_slice_of_svm_is_never_copied_to_another_address),
        TEST(a_copied_slice_is_taken_after_the_events_that_its_launch_waits_for),
    };
    return RUN_TESTS(tests);
}
