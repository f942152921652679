/* The first step of every test executable. It comes after cmocka.h. */
#ifndef FILTER_H
#define FILTER_H

#include <stdio.h>
#include <stdlib.h>

static inline void filter_tests(void) {
    const char *wanted = getenv("OCLW_TEST_FILTER"), *unwanted = getenv("OCLW_TEST_SKIP");
    if (wanted && *wanted) cmocka_set_test_filter(wanted);
    if (unwanted && *unwanted) cmocka_set_skip_filter(unwanted);
    setvbuf(stdout, NULL, _IOLBF, 0); /* in step with stderr, and not written twice after a fork */
}

#endif
