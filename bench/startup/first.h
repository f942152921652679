/* What the startup programs share. Each takes GOAL PLATFORM DEVICE: it finds the device, and stops
 * there if GOAL is "open". Otherwise it increments an array, and exits with 0 if that worked. */
#ifndef FIRST_H
#define FIRST_H
#include <stdlib.h>
#include <string.h>

enum { ITEMS = 256 };

static const char *source = "kernel void increment(global int *y) { y[get_global_id(0)] += 1; }";

static inline int only_opens(char **argv) { return strcmp(argv[1], "open") == 0; }
static inline size_t platform_index(char **argv) { return strtoul(argv[2], NULL, 10); }
static inline size_t device_index(char **argv) { return strtoul(argv[3], NULL, 10); }

static inline int exit_status(const int *y) {
    for (int i = 0; i < ITEMS; i++)
        if (y[i] != 1) return EXIT_FAILURE;
    return EXIT_SUCCESS;
}

#endif
