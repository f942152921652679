/* What the files of `make report` share. They need C11, POSIX, oclw.h and OpenCL, and nothing else.
 */
#ifndef REPORT_H
#define REPORT_H

#define _POSIX_C_SOURCE 200809L /* NOLINT(*reserved-identifier,cert-*) */
#define _DARWIN_C_SOURCE        /* NOLINT(*reserved-identifier,cert-*) */
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#define CL_SILENCE_DEPRECATION
#include "oclw.h"

#include <stdio.h>
#include <stdlib.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

/* A runtime of that device alone. It logs nothing, and keeps its cache in the current folder. */
oclw_runtime *open_device(cl_device_id id, bool adapts);
/* Closes it, and prints its failure if it has one. */
bool closes_well(oclw_runtime *rt);
/* Zeros. Exits if there is no memory. */
cl_uint *new_words(size_t count);
double now(void); /* in seconds */
static inline double least(double a, double b) { return a < b ? a : b; }

/* From inside.c. The runtime has one device, and the program one kernel, which has run. */
void allow_bundles(oclw_runtime *rt, bool allowed);
bool shapes_keep_code(oclw_runtime *rt);
const char *edits_of(oclw_program *program);

/* A list or a table of the page. Each of its steps is a line, and runs in a process of its own. */
typedef struct {
    const char *heading;
    const char *before, *between, *after; /* a step's name and its outcome */
    const char *(*name)(size_t step);     /* NULL after the last */
    bool (*run)(const oclw_device_info *info,
                size_t step); /* prints the outcome; false on failure */
} section;

extern const section check_section, assumption_section, edit_section, race_section;

#endif
