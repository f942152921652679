/* The first step of every test executable. It comes after cmocka.h. */
#ifndef FILTER_H
#define FILTER_H

#include <stdio.h>
#include <stdlib.h>

static inline void filter_tests(void) {
    const char *pattern = getenv("OCLW_TEST_FILTER");
    if (pattern && *pattern) cmocka_set_test_filter(pattern);
    setvbuf(stdout, NULL, _IOLBF, 0); /* in step with stderr, and not written twice after a fork */
}

#endif
