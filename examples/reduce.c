/* The sum of an array, by a reduction in local memory. */
#define OCLW_IMPLEMENTATION
#include "oclw.h"

#include <stdio.h>

/* Each work-item adds up its share, then its group folds those sums in half until one is left. */
static const char *source =
    "kernel void sum(global long *sums, global const long *x, uint n, local long *scratch) {\n"
    "    size_t me = get_local_id(0);\n"
    "    long mine = 0;\n"
    "    for (size_t i = get_global_id(0); i < n; i += get_global_size(0)) mine += x[i];\n"
    "    scratch[me] = mine;\n"
    "    for (size_t gap = get_local_size(0) / 2; gap; gap /= 2) {\n"
    "        barrier(CLK_LOCAL_MEM_FENCE);\n"
    "        if (me < gap) scratch[me] += scratch[me + gap];\n"
    "    }\n"
    "    if (me == 0) sums[get_group_id(0)] = scratch[0];\n"
    "}\n";

enum { N = 1000003, GROUPS = 256 };
static cl_long x[N];

int main(void) {
    long long expected = 0;
    for (int i = 0; i < N; i++) {
        x[i] = (cl_long)i * i % 1009 - 300;
        expected += x[i];
    }

    oclw_runtime *rt = oclw_open(NULL);
    oclw_kernel *k = oclw_program_kernel(oclw_program_from_source(rt, source, NULL), "sum");

    /* Folding needs a power of two, and the device has its say in how large. */
    const oclw_kernel_info *info = oclw_kernel_query(k, NULL);
    size_t group = 256;
    while (info && group > info->max_group_size) group /= 2;
    oclw_arg scratch = oclw_local(group * sizeof(cl_long));

    cl_long result = 0;
    oclw_buffer *input = oclw_buffer_wrap_const(rt, x, sizeof x);
    oclw_buffer *partial = oclw_buffer_alloc(rt, GROUPS * sizeof(cl_long)); /* never downloaded */
    oclw_buffer *total = oclw_buffer_wrap(rt, &result, sizeof result);

    /* Many groups leave a sum each, and one group adds those. oclw_out spares an upload. */
    oclw_range local = oclw_1d(group);
    oclw_run(k, oclw_grouped(oclw_1d(GROUPS * group), local), oclw_out(partial), input, N, scratch);
    oclw_run(k, oclw_grouped(local, local), oclw_out(total), partial, GROUPS, scratch);
    if (oclw_close(rt)) return 1;

    printf("reduce: the sum of %d numbers is %lld; the host gets %lld\n", N, (long long)result,
           expected);
    return result != expected;
}
