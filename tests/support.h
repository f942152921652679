/* What the tests share: a fixture, assertions, skips, files and random numbers.
 *
 *     #include "support.h"
 *
 *     static void names_a_missing_kernel(void **state) {
 *         (void)state;
 *         oclw_runtime *rt = open_runtime(NULL);
 *         oclw_program *program = oclw_program_from_source(rt, "kernel void a() {}", NULL);
 *         assert_null_fails(oclw_program_kernel(program, "b"), OCLW_ERROR_NOT_FOUND, "b");
 *     }
 *
 *     int main(void) {
 *         const struct CMUnitTest tests[] = {TEST(names_a_missing_kernel)};
 *         return RUN_TESTS(tests);
 *     }
 *
 * After each test the runtime is closed, and must have leaked nothing and drawn no report from the
 * strict layer. The test's stack frame is gone by then, so an array that is still wrapped must be
 * static or come from test_alloc. Assertions belong on the main thread. */
#ifndef SUPPORT_H
#define SUPPORT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include <cmocka.h>

#include "../src/oclw.h"
#include "filter.h"
#include "layer/strict.h"

#define COUNT(array) (sizeof(array) / sizeof(array)[0])

/* -- The fixture ------------------------------------------------------------------------------- */

#define TEST(function) cmocka_unit_test_setup_teardown(function, fixture_setup, fixture_teardown)
/* Runs all, or those that match OCLW_TEST_FILTER, such as "*slice*", and not OCLW_TEST_SKIP. */
#define RUN_TESTS(tests) (fixture_filter(), cmocka_run_group_tests(tests, NULL, NULL))

typedef struct {
    oclw_runtime *rt;         /* from open_runtime; NULL once it is closed */
    const strict_api *strict; /* NULL in a plain run */
    oclw_status close_status; /* what the close after the test must return; default: OCLW_OK */

    _Atomic size_t errors, warnings; /* messages logged */
    _Atomic size_t allocations;      /* attempts, the failed ones too */
    _Atomic size_t failed_allocations, live_allocations, live_bytes;
} test_fixture;

extern test_fixture fixture;

/* The desc, which may be NULL, with the fixture's logger and allocator unless it has its own. */
oclw_desc fixture_desc(const oclw_desc *desc);
/* Opens fixture.rt, and asserts success. A runtime that is still open is closed first. */
oclw_runtime *open_runtime(const oclw_desc *desc);
/* oclw_open on fixture_desc, for one that should fail, or a second runtime that the test closes. */
oclw_runtime *try_open(oclw_desc desc);
/* Closes fixture.rt now, and returns the status. */
oclw_status close_runtime(void);
/* No allocation and no OpenCL object is left, and the layer has no reports. Runs after each test.
 */
void assert_nothing_left(void);
/* Forgets the layer's reports, if all are of this kind. */
void excuse_reports(strict_report kind);
/* Oclgrind's flush runs a queue to its end, so none is made while a user event is unsignalled, and
 * the layer reports queues that wait for each other meanwhile. */
void excuse_unflushed_waits(void);

/* Fails the Nth allocation from now, once or from then on: 1 is the next, and 0 is none. */
void fail_allocation(size_t nth, bool from_then_on);
/* Makes the Nth launch from now a faulting kernel. Needs the strict layer. */
void crash_launch(size_t nth, bool briefly);

/* All that was logged since the test began or since clear_log, a line for each message. */
const char *logged(void);
void clear_log(void);

/* Sets a variable, or unsets it if value is NULL, until the test ends. */
void set_env(const char *name, const char *value);
/* Makes printf write 0,5 until the test ends, or skips it. */
void use_decimal_comma(void);

/* Page-aligned zeros that last until the runtime has been closed after the test. */
void *test_alloc(size_t size);

/* -- Assertions -------------------------------------------------------------------------------- */

#define HERE __FILE__, __LINE__
#define assert_ok(status) check_ok(status, HERE)
#define assert_handle(handle) check_ok(status_of(handle), HERE)

/* assert_fails(call, expected, "fragment"...): the call returns that status, and the message holds
 * every fragment. Then the errors of fixture.rt and the thread are cleared, and with them the marks
 * on buffers, unless the assertion is one of the two that keep them. */
#define assert_fails(status, ...) check_fails(HERE, true, status, __VA_ARGS__, NULL)
#define assert_null_fails(handle, ...) assert_fails(status_of(handle), __VA_ARGS__)
#define assert_fails_and_keep(status, ...) check_fails(HERE, false, status, __VA_ARGS__, NULL)
#define assert_null_fails_and_keep(handle, ...) \
    assert_fails_and_keep(status_of(handle), __VA_ARGS__)

#define assert_contains(text, fragment) check_contains(text, fragment, HERE)

/* -- Devices, and disguises for before oclw_open, which need the strict layer ------------------ */

oclw_device *first_device(void);
const oclw_device_info *first_info(void);
bool on_remote(void);

void device_says(int device, cl_uint parameter, const char *text);
void platform_says(int platform, cl_uint parameter, const char *text);
/* The real name stays behind the new one, and with it the quirks that the real driver needs. */
void pretend_platform(const char *other);

/* -- Skips ------------------------------------------------------------------------------------- */

void skip_because(const char *format, ...) __attribute__((format(printf, 1, 2)));
const strict_api *need_layer(void);
/* Returns the second device of fixture.rt. */
oclw_device *need_two_devices(void);
/* need_capability(info->has_images, "images") */
void need_capability(bool present, const char *what);
/* Whether a device of fixture.rt has this text in its platform's name or version: "Oclgrind",
 * "rusticl", "Intel", "NVIDIA", "PoCL", "PoCL 3.1". */
bool on_driver(const char *driver);
/* Whether device 0 does, as PoCL's do. */
bool compiles_per_local_size(void);
/* For a fault that raw OpenCL shows too: skip_on_driver("Oclgrind", "is not thread-safe") */
void skip_on_driver(const char *driver, const char *fault);

/* -- Kernels, files and random numbers --------------------------------------------------------- */

/* The first kernel of the source, built on fixture.rt. Asserts success. options may be NULL. */
oclw_kernel *build_kernel(const char *source, const char *options);

/* Paths are in a folder of the test's own, which is removed after it; "" names that folder. Folders
 * on the way to a name are created. What these return lasts until the test ends. */
const char *temp_path(const char *name);
const char *temp_folder(const char *name);
const char *temp_file(const char *name, const char *text);
void write_file(const char *path, const void *data, size_t size);
/* Adds a terminator. size may be NULL. */
char *read_file(const char *path, size_t *size);

/* Each test starts from the same seed: OCLW_TEST_SEED, or 1. */
void random_seed(uint64_t seed);
uint64_t random_next(void);
size_t random_below(size_t bound);

/* -- For the macros above ---------------------------------------------------------------------- */

int fixture_setup(void **state);
int fixture_teardown(void **state);
void fixture_filter(void);
oclw_status status_of(const void *handle);
void check_ok(oclw_status status, const char *file, int line);
void check_fails(const char *file, int line, bool clear, oclw_status status, int expected, ...);
void check_contains(const char *text, const char *fragment, const char *file, int line);

#endif
