/* Counters, reports and the record of recent launches. */
#include "internal.h"

#include <stdarg.h>

enum { KEPT_REPORTS = 8, REPORT_LENGTH = 256, KEPT_LAUNCHES = 16, KEPT_LOCAL_SIZES = 256 };

uint64_t counters[STRICT_COUNTERS];

static uint64_t reports[STRICT_REPORT_KINDS];
static char report_text[KEPT_REPORTS * REPORT_LENGTH + 1];
static strict_launch launches[KEPT_LAUNCHES];
static size_t local_sizes[KEPT_LOCAL_SIZES][3];

void report(strict_report kind, function called, const char *format, ...) {
    char line[REPORT_LENGTH];
    size_t used = (size_t)snprintf(line, sizeof line, "%s: ", function_name(called));
    va_list arguments;
    va_start(arguments, format);
    /* NOLINTNEXTLINE(clang-analyzer-valist.Uninitialized): wrong when given several files */
    (void)vsnprintf(line + used, sizeof line - used, format, arguments);
    va_end(arguments);

    if (getenv("STRICT_VERBOSE")) (void)fprintf(stderr, "strict layer: %s\n", line);
    reports[kind]++;
    if (reports[STRICT_ANY_REPORT]++ >= KEPT_REPORTS) return;
    used = strlen(report_text);
    (void)snprintf(report_text + used, sizeof report_text - used, "%s\n", line);
}

static void forget_reports(void) {
    memset(reports, 0, sizeof reports);
    report_text[0] = '\0';
}

void tally_launch(const strict_launch *launch) {
    launches[counters[STRICT_LAUNCHES]++ % KEPT_LAUNCHES] = *launch;

    size_t local[3] = {1, 1, 1}; /* 8 and 8x1 are one size */
    for (cl_uint i = 0; i < launch->dims; i++) local[i] = launch->local[i];
    if (!local[0]) memset(local, 0, sizeof local);
    uint64_t *known = &counters[STRICT_LOCAL_SIZES];
    for (uint64_t i = 0; i < *known; i++)
        if (memcmp(local_sizes[i], local, sizeof local) == 0) return;
    if (*known < KEPT_LOCAL_SIZES) memcpy(local_sizes[(*known)++], local, sizeof local);
}

void tally_reset(void) {
    memset(counters, 0, STRICT_PEAK_DEVICE_BYTES * sizeof *counters);
    counters[STRICT_PEAK_DEVICE_BYTES] = counters[STRICT_LIVE_DEVICE_BYTES];
    forget_reports();
}

uint64_t api_reports(strict_report kind) {
    lock();
    uint64_t count = (unsigned)kind < STRICT_REPORT_KINDS ? reports[kind] : 0;
    unlock();
    return count;
}

uint64_t api_take_reports(char *text, size_t size) {
    lock();
    uint64_t count = reports[STRICT_ANY_REPORT];
    if (text) (void)snprintf(text, size, "%s", report_text);
    forget_reports();
    unlock();
    return count;
}

uint64_t api_count(strict_counter counter) {
    lock();
    uint64_t count = (unsigned)counter < STRICT_COUNTERS ? counters[counter] : 0;
    unlock();
    return count;
}

strict_launch api_launch(unsigned back) {
    strict_launch launch = {0};
    lock();
    uint64_t total = counters[STRICT_LAUNCHES];
    if (back < KEPT_LAUNCHES && back < total) launch = launches[(total - 1 - back) % KEPT_LAUNCHES];
    unlock();
    return launch;
}
