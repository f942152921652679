/* What a library on top of oclw needs: failures of its own, memos, and the queries. */
#include <pthread.h>

#include "support.h"

static void a_raised_failure_is_logged_and_kept_like_any_other(void **state) {
    (void)state;
    oclw_runtime *rt = open_runtime(NULL);
    assert_ok(oclw_error_raise(rt, OCLW_OK, "nothing"));
    assert_ok(oclw_wait(rt));
    assert_fails_and_keep(oclw_error_raise(rt, OCLW_ERROR_RANGE, "cannot blur %d rows", 7),
                          OCLW_ERROR_RANGE, "cannot blur 7 rows");
    assert_fails_and_keep(oclw_error_raise(rt, OCLW_ERROR_LIMIT, "then: %s", oclw_error_message()),
                          OCLW_ERROR_LIMIT, "then: cannot blur 7 rows");
    assert_int_equal(fixture.errors, 2);
    assert_contains(logged(), "cannot blur 7 rows");
    assert_fails(oclw_wait(rt), OCLW_ERROR_RANGE, "cannot blur 7 rows");
    assert_ok(oclw_wait(rt));
}

static void raising_for_a_null_handle_keeps_the_failure_that_made_it(void **state) {
    (void)state;
    oclw_runtime *rt = open_runtime(NULL);
    const oclw_status null = OCLW_ERROR_NULL_HANDLE;
    oclw_clear_error(rt);
    assert_fails_and_keep(oclw_error_raise(NULL, null, "no runtime"), null, "no runtime");
    assert_int_equal(fixture.errors, 0);
    /* That failure is not this runtime's, and so has made none of its handles NULL. */
    assert_fails(oclw_error_raise(rt, null, "no input"), null, "no input");
    assert_null(oclw_device_at(rt, 1001));
    assert_fails_and_keep(oclw_error_raise(NULL, OCLW_ERROR_LIMIT, "no"), OCLW_ERROR_RANGE, "1001");
    assert_fails(oclw_error_raise(rt, null, "no device"), OCLW_ERROR_RANGE, "1001");
    assert_int_equal(fixture.errors, 2);
}

static void a_memo_is_a_copy_under_exactly_its_key(void **state) {
    (void)state;
    oclw_runtime *rt = open_runtime(NULL);
    oclw_clear_error(rt);
    char key[] = "a\0b";
    int value = 7;
    assert_null(oclw_memo_find(rt, key, 3));
    const int *memo = oclw_memo_add(rt, key, 3, &value, sizeof value);
    assert_handle(memo);
    assert_int_equal((uintptr_t)memo % _Alignof(max_align_t), 0);
    key[2] = 'c', value = 8;
    assert_null(oclw_memo_find(rt, key, 3));
    assert_null(oclw_memo_find(rt, key, 2));
    assert_ptr_equal(oclw_memo_find(rt, "a\0b", 3), memo);
    assert_ptr_equal(oclw_memo_add(rt, "a\0b", 3, &value, sizeof value), memo);
    assert_int_equal(*memo, 7);
    assert_ok(oclw_error_status());
    assert_null(oclw_memo_find(open_runtime(NULL), "a\0b", 3));
}

static void a_memo_that_cannot_be_added_is_a_failure(void **state) {
    (void)state;
    oclw_runtime *rt = open_runtime(NULL);
    assert_null_fails(oclw_memo_add(rt, NULL, 1, "v", 1), OCLW_ERROR_INVALID, "memo");
    assert_null_fails(oclw_memo_add(rt, "k", 1, NULL, 1), OCLW_ERROR_INVALID, "memo");
    assert_null_fails(oclw_memo_add(rt, "k", 1, "v", SIZE_MAX), OCLW_ERROR_INVALID, "memo");
    assert_null_fails(oclw_memo_add(NULL, "k", 1, "v", 1), OCLW_ERROR_NULL_HANDLE, "oclw_memo_add");
    assert_null_fails(oclw_memo_find(NULL, "k", 1), OCLW_ERROR_NULL_HANDLE, "oclw_memo_find");
    fail_allocation(1, false);
    assert_null_fails(oclw_memo_add(rt, "k", 1, "v", 1), OCLW_ERROR_HOST_MEMORY, "memo");
    assert_null(oclw_memo_find(rt, "k", 1));
}

enum { KEYS = 200 };

static void *add_every_key(void *memos) {
    for (int key = 0; key < KEYS; key++)
        ((const void **)memos)[key] = oclw_memo_add(fixture.rt, &key, sizeof key, "v", 1);
    return NULL;
}

static void threads_get_the_same_memo(void **state) {
    (void)state;
    open_runtime(NULL);
    const void *mine[KEYS], *theirs[KEYS];
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, add_every_key, theirs), 0);
    add_every_key(mine);
    pthread_join(thread, NULL);
    assert_handle(mine[KEYS - 1]);
    assert_memory_equal(mine, theirs, sizeof mine);
}

static void a_runtime_tells_its_allocator_and_whether_it_checks(void **state) {
    (void)state;
    oclw_runtime_info info = oclw_runtime_query(open_runtime(NULL));
    assert_true(info.allocator.alloc == fixture_desc(NULL).allocator.alloc && !info.check);
    set_env("OCLW_CHECK", "1");
    assert_true(oclw_runtime_query(open_runtime(NULL)).check);
    assert_false(oclw_runtime_query(NULL).check);
    assert_fails(oclw_error_status(), OCLW_ERROR_NULL_HANDLE, "oclw_runtime_query");
}

static void a_buffer_and_its_slices_tell_a_const_wrap(void **state) {
    (void)state;
    oclw_runtime *rt = open_runtime(NULL);
    static int fixed[2], open[2];
    oclw_buffer *constant = oclw_buffer_wrap_const(rt, fixed, sizeof fixed);
    assert_true(oclw_buffer_query(constant).constant);
    assert_true(oclw_buffer_query(oclw_buffer_slice(constant, 4, 4)).constant);
    assert_false(oclw_buffer_query(oclw_buffer_wrap(rt, open, sizeof open)).constant);
    assert_false(oclw_buffer_query(oclw_buffer_from_copy(rt, fixed, sizeof fixed)).constant);
}

static void an_argument_can_be_taken_apart(void **state) {
    (void)state;
    oclw_buffer *b = oclw_buffer_alloc(open_runtime(NULL), 8);
    const cl_float4 vector = {{1, 2, 3, 4}};
    const short number = -3;
    const struct {
        oclw_arg arg;
        oclw_arg_info info;
        size_t size;
    } rows[] = {
        {{0}, {OCLW_PARAM_UNKNOWN, NULL, 0, 0, NULL}, 0},
        {OCLW_ARG(number), {OCLW_PARAM_VALUE, NULL, OCLW_TYPE_SHORT, 1, &number}, sizeof number},
        {OCLW_ARG(vector), {OCLW_PARAM_VALUE, NULL, OCLW_TYPE_FLOAT, 4, &vector}, sizeof vector},
        {oclw_bytes("ab", 2), {OCLW_PARAM_VALUE, NULL, 0, 0, NULL}, 0},
        {oclw_raw("ab", 2), {OCLW_PARAM_VALUE, NULL, 0, 0, NULL}, 0},
        {oclw_out(b), {OCLW_PARAM_GLOBAL, b, 0, 0, NULL}, 0},
        {oclw_array(b, OCLW_TYPE_INT), {OCLW_PARAM_GLOBAL, b, OCLW_TYPE_INT, 1, NULL}, 0},
        {oclw_null(), {OCLW_PARAM_GLOBAL, NULL, 0, 0, NULL}, 0},
        {oclw_local(4), {OCLW_PARAM_LOCAL, NULL, 0, 0, NULL}, 0},
        {oclw_arg_image(NULL), {OCLW_PARAM_IMAGE, NULL, 0, 0, NULL}, 0},
        {oclw_arg_sampler(NULL), {OCLW_PARAM_SAMPLER, NULL, 0, 0, NULL}, 0},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        oclw_arg_info got = oclw_arg_query(&rows[i].arg), expected = rows[i].info;
        assert_int_equal(got.kind, expected.kind);
        assert_ptr_equal(got.buffer, expected.buffer);
        assert_true(got.type == expected.type && got.lanes == expected.lanes);
        assert_true(!got.value == !expected.value);
        if (got.value) assert_memory_equal(got.value, expected.value, rows[i].size);
    }
    assert_int_equal(oclw_arg_query(NULL).kind, OCLW_PARAM_UNKNOWN);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_raised_failure_is_logged_and_kept_like_any_other),
        TEST(raising_for_a_null_handle_keeps_the_failure_that_made_it),
        TEST(a_memo_is_a_copy_under_exactly_its_key),
        TEST(a_memo_that_cannot_be_added_is_a_failure),
        TEST(threads_get_the_same_memo),
        TEST(a_runtime_tells_its_allocator_and_whether_it_checks),
        TEST(a_buffer_and_its_slices_tell_a_const_wrap),
        TEST(an_argument_can_be_taken_apart),
    };
    return RUN_TESTS(tests);
}
