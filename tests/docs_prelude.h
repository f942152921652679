/* What scripts/check-docs.sh puts in front of each block of C or C++ in the docs. */
#include <assert.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#ifdef __cplusplus
#include <vector>
#endif

#include "oclw.h"

extern oclw_runtime *rt;
extern oclw_device *device;
extern oclw_queue *queue;
extern oclw_program *program;
extern oclw_kernel *kernel, *k;
extern oclw_buffer *buffer, *bx, *by;
extern oclw_image *image;
extern size_t n, width, height;
