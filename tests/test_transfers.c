/* Reads, writes, copies, fills and rectangles; host memory and SVM; and bad input to all of them.
 */
#include "buffers.h"

#define rt fixture.rt

static oclw_queue *side_queue(void) { return oclw_queue_create(first_device(), NULL); }

/* -- Ranges ------------------------------------------------------------------------------------ */

static void a_ranged_read_moves_only_its_range(void **state) {
    (void)state;
    open_buffers(NULL);
    uint32_t *words = test_alloc(BYTES);
    oclw_buffer *b = on_device(MIB, 0);
    assert_ok(oclw_buffer_read(b, 40, BYTES, words));
    assert_counts(words, 10);
    assert_ok(oclw_buffer_read_async(oclw_buffer_slice(b, 4, 2 * BYTES), 8, BYTES, words, NULL));
    assert_ok(oclw_wait(rt));
    assert_counts(words, 3);
    assert_moved(0, 2 * BYTES);
}

static void a_ranged_write_moves_only_its_range(void **state) {
    (void)state;
    open_buffers(NULL);
    oclw_buffer *b = on_device(MIB, 0);
    assert_ok(oclw_buffer_write(b, 1, 3, "abc"));
    assert_ok(oclw_buffer_write_async(oclw_buffer_slice(b, 2, 9), 2, 2, "de", NULL));
    assert_moved(5, 0);
    assert_memory_equal(oclw_buffer_host(b, OCLW_READ), "\0abcde\0\0\2", 9);
}

static void bytes_that_the_host_has_are_used_there(void **state) {
    (void)state;
    open_buffers(NULL);
    uint32_t *y = counting(2 * BYTES, 0), *words = test_alloc(BYTES);
    oclw_buffer *b = oclw_buffer_wrap(rt, y, 2 * BYTES);
    assert_ok(oclw_buffer_write(b, BYTES, BYTES, counting(BYTES, 70)));
    assert_counts(y + WORDS, 70);
    assert_ok(oclw_buffer_read(b, 0, BYTES, words));
    assert_counts(words, 0);
    assert_ok(oclw_buffer_read_async(b, BYTES, BYTES, words, NULL));
    assert_ok(oclw_wait(rt));
    assert_counts(words, 70);
    assert_moved(0, 0);
}

static void a_ranged_read_goes_to_the_device_that_has_the_bytes(void **state) {
    (void)state;
    open_buffers(NULL);
    uint32_t *words = test_alloc(BYTES);
    oclw_event *done = NULL;
    oclw_buffer *b = oclw_buffer_alloc(rt, MIB);
    assert_ok(RUN_ON(second_queue(), "set", b, 5));
    assert_ok(oclw_buffer_read_async(b, 0, BYTES, words, &(oclw_command_desc){.event = &done}));
    assert_ok(oclw_event_wait(done));
    assert_counts(words, 5);
    assert_ok(oclw_buffer_write(b, 0, 4, words + 1));
    assert_ok(oclw_buffer_read(b, 0, 4, words));
    assert_int_equal(words[0], 6);
    assert_moved(4, BYTES + 4);
}

static void a_small_write_does_not_hand_a_wrap_over(void **state) {
    (void)state;
    open_buffers(NULL);
    uint32_t word = 0;
    oclw_buffer *b = oclw_buffer_wrap(rt, counting(MIB, 0), MIB);
    assert_ok(oclw_buffer_prefetch(b, &(oclw_command_desc){.queue = second_queue()}));
    assert_ok(oclw_buffer_prefetch(b, NULL));
    assert_moved(2 * MIB, 0);
    assert_ok(oclw_buffer_write(b, 0, 4, &word));
    assert_moved(4, 0);
    assert_holds(b, 0);
}

static void bytes_may_go_to_their_own_place_in_the_array(void **state) {
    (void)state;
    open_buffers(NULL);
    uint32_t *y = counting(MIB, 0);
    oclw_buffer *b = oclw_buffer_wrap(rt, y, MIB);
    assert_ok(RUN("inc", b));
    assert_ok(oclw_buffer_read(b, 0, BYTES, y));
    assert_counts(y, 1);
    assert_ok(oclw_buffer_write(b, 0, BYTES, count_up(y, BYTES, 20)));
    assert_ok(RUN("inc", b));
    assert_moved(MIB + BYTES, BYTES);
    assert_fails(oclw_buffer_read(b, 0, 8, y + 4), OCLW_ERROR_OVERLAP, "oclw_buffer_read");
    assert_holds(b, 21);
}

static void asynchronous_transfers_wait_for_their_events(void **state) {
    (void)state;
    open_buffers(NULL);
    uint32_t *words = test_alloc(BYTES);
    oclw_buffer *a = on_device(BYTES, 0), *b = on_device(BYTES, 0);
    oclw_event *gate = oclw_event_create(rt), *written = NULL, *read = NULL;
    assert_ok(oclw_buffer_write_async(a, 0, BYTES, counting(BYTES, 8),
                                      &(oclw_command_desc){side_queue(), &gate, 1, &written}));
    assert_ok(oclw_buffer_copy(b, 0, a, 0, BYTES, NULL));
    assert_ok(oclw_buffer_read_async(b, 0, BYTES, words,
                                     &(oclw_command_desc){side_queue(), NULL, 0, &read}));
    assert_int_not_equal(oclw_event_poll(read), OCLW_EVENT_COMPLETE);
    assert_ok(oclw_event_signal(gate));
    assert_ok(oclw_event_wait(read));
    assert_counts(words, 8);
    assert_int_equal(oclw_event_poll(written), OCLW_EVENT_COMPLETE);
}

static void an_empty_transfer_still_has_its_event(void **state) {
    (void)state;
    open_buffers(NULL);
    oclw_buffer *b = on_device(BYTES, 0);
    oclw_event *events[4] = {NULL};
    oclw_rect flat = {.size = oclw_2d(8, 0)};
    assert_ok(oclw_buffer_read_async(b, BYTES, 0, NULL, &(oclw_command_desc){.event = events}));
    assert_ok(oclw_buffer_copy(b, 0, b, 0, 0, &(oclw_command_desc){.event = events + 1}));
    assert_ok(oclw_buffer_fill(b, 0, 0, "", 1, &(oclw_command_desc){.event = events + 2}));
    assert_ok(
        oclw_buffer_write_rect_async(b, &flat, NULL, &(oclw_command_desc){.event = events + 3}));
    for (size_t i = 0; i < COUNT(events); i++) assert_ok(oclw_event_wait(events[i]));
    assert_moved(0, 0);
}

/* -- Copies and fills -------------------------------------------------------------------------- */

static void a_copy_stays_on_the_device(void **state) {
    (void)state;
    open_buffers(NULL);
    oclw_buffer *b = on_device(2 * BYTES, 0), *y = oclw_buffer_wrap(rt, test_alloc(BYTES), BYTES);
    assert_ok(oclw_buffer_copy(y, 0, b, 12, BYTES, NULL));
    assert_ok(oclw_buffer_copy(b, 0, b, BYTES, BYTES, NULL));
    assert_moved(0, 0);
    assert_grown(STRICT_BYTES_ON_DEVICE, 2 * BYTES);
    assert_holds(y, 3);
    assert_holds(b, WORDS);
}

static void a_partial_copy_keeps_the_other_bytes(void **state) {
    (void)state;
    if (fixture.strict) pretend_unified(CL_FALSE);
    open_buffers(NULL);
    uint32_t *y = counting(2 * BYTES, 0);
    oclw_buffer *from = on_device(BYTES, 9), *to = oclw_buffer_wrap(rt, y, 2 * BYTES);
    assert_ok(oclw_buffer_copy(to, BYTES, from, 0, BYTES, NULL));
    assert_holds(to, 0);
    assert_counts(y + WORDS, 9);
    assert_moved(0, BYTES);
}

static void every_pattern_size_fills_an_array_at_any_address(void **state) {
    (void)state;
    open_buffers(NULL);
    unsigned char pattern[128];
    for (size_t size = 1; size <= sizeof pattern; size *= 2) {
        unsigned char *array = (unsigned char *)test_alloc(BYTES + 1) + 1;
        oclw_buffer *b = oclw_buffer_wrap(rt, array, BYTES);
        for (size_t i = 0; i < size; i++) pattern[i] = (unsigned char)(i + 1);
        assert_ok(oclw_buffer_fill(b, 128, 512, pattern, size, NULL));
        memset(pattern, 0, size);
        assert_ok(oclw_buffer_free(b));
        for (size_t i = 0; i < BYTES; i++)
            assert_int_equal(array[i], i >= 128 && i < 640 ? i % size + 1 : 0);
    }
}

static void overwriting_all_of_a_wrap_uploads_nothing_else(void **state) {
    (void)state;
    open_buffers(NULL);
    uint32_t *y = counting(MIB, 0), word = 7;
    oclw_buffer *b = oclw_buffer_wrap(rt, y, MIB);
    assert_ok(oclw_buffer_fill(b, 0, MIB, &word, sizeof word, NULL));
    assert_ok(oclw_finish(rt));
    assert_int_equal(y[MIB / sizeof word - 1], 7);
    assert_moved(0, MIB);
    assert_ok(oclw_buffer_write_async(b, 0, MIB, counting(MIB, 2), NULL));
    assert_moved(MIB, 0);
    assert_holds(b, 2);
}

/* -- Rectangles -------------------------------------------------------------------------------- */

static oclw_buffer *text_on_device(const char *text) {
    return oclw_buffer_from_copy(rt, text, strlen(text));
}

static void assert_text(oclw_buffer *buffer, const char *text) {
    const char *bytes = oclw_buffer_host(buffer, OCLW_READ);
    assert_handle(bytes);
    assert_memory_equal(bytes, text, strlen(text));
}

static void rectangles_are_read_written_and_copied(void **state) {
    (void)state;
    open_buffers(NULL);
    char *tight = test_alloc(8);
    oclw_buffer *a = text_on_device("abcdefghijkl"), *b = text_on_device("...............");
    oclw_rect_end in_a = {{1, 1, 0}, 4, 0}, in_b = {{3, 0, 0}, 5, 0};
    forget_counts();
    assert_ok(
        oclw_buffer_read_rect_async(a, &(oclw_rect){oclw_2d(2, 2), .from = in_a}, tight, NULL));
    assert_ok(oclw_buffer_copy_rect(b, a, &(oclw_rect){oclw_2d(2, 2), in_a, in_b}, NULL));
    assert_ok(
        oclw_buffer_write_rect_async(a, &(oclw_rect){oclw_2d(3, 2), .to = in_a}, "123456", NULL));
    assert_ok(oclw_wait(rt));
    assert_moved(6, 4);
    assert_string_equal(tight, "fgjk");
    assert_text(a, "abcde123i456");
    assert_text(b, "...fg...jk.....");
}

static void read_a_box(void) {
    open_buffers(NULL);
    char *out = memset(test_alloc(16), '.', 15);
    oclw_rect box = {oclw_3d(1, 2, 2), {{1, 0, 1}, 2, 6}, {{0, 1, 0}, 2, 8}};
    assert_ok(oclw_buffer_read_rect_async(text_on_device("abcdefghijklmnopqr"), &box, out, NULL));
    assert_ok(oclw_wait(rt));
    assert_string_equal(out, "..h.j.....n.p..");
}

static void a_box_has_slices_at_both_ends(void **state) {
    (void)state;
    read_a_box();
}

static void a_box_goes_row_by_row_where_pitches_are_ignored(void **state) {
    (void)state;
    pretend_remote();
    read_a_box();
    assert_int_equal(fixture.strict->calls("clEnqueueReadBuffer"), 4);
    release_remote_queue();
}

/* Mesa 25's rusticl would take this one for twelve bytes in a row. */
static void a_rectangle_as_tall_as_its_pitch_keeps_its_gaps(void **state) {
    (void)state;
    if (fixture.strict) pretend_platform("rusticl");
    open_buffers(NULL);
    char *out = memset(test_alloc(17), '.', 16);
    oclw_buffer *a = text_on_device("abcdefghijklmnop"), *b = text_on_device("----------------");
    oclw_rect rect = {oclw_2d(3, 4), {{1, 0, 0}, 4, 0}, {{0, 0, 0}, 4, 0}};
    assert_ok(oclw_buffer_read_rect_async(a, &rect, out, NULL));
    assert_ok(oclw_buffer_copy_rect(b, a, &rect, NULL));
    assert_ok(oclw_buffer_write_rect_async(a, &rect, "ABCDEFGHIJKLMNOP", NULL));
    assert_ok(oclw_wait(rt));
    assert_string_equal(out, "bcd.fgh.jkl.nop.");
    assert_text(b, "bcd-fgh-jkl-nop-");
    assert_text(a, "BCDdFGHhJKLlNOPp");
    if (fixture.strict) assert_int_equal(fixture.strict->calls("clEnqueueCopyBuffer"), 1);
}

/* Seen from the root, its rows straddle the pitch, and the last has no padding after it. */
static void a_rectangle_may_lie_anywhere_in_a_slice(void **state) {
    (void)state;
    open_buffers(NULL);
    char *out = test_alloc(8);
    oclw_buffer *b = text_on_device("abcdefghij"), *slice = oclw_buffer_slice(b, 3, 7);
    oclw_rect_end rows = {.row_pitch = 4};
    assert_ok(
        oclw_buffer_read_rect_async(slice, &(oclw_rect){oclw_2d(3, 2), .from = rows}, out, NULL));
    assert_ok(oclw_buffer_write_rect_async(slice, &(oclw_rect){oclw_2d(3, 2), .to = rows}, "123456",
                                           NULL));
    assert_ok(oclw_wait(rt));
    assert_string_equal(out, "defhij");
    assert_text(b, "abc123g456");
}

static void rectangles_without_async_are_done_on_return(void **state) {
    (void)state;
    open_buffers(NULL);
    oclw_buffer *b = text_on_device("abcdefghij");
    oclw_event *gate = oclw_event_create(rt);
    assert_ok(RUN_AFTER(gate, NULL, "set", oclw_buffer_alloc(rt, BYTES), 0));
    char text[] = "1234";
    assert_ok(oclw_buffer_write_rect(b, &(oclw_rect){oclw_2d(2, 2), .to = {{1}, 4}}, text));
    assert_ok(oclw_buffer_read_rect(b, &(oclw_rect){oclw_2d(2, 2), .from = {{2}, 4}}, text));
    assert_string_equal(text, "2d4h");
    assert_ok(oclw_event_signal(gate));
}

static void a_transfer_from_or_to_another_buffers_array_takes_it_back(void **state) {
    (void)state;
    open_buffers(NULL);
    uint32_t *words = counting(2 * BYTES, 0);
    oclw_buffer *low = oclw_buffer_wrap(rt, words, BYTES),
                *high = oclw_buffer_wrap(rt, words + WORDS, BYTES);
    assert_ok(RUN("inc", low));
    assert_ok(RUN("inc", high));
    oclw_buffer *copy = oclw_buffer_from_copy(rt, words + WORDS / 2, BYTES);
    assert_holds(copy, WORDS / 2 + 1);
    assert_ok(RUN("inc", low));
    assert_ok(oclw_buffer_read(on_device(BYTES, 70), 0, BYTES, words));
    assert_ok(RUN("inc", low));
    assert_holds(low, 71);
    assert_handle(oclw_buffer_wrap_const(rt, words = counting(BYTES, 0), BYTES));
    assert_fails(oclw_buffer_read(copy, 0, 4, words), OCLW_ERROR_INVALID, "wrapped as const");
}

static void a_rectangle_that_the_driver_refuses_goes_row_by_row(void **state) {
    (void)state;
    const strict_api *strict = need_layer();
    pretend_nvidia();
    open_buffers(&(oclw_desc){.profile = true});
    oclw_buffer *from = text_on_device("abcdefghij"), *to = text_on_device("......");
    oclw_rect rect = {oclw_2d(2, 2), {{1, 0, 0}, 4, 0}, {{0, 0, 0}, 3, 0}};
    strict->inject((strict_fault){1, "clEnqueueCopyBufferRect", 0, CL_INVALID_VALUE});
    assert_ok(oclw_buffer_copy_rect(to, from, &rect, NULL));
    assert_text(to, "bc.fg.");

    oclw_profile_row rows[8];
    uint64_t copied = 0;
    assert_ok(oclw_wait(rt));
    for (size_t i = oclw_profile_query(rt, rows, COUNT(rows)); i--;)
        if (!strcmp(rows[i].name, "copy")) copied += rows[i].bytes;
    assert_int_equal(copied, 4);
}

static void a_refused_rectangle_goes_row_by_row_in_a_blocking_read(void **state) {
    (void)state;
    const strict_api *strict = need_layer();
    pretend_nvidia();
    open_buffers(NULL);
    oclw_buffer *from = text_on_device("abcdefghij");
    char to[] = "......";
    oclw_rect rect = {oclw_2d(2, 2), {{1, 0, 0}, 4, 0}, {{0, 0, 0}, 3, 0}};
    strict->inject((strict_fault){1, "clEnqueueReadBufferRect", 0, CL_INVALID_VALUE});
    assert_ok(oclw_buffer_read_rect(from, &rect, to));
    assert_string_equal(to, "bc.fg.");
    assert_int_equal(strict->count(STRICT_FAULTS_FIRED), 1);
}

static void interleaved_rectangles_of_one_buffer_do_not_overlap(void **state) {
    (void)state;
    open_buffers(NULL);
    oclw_buffer *b = text_on_device("ab..cd..ef..");
    oclw_rect rect = {oclw_2d(2, 3), {{0, 0, 0}, 4, 0}, {{2, 0, 0}, 4, 0}};
    assert_ok(oclw_buffer_copy_rect(b, b, &rect, NULL));
    rect.to.origin[0] = 1;
    assert_fails(oclw_buffer_copy_rect(b, b, &rect, NULL), OCLW_ERROR_OVERLAP, "overlap");
    assert_text(b, "ababcdcdefef");
}

/* -- Prefetch, discard and creation from a copy ------------------------------------------------ */

static void a_prefetch_spares_the_launch_its_upload(void **state) {
    (void)state;
    open_buffers(NULL);
    oclw_event *done = NULL;
    oclw_buffer *b = oclw_buffer_wrap(rt, counting(BYTES, 0), BYTES);
    assert_ok(oclw_buffer_prefetch(b, &(oclw_command_desc){side_queue(), NULL, 0, &done}));
    assert_ok(oclw_event_wait(done));
    assert_moved(BYTES, 0);
    assert_holds(b, 0);
    assert_ok(RUN("inc", b));
    assert_moved(0, 0);
    assert_holds(b, 1);
}

static void discarded_bytes_do_not_move(void **state) {
    (void)state;
    open_buffers(NULL);
    oclw_buffer *b = oclw_buffer_wrap(rt, counting(MIB, 0), MIB);
    assert_ok(oclw_buffer_discard(b));
    assert_ok(RUN("set", b, 1));
    assert_ok(oclw_buffer_discard(b));
    assert_ok(oclw_buffer_free(b));
    assert_moved(0, 0);
}

static void discarding_a_slice_keeps_the_rest(void **state) {
    (void)state;
    open_buffers(NULL);
    oclw_buffer *b = on_device(2 * BYTES, 4);
    assert_ok(oclw_buffer_discard(oclw_buffer_slice(b, BYTES, BYTES)));
    assert_holds(b, 4);
}

static void a_buffer_from_a_copy_lets_go_of_the_data(void **state) {
    (void)state;
    open_buffers(NULL);
    uint32_t *data = counting(BYTES, 3);
    oclw_buffer *b = oclw_buffer_from_copy(rt, data, BYTES);
    count_up(data, BYTES, 100);
    assert_ok(RUN("inc", b));
    assert_moved(BYTES, 0);
    assert_holds(b, 4);
    assert_ok(close_runtime());
    assert_counts(data, 100);
}

/* -- The host allocator ------------------------------------------------------------------------ */

static void host_memory_is_page_aligned_and_outlives_its_wraps(void **state) {
    (void)state;
    open_buffers(NULL);
    uint32_t *y = oclw_host_alloc(rt, 2 * BYTES);
    assert_int_equal((uintptr_t)y % 4096, 0);
    oclw_buffer *b = oclw_buffer_wrap(rt, count_up(y + WORDS, BYTES, 0), BYTES);
    assert_ok(RUN("inc", b));
    assert_fails(oclw_host_free(rt, y), OCLW_ERROR_INVALID, "still wrapped");
    assert_ok(oclw_buffer_free(b));
    assert_counts(y + WORDS, 1);
    assert_fails(oclw_host_free(rt, y + 1), OCLW_ERROR_INVALID, "not from");
    assert_ok(oclw_host_free(rt, y));
    assert_fails(oclw_host_free(rt, y), OCLW_ERROR_INVALID, "not from");
    assert_null_fails(oclw_host_alloc(rt, SIZE_MAX), OCLW_ERROR_HOST_MEMORY, "out of memory");
    assert_ok(RUN("set", oclw_buffer_wrap(rt, oclw_host_alloc(rt, BYTES), BYTES), 0));
    assert_handle(oclw_host_alloc(rt, 0));
}

static void host_memory_is_pinned_once_and_gets_no_other_wrap(void **state) {
    (void)state;
    pretend_nvidia();
    open_buffers(NULL);
    uint32_t *y = count_up(oclw_host_alloc(rt, 2 * MIB), MIB, 0);
    assert_ok(oclw_buffer_write(oclw_buffer_alloc(rt, BYTES), 0, BYTES, y));
    assert_grown(STRICT_WRAPS_CREATED, 1);
    for (size_t i = 0; i < oclw_device_count(rt); i++) {
        oclw_buffer *b = oclw_buffer_wrap(rt, y, MIB);
        assert_ok(RUN_ON(oclw_device_queue(oclw_device_at(rt, i)), "inc", b));
        assert_ok(oclw_buffer_free(b));
        assert_counts(y, (uint32_t)i + 1);
    }
    assert_grown(STRICT_WRAPS_CREATED, 0);
    assert_ok(oclw_host_free(rt, y));
    assert_int_equal(fixture.strict->count(STRICT_LIVE_WRAPS), 0);
}

/* -- Shared virtual memory --------------------------------------------------------------------- */

static oclw_buffer *svm_on(oclw_device *device, size_t size) {
    need_capability(oclw_device_query(device)->has_svm, "SVM");
    oclw_buffer *buffer = oclw_buffer_alloc_svm(device, size);
    assert_handle(buffer);
    return buffer;
}

static void svm_holds_pointers_into_itself(void **state) {
    (void)state;
    open_buffers(NULL);
    oclw_buffer *b = svm_on(first_device(), BYTES);
    uint64_t *cells = oclw_buffer_host(b, OCLW_OVERWRITE);
    assert_handle(cells);
    cells[0] = (uintptr_t)&cells[9];
    cells[9] = 1234;
    assert_ok(RUN_ONCE("follow", b));
    assert_ptr_equal(oclw_buffer_host(b, OCLW_READ), cells);
    assert_int_equal(cells[1], 1234);
    assert_ok(oclw_buffer_free(b));
}

static void svm_takes_transfers_and_slices(void **state) {
    (void)state;
    open_buffers(NULL);
    uint32_t *words = counting(BYTES, 1);
    oclw_buffer *b = svm_on(first_device(), 2 * BYTES), *upper = oclw_buffer_slice(b, BYTES, BYTES);
    assert_ok(oclw_buffer_write(b, 0, BYTES, words));
    assert_holds(b, 1);
    assert_ok(oclw_buffer_copy(upper, 0, b, 0, BYTES, &(oclw_command_desc){.queue = side_queue()}));
    assert_ok(RUN("inc", upper));
    assert_ok(oclw_buffer_read(upper, 0, BYTES, words));
    assert_counts(words, 2);
    assert_int_equal(oclw_buffer_size(svm_on(first_device(), 0)), 0);
}

/* Else PoCL 6 would crash in the unmap, and Intel's runtime would keep the memory. */
static void svm_is_mapped_with_events_and_unmapped_before_it_goes(void **state) {
    (void)state;
    const strict_api *strict = need_layer();
    open_buffers(NULL);
    oclw_buffer *b = svm_on(first_device(), BYTES);
    strict->reset();
    assert_handle(oclw_buffer_host(b, OCLW_OVERWRITE));
    assert_ok(oclw_buffer_free(b));
    assert_int_equal(strict->calls("clEnqueueSVMUnmap"), 1);
    assert_int_equal(strict->count(STRICT_EVENTS_REQUESTED),
                     2 + strict->calls("clEnqueueMarkerWithWaitList"));
    assert_int_equal(strict->count(STRICT_LIVE_SVM), 0);
}

static void svm_serves_only_its_own_device(void **state) {
    (void)state;
    open_buffers(NULL);
    oclw_buffer *b = svm_on(need_two_devices(), BYTES);
    assert_ok(oclw_buffer_copy(b, 0, on_device(BYTES, 6), 0, BYTES, NULL));
    assert_ok(oclw_buffer_prefetch(b, NULL));
    oclw_command_desc elsewhere = {.queue = oclw_device_queue(first_device())};
    assert_fails_and_keep(oclw_buffer_fill(b, 0, 1, "", 1, &elsewhere), OCLW_ERROR_INVALID,
                          "shared virtual memory of another device");
    assert_holds(b, 6);
    assert_fails(RUN("inc", b), OCLW_ERROR_INVALID, "shared virtual memory of another device");
}

static void svm_is_refused_where_there_is_none(void **state) {
    (void)state;
    const cl_uint svm_capabilities = 0x1053; /* not in the headers for OpenCL 1.2 */
    need_layer()->refuse(STRICT_DEVICE_INFO, STRICT_ALL, svm_capabilities, CL_INVALID_VALUE);
    open_buffers(NULL);
    assert_null_fails(oclw_buffer_alloc_svm(first_device(), BYTES), OCLW_ERROR_UNSUPPORTED,
                      first_info()->name, "has_svm");
}

/* -- Bad input changes nothing ----------------------------------------------------------------- */

#define assert_refused assert_fails_and_keep

/* Neither marked, nor moved, nor written. */
static void assert_unchanged(oclw_buffer *b) {
    assert_moved(0, 0);
    assert_grown(STRICT_BYTES_ON_DEVICE, 0);
    assert_holds(b, 0);
    oclw_clear_error(rt);
}

static void a_range_outside_the_buffer_is_refused(void **state) {
    (void)state;
    static const size_t ranges[][2] = {{0, BYTES + 1}, {1, BYTES},    {BYTES, 1},   {BYTES + 1, 0},
                                       {SIZE_MAX, 2},  {2, SIZE_MAX}, {SIZE_MAX, 0}};
    open_buffers(NULL);
    oclw_buffer *other = on_device(4 * BYTES, 0);
    oclw_buffer *b = oclw_buffer_slice(on_device(4 * BYTES, 0), 0, BYTES);
    char *host = test_alloc(4 * BYTES);
    oclw_status range = OCLW_ERROR_RANGE;
    assert_ok(oclw_buffer_label(b, "grid"));
    for (size_t i = 0; i < COUNT(ranges); i++) {
        size_t at = ranges[i][0], size = ranges[i][1];
        const char *why = "outside a slice of grid, which has 1024";
        assert_refused(oclw_buffer_read(b, at, size, host), range, "cannot read", why);
        assert_refused(oclw_buffer_write(b, at, size, host), range, "cannot write", why);
        assert_refused(oclw_buffer_read_async(b, at, size, host, NULL), range, why);
        assert_refused(oclw_buffer_write_async(b, at, size, host, NULL), range, why);
        assert_refused(oclw_buffer_fill(b, at, size, host, 1, NULL), range, "cannot fill", why);
        assert_refused(oclw_buffer_copy(other, 0, b, at, size, NULL), range, why);
        assert_refused(oclw_buffer_copy(b, at, other, 0, size, NULL), range, "outside");
    }
    assert_unchanged(b);
    for (size_t i = 0; i < COUNT(ranges); i++)
        assert_null_fails(oclw_buffer_slice(b, ranges[i][0], ranges[i][1]), range, "cannot slice");
}

static void a_bad_rectangle_is_refused(void **state) {
    (void)state;
    const struct {
        oclw_range size;
        oclw_rect_end end;
        const char *why;
    } cases[] = {
        {{0}, {{0}, 0, 0}, "no size"},
        {{1, {4, 2, 0}}, {{0}, 0, 0}, "dims"},
        {oclw_2d(32, 33), {{0}, 0, 0}, "outside"},
        {oclw_2d(32, 32), {{1, 0, 0}, 0, 0}, "outside"},
        {oclw_2d(4, 2), {{0, 0, 1}, 4, BYTES}, "outside"},
        {oclw_2d(8, 2), {{0}, 7, 0}, "pitches"},
        {oclw_3d(8, 2, 2), {{0}, 8, 8}, "pitches"},
        {oclw_3d(8, 2, 2), {{0}, 8, 17}, "pitches"},
        {oclw_2d(8, 3), {{0}, SIZE_MAX / 2, 0}, "overflows"},
        {oclw_2d(8, 2), {{0, SIZE_MAX / 4, 0}, 0, 0}, "overflows"},
        {oclw_3d(SIZE_MAX / 2, 2, 2), {{0}, 0, 0}, "overflows"},
    };
    open_buffers(NULL);
    oclw_buffer *other = on_device(4 * BYTES, 0), *b = on_device(BYTES, 0);
    char *host = test_alloc(4 * BYTES);
    for (size_t i = 0; i < COUNT(cases); i++) {
        oclw_rect in = {cases[i].size, .to = cases[i].end}, out = {in.size, .from = in.to};
        assert_refused(oclw_buffer_read_rect_async(b, &out, host, NULL), OCLW_ERROR_RANGE,
                       cases[i].why);
        assert_refused(oclw_buffer_write_rect_async(b, &in, host, NULL), OCLW_ERROR_RANGE,
                       cases[i].why);
        assert_refused(oclw_buffer_copy_rect(b, other, &in, NULL), OCLW_ERROR_RANGE, cases[i].why);
    }
    assert_refused(oclw_buffer_write_rect_async(b, NULL, host, NULL), OCLW_ERROR_RANGE, "no size");
    assert_unchanged(b);
}

static void a_bad_pattern_is_refused(void **state) {
    (void)state;
    static const size_t cases[][3] = {{0, 12, 0}, {0, 12, 3}, {0, 256, 256}, {2, 8, 4}, {0, 6, 4}};
    open_buffers(NULL);
    oclw_buffer *b = on_device(BYTES, 0);
    char *pattern = test_alloc(256);
    for (size_t i = 0; i < COUNT(cases); i++)
        assert_refused(oclw_buffer_fill(b, cases[i][0], cases[i][1], pattern, cases[i][2], NULL),
                       OCLW_ERROR_INVALID, "power of two up to 128");
    assert_refused(oclw_buffer_fill(b, 0, 4, NULL, 4, NULL), OCLW_ERROR_INVALID, "nothing to fill");
    assert_unchanged(b);
}

static void null_memory_and_overlapping_ends_are_refused(void **state) {
    (void)state;
    open_buffers(NULL);
    oclw_buffer *b = on_device(BYTES, 0);
    oclw_event *event = (oclw_event *)b;
    oclw_command_desc no_list = {.wait_count = 1, .event = &event};
    assert_refused(oclw_buffer_read(b, 0, 4, NULL), OCLW_ERROR_INVALID, "NULL for the host's");
    assert_null_fails_and_keep(oclw_buffer_from_copy(rt, NULL, 4), OCLW_ERROR_INVALID, "from_copy");
    assert_refused(oclw_buffer_fill(b, 0, 4, "", 1, &no_list), OCLW_ERROR_INVALID, "it is NULL");
    assert_null(event);
    assert_refused(oclw_buffer_copy(b, 7, b, 0, 8, NULL), OCLW_ERROR_OVERLAP, "overlap");
    assert_refused(oclw_buffer_copy(oclw_buffer_slice(b, 8, 8), 0, b, 8, 8, NULL),
                   OCLW_ERROR_OVERLAP, "overlap");
    assert_unchanged(b);
}

static void objects_of_another_runtime_are_refused(void **state) {
    (void)state;
    open_buffers(NULL);
    oclw_runtime *other = try_open((oclw_desc){0});
    oclw_buffer *foreign = oclw_buffer_alloc(other, BYTES), *b = on_device(BYTES, 0);
    oclw_event *event = oclw_event_create(other);
    oclw_command_desc waits = {.wait = &event, .wait_count = 1};
    oclw_command_desc queued = {.queue = oclw_device_queue(oclw_device_at(other, 0))};
    uint32_t word;
    const char *why = "of another runtime";
    assert_refused(oclw_buffer_copy(b, 0, foreign, 0, 4, NULL), OCLW_ERROR_INVALID, why);
    assert_refused(oclw_buffer_copy(foreign, 0, b, 0, 4, NULL), OCLW_ERROR_INVALID, why);
    assert_refused(oclw_buffer_fill(b, 0, 4, "", 1, &waits), OCLW_ERROR_INVALID, "event", why);
    assert_refused(oclw_buffer_fill(b, 0, 4, "", 1, &queued), OCLW_ERROR_INVALID, "queue", why);
    assert_refused(oclw_buffer_read_async(b, 0, 4, &word, &queued), OCLW_ERROR_INVALID, why);
    assert_refused(oclw_buffer_prefetch(b, &queued), OCLW_ERROR_INVALID, why);
    assert_refused(oclw_host_free(rt, oclw_host_alloc(other, 1)), OCLW_ERROR_INVALID, "not from");
    assert_int_equal(oclw_close(other), OCLW_ERROR_INVALID);
    assert_unchanged(b);
}

/* A NULL handle is no bad input but an earlier failure, so the command counts as failed. */
static void a_transfer_that_follows_a_failure_marks_its_target(void **state) {
    (void)state;
    open_buffers(NULL);
    oclw_buffer *a = on_device(BYTES, 0), *b = on_device(BYTES, 0);
    oclw_event *written = NULL;
    assert_refused(oclw_buffer_write_async(a, 0, 4, NULL, &(oclw_command_desc){.event = &written}),
                   OCLW_ERROR_INVALID, "NULL for the host's");
    assert_refused(oclw_buffer_copy(b, 0, a, 0, 4, &(oclw_command_desc){NULL, &written, 1, NULL}),
                   OCLW_ERROR_INVALID, "NULL for the host's");
    assert_null_fails_and_keep(oclw_buffer_host(b, OCLW_READ), OCLW_ERROR_STALE, "failed");
    assert_null_fails(oclw_buffer_host(a, OCLW_READ), OCLW_ERROR_STALE, "failed");
    assert_int_not_equal(oclw_buffer_copy(a, 0, NULL, 0, 4, NULL), OCLW_OK);
    assert_null_fails(oclw_buffer_host(a, OCLW_READ), OCLW_ERROR_STALE, "failed");
}

static void a_transfer_that_the_driver_refuses_marks_only_its_target(void **state) {
    (void)state;
    const strict_api *strict = need_layer();
    open_buffers(NULL);
    oclw_buffer *from = on_device(BYTES, 0), *to = on_device(BYTES, 1);
    assert_ok(oclw_buffer_label(to, "target"));
    strict->inject((strict_fault){1, "clEnqueueCopyBuffer", 0, CL_INVALID_VALUE});
    assert_fails_and_keep(oclw_buffer_copy(to, 0, from, 0, 4, NULL), OCLW_ERROR_DRIVER,
                          "cannot copy target (1024 bytes)", "CL_INVALID_VALUE (-30)");
    assert_holds(from, 0);
    assert_null_fails(oclw_buffer_host(to, OCLW_READ), OCLW_ERROR_STALE, "target");
    assert_holds(to, 1);
}

/* Raw OpenCL gets this wrong on NVIDIA, where a small read lands after the write has run. */
static void relay_through_the_host(void) {
    oclw_queue *other = oclw_queue_create(first_device(), NULL);
    for (uint32_t way = 0; way < 4; way++) {
        bool gated = way & 1, crosses = way & 2;
        uint32_t value = 42 + way, relayed = 0;
        void *between = gated ? oclw_host_alloc(rt, sizeof value) : test_alloc(sizeof value);
        oclw_buffer *x = oclw_buffer_from_copy(rt, &value, sizeof value);
        oclw_buffer *y = oclw_buffer_alloc(rt, sizeof value);
        if (gated && on_driver("Oclgrind")) continue; /* It cannot flush behind a user event. */
        oclw_event *gate = gated ? oclw_event_create(rt) : NULL, *read = NULL;
        oclw_command_desc first = {NULL, gated ? &gate : NULL, gated, crosses ? &read : NULL};
        oclw_command_desc second = {crosses ? other : NULL, crosses ? &read : NULL, crosses, NULL};
        assert_ok(oclw_buffer_read_async(x, 0, sizeof value, between, &first));
        assert_ok(oclw_buffer_write_async(y, 0, sizeof value, between, &second));
        if (gated) assert_ok(oclw_event_signal(gate));
        assert_ok(oclw_buffer_read(y, 0, sizeof value, &relayed));
        assert_int_equal(relayed, value);
    }
}

static void a_write_sees_what_a_read_has_fetched(void **state) {
    (void)state;
    open_runtime(NULL);
    relay_through_the_host();
    if (!fixture.strict) return;
    close_runtime();
    pretend_nvidia();
    open_runtime(NULL);
    relay_through_the_host();

    uint32_t *between = test_alloc(2 * sizeof *between);
    oclw_buffer *x = oclw_buffer_from_copy(rt, between, sizeof *between);
    oclw_event *gate = oclw_event_create(rt);
    oclw_command_desc gated = {NULL, &gate, 1, NULL};
    assert_ok(oclw_buffer_read_async(x, 0, sizeof *between, between, &gated));
    assert_ok(oclw_buffer_write_async(x, 0, sizeof *between, between + 1, NULL));
    assert_fails(oclw_buffer_write_async(x, 0, sizeof *between, between, NULL),
                 OCLW_ERROR_UNSUPPORTED, "oclw_host_alloc");
    assert_ok(oclw_event_signal(gate));
}

static void a_write_sees_what_a_read_on_another_device_has_fetched(void **state) {
    (void)state;
    pretend_nvidia();
    open_runtime(&(oclw_desc){.shared_context = true});
    oclw_queue *other = second_queue();
    uint32_t value = 42, relayed = 0, *between = test_alloc(sizeof value);
    oclw_buffer *x = oclw_buffer_from_copy(rt, &value, sizeof value);
    oclw_buffer *y = oclw_buffer_alloc(rt, sizeof value);
    oclw_event *read = NULL;
    oclw_command_desc first = {.event = &read}, second = {other, &read, 1, NULL};
    assert_ok(oclw_buffer_read_async(x, 0, sizeof value, between, &first));
    uint64_t waits = fixture.strict->calls("clWaitForEvents");
    assert_ok(oclw_buffer_write_async(y, 0, sizeof value, between, &second));
    assert_true(fixture.strict->calls("clWaitForEvents") > waits);
    assert_ok(oclw_buffer_read(y, 0, sizeof value, &relayed));
    assert_int_equal(relayed, value);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_ranged_read_moves_only_its_range),
        TEST(a_ranged_write_moves_only_its_range),
        TEST(bytes_that_the_host_has_are_used_there),
        TEST(a_ranged_read_goes_to_the_device_that_has_the_bytes),
        TEST(a_small_write_does_not_hand_a_wrap_over),
        TEST(bytes_may_go_to_their_own_place_in_the_array),
        TEST(asynchronous_transfers_wait_for_their_events),
        TEST(an_empty_transfer_still_has_its_event),
        TEST(a_copy_stays_on_the_device),
        TEST(a_partial_copy_keeps_the_other_bytes),
        TEST(every_pattern_size_fills_an_array_at_any_address),
        TEST(overwriting_all_of_a_wrap_uploads_nothing_else),
        TEST(rectangles_are_read_written_and_copied),
        TEST(a_box_has_slices_at_both_ends),
        TEST(a_box_goes_row_by_row_where_pitches_are_ignored),
        TEST(a_rectangle_as_tall_as_its_pitch_keeps_its_gaps),
        TEST(a_rectangle_may_lie_anywhere_in_a_slice),
        TEST(rectangles_without_async_are_done_on_return),
        TEST(a_transfer_from_or_to_another_buffers_array_takes_it_back),
        TEST(a_rectangle_that_the_driver_refuses_goes_row_by_row),
        TEST(a_refused_rectangle_goes_row_by_row_in_a_blocking_read),
        TEST(interleaved_rectangles_of_one_buffer_do_not_overlap),
        TEST(a_prefetch_spares_the_launch_its_upload),
        TEST(discarded_bytes_do_not_move),
        TEST(discarding_a_slice_keeps_the_rest),
        TEST(a_buffer_from_a_copy_lets_go_of_the_data),
        TEST(host_memory_is_page_aligned_and_outlives_its_wraps),
        TEST(host_memory_is_pinned_once_and_gets_no_other_wrap),
        TEST(svm_holds_pointers_into_itself),
        TEST(svm_takes_transfers_and_slices),
        TEST(svm_is_mapped_with_events_and_unmapped_before_it_goes),
        TEST(svm_serves_only_its_own_device),
        TEST(svm_is_refused_where_there_is_none),
        TEST(a_range_outside_the_buffer_is_refused),
        TEST(a_bad_rectangle_is_refused),
        TEST(a_bad_pattern_is_refused),
        TEST(null_memory_and_overlapping_ends_are_refused),
        TEST(objects_of_another_runtime_are_refused),
        TEST(a_transfer_that_follows_a_failure_marks_its_target),
        TEST(a_transfer_that_the_driver_refuses_marks_only_its_target),
        TEST(a_write_sees_what_a_read_has_fetched),
        TEST(a_write_sees_what_a_read_on_another_device_has_fetched),
    };
    return RUN_TESTS(tests);
}
