/* For programs that are built where there is no cmocka. */
#include <stdio.h>
#include <stdlib.h>

static void check(bool passed, const char *condition, const char *file, int line) {
    if (passed) return;
    fprintf(stderr, "%s:%d: failed: %s\nlast error: %s\n", file, line, condition,
            oclw_error_message());
    exit(EXIT_FAILURE);
}

#define CHECK(condition) check(condition, #condition, __FILE__, __LINE__)
