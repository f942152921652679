/* oclw.h: OpenCL in one C header, so that the short program is the right one and the fast one.
 *
 * Define OCLW_IMPLEMENTATION in one C or C++ file before including this, and link with -lOpenCL.
 *
 *     #define OCLW_IMPLEMENTATION
 *     #include "oclw.h"
 *
 *     static const char *source =
 *         "kernel void saxpy(global float *y, global const float *x, float a) {"
 *         "    size_t i = get_global_id(0);"
 *         "    y[i] += a * x[i];"
 *         "}";
 *
 *     int saxpy(float *y, const float *x, size_t n) {
 *         oclw_runtime *rt = oclw_open(NULL);
 *         oclw_program *program = oclw_program_from_source(rt, source, NULL);
 *         oclw_buffer *bx = oclw_buffer_wrap_const(rt, x, n * sizeof *x);
 *         oclw_buffer *by = oclw_buffer_wrap(rt, y, n * sizeof *y);
 *         oclw_run(oclw_program_kernel(program, "saxpy"), oclw_1d(n), by, bx, 2.0);
 *         return oclw_close(rt); // y holds the result; any failure above comes out here
 *     }
 *
 * That picks the best device, caches the build, checks the arguments and moves only the bytes that
 * must move. Plain kernels are edited to run faster, with the same bits in every run. Map, reduce,
 * scan, select, histogram and sort are built in.
 *
 * Macros, for the file with the implementation:
 *     OCLW_STATIC          keep every function private to that file
 *     OCLW_DYNAMIC         need no -lOpenCL: open the loader at run time, or fail with an error
 *     OCLW_NO_THREADS      no locks and no threads
 *     OCLW_NO_CACHE        no program cache
 *     OCLW_NO_ALGORITHMS   no map, reduce, sort and so on
 *     OCLW_ASSERT(x)       check oclw's own invariants
 *     OCLW_API             your own linkage for the functions, which are otherwise hidden
 *
 * Environment variables:
 *     OCLW_DEVICE=gpu           choose devices: "gpu", "cpu", an index, or a part of a name
 *     OCLW_CHECK=1              find on any device what would fail on a discrete GPU
 *     OCLW_ADAPT=0              run every kernel as written
 *     OCLW_PROFILE=1            print where the time went, at close
 *     OCLW_TRACE=file.json      write a trace for Perfetto
 *     OCLW_CACHE_DIR=folder     where built programs are kept; OCLW_CACHE=0 keeps none
 *     OCLW_IGNORE_BLOCKLIST=1   use drivers that are known to be faulty
 *
 * The comments on the declarations below are the reference. The licence, MIT or the Unlicense at
 * your choice, is at the end. */

#ifndef OCLW_H
#define OCLW_H
#include "api.h"
#include "api_args.h"
#include "api_arrays.h"
#include "api_cpp.h"
#endif /* OCLW_H */

#if defined(OCLW_IMPLEMENTATION) && !defined(OCLW__IMPLEMENTED)
#define OCLW__IMPLEMENTED

/* The layers call only downward, which is upward in this file. */
#include "base/layer.h"
#include "devices/layer.h"
#include "queues/layer.h"
#include "memory/layer.h"
#include "scanner/layer.h"
#include "programs/layer.h"
#include "launch/layer.h"
#include "tuning/layer.h"
#include "partition/layer.h"
#include "exit.c"
#include "owners.c"
#include "libraries.c"
#include "runtime.c"
#ifndef OCLW_NO_ALGORITHMS
#include "algorithms/layer.h"
#endif

#endif /* OCLW_IMPLEMENTATION */
