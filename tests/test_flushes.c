/* Every command is flushed by the call that submits it. A callback of the driver's cannot do that
 * instead: clvk's clFinish holds the lock that clFlush needs. */
#include "buffers.h"

static void commands_on_a_busy_queue_are_flushed_with_no_callback(void **state) {
    (void)state;
    need_layer()->imitate("clvk", false);
    oclw_buffer *y = oclw_buffer_alloc(open_buffers(&(oclw_desc){.no_adapt = true}), BYTES);
    skip_on_driver("NVIDIA", "is never flushed");
    assert_ok(RUN("set", y, 0));
    for (int i = 0; i < 100; i++) {
        assert_ok(RUN("inc", y));
        assert_int_equal(fixture.strict->count(STRICT_UNFLUSHED), 0);
    }
    assert_int_equal(fixture.strict->calls("clSetEventCallback"), 0);
    assert_holds(y, 100);
}

int main(void) {
    const struct CMUnitTest tests[] = {TEST(commands_on_a_busy_queue_are_flushed_with_no_callback)};
    return RUN_TESTS(tests);
}
