/* One long launch on every device at once, in little device memory, with a progress bar. */
#define OCLW_IMPLEMENTATION
#include "oclw.h"

#include <stdio.h>

/* How many steps the Collatz sequence takes from each number down to 1. The kernel is an
 * ordinary one: it cannot tell that it runs in parts, each with only its own piece of `steps`. */
static const char *source = "kernel void collatz(global ushort *steps) {"
                            "    size_t i = get_global_id(0);"
                            "    ushort count = 0;"
                            "    for (ulong n = i + 1; n != 1; count++)"
                            "        n = n % 2 ? 3 * n + 1 : n / 2;"
                            "    steps[i] = count;"
                            "}";

enum { N = 1000000, BAR = 40 };
static cl_ushort steps[N];

/* Runs on the thread that launched. Returning false would cancel. */
static bool draw_bar(size_t done, size_t total, void *user) {
    FILE *out = user;
    fputs("\r[", out);
    for (size_t i = 0; i < BAR; i++) fputc(i < done * BAR / total ? '#' : ' ', out);
    fprintf(out, "] %3zu%%%s", done * 100 / total, done == total ? "\n" : "");
    fflush(out);
    return true;
}

int main(void) {
    oclw_runtime *rt = oclw_open(NULL);
    oclw_kernel *k = oclw_program_kernel(oclw_program_from_source(rt, source, NULL), "collatz");
    oclw_buffer *buffer = oclw_buffer_wrap(rt, steps, sizeof steps);

    oclw_parts_desc desc = {
        .global = oclw_1d(N),
        .budget = sizeof steps / 8, /* on each device; the array need not fit */
        .progress = {draw_bar, stdout},
    };
    oclw_arg pieces = oclw_split(oclw_out(buffer), sizeof *steps, 0);
    oclw_launch_parts(k, &desc, OCLW_ARGS(pieces));
    if (oclw_close(rt)) return 1;

    /* An even number takes one step more than its half, which another part has worked out. */
    int longest = 1, wrong = 0;
    for (int n = 2; n <= N; n++) {
        if (steps[n - 1] > steps[longest - 1]) longest = n;
        wrong += n % 2 == 0 && steps[n - 1] != steps[n / 2 - 1] + 1;
    }
    printf("progress: up to %d, the longest sequence starts at %d and has %d steps\n", N, longest,
           steps[longest - 1]);
    return wrong || longest != 837799;
}
