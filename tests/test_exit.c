/* Processes that end with work in flight: a short run of tests/exits. `make test-exits` is long. */
#include "support.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

extern char **environ;

static void every_way_to_end_is_clean(void **state) {
    (void)state;
    set_env("OPENCL_LAYERS", NULL); /* The exit handlers that matter are the real driver's. */
    if (getenv("POCL_REMOTE0_PARAMETERS")) skip_because("a PoCL server hangs on a second client");
    char path[4096] = "", *words[] = {path, "8", NULL};
    assert_true(readlink("/proc/self/exe", path, sizeof path - 1) > 0);
    memcpy(strrchr(path, '/'), "/exits", sizeof "/exits");
    if (access(path, X_OK)) fail_msg("%s is missing: copy it and exits.so with the tests", path);
    pid_t child = 0;
    int status = -1;
    assert_int_equal(posix_spawn(&child, path, NULL, NULL, words, environ), 0);
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {TEST(every_way_to_end_is_clean)};
    return RUN_TESTS(tests);
}
