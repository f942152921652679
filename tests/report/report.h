/* What the files of `make report` share. They need C11, oclw.h and OpenCL, and nothing else. */
#ifndef REPORT_H
#define REPORT_H

#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#define CL_SILENCE_DEPRECATION
#include "oclw.h"

#include <stdio.h>
#include <stdlib.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

/* A runtime of that device alone. It logs nothing, and keeps its cache in the current folder. */
oclw_runtime *open_device(cl_device_id id);
/* Zeros. Exits if there is no memory. */
cl_uint *new_words(size_t count);

/* Each prints a table, and returns the number of failures. */
int run_checks(const oclw_device_info *info);
int run_races(const oclw_device_info *info);

#endif
