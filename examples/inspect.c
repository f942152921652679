/* Builds an OpenCL file and lists its kernels and their parameters, or shows why it does not build.
 *
 *     inspect [FILE ["COMPILER OPTIONS"]]      default: a sample
 *
 * FILE is OpenCL C, SPIR-V or what oclw_program_export wrote. OCLW_DEVICE chooses the device. */
#define OCLW_IMPLEMENTATION
#include "oclw.h"

#include <stdio.h>

static const char *sample =
    "typedef float real;\n"
    "typedef struct { float4 position; real mass; } body;\n"
    "kernel void weigh(global real *weights, global const body *bodies,\n"
    "                  AUTOMATIC(real, gravity)) {\n"
    "    weights[get_global_id(0)] = gravity * bodies[get_global_id(0)].mass;\n"
    "}\n"
    "kernel __attribute__((reqd_work_group_size(64, 1, 1)))\n"
    "void reverse(global int4 *x, local int4 *scratch) {\n"
    "    scratch[get_local_id(0)] = x[get_global_id(0)];\n"
    "    barrier(CLK_LOCAL_MEM_FENCE);\n"
    "    x[get_global_id(0)] = scratch[63 - get_local_id(0)];\n"
    "}\n";

static void print_param(const oclw_param_info *p) {
    static const char *const kinds[] = {
        [OCLW_PARAM_UNKNOWN] = "unknown", [OCLW_PARAM_VALUE] = "value",
        [OCLW_PARAM_GLOBAL] = "global",   [OCLW_PARAM_CONSTANT] = "constant",
        [OCLW_PARAM_LOCAL] = "local",     [OCLW_PARAM_IMAGE] = "image",
        [OCLW_PARAM_SAMPLER] = "sampler"};
    printf("    %-16s %-8s %s", p->name, kinds[p->kind], p->type_name);
    if (p->type != OCLW_TYPE_OTHER) { /* what a typedef stands for */
        printf(" (%s", oclw_type_name(p->type));
        printf(p->lanes > 1 ? " x %u)" : ")", p->lanes);
    } else if (p->size) {
        printf(" (%zu bytes)", p->size);
    }
    if (p->kind != OCLW_PARAM_VALUE && p->access == OCLW_READ) printf(", read-only");
    printf("%s%s\n", p->write_only ? ", write-only" : "", p->automatic ? ", automatic" : "");
}

static void print_kernel(const oclw_kernel_info *k) {
    const size_t *required = k->required_local;
    printf("kernel %s\n", k->name);
    if (required[0])
        printf("  groups of exactly %zu x %zu x %zu\n", required[0], required[1], required[2]);
    else
        printf("  groups of up to %zu, best in multiples of %zu\n", k->max_group_size,
               k->group_size_multiple);
    printf("  %llu bytes of local memory, %llu of private\n", (unsigned long long)k->local_memory,
           (unsigned long long)k->private_memory);
    for (size_t i = 0; i < k->param_count; i++) print_param(&k->params[i]);
}

int main(int argc, char **argv) {
    if (argc > 3) {
        fputs("usage: inspect [FILE [\"COMPILER OPTIONS\"]]\n", stderr);
        return 2;
    }
    oclw_runtime *rt = oclw_open(NULL);
    oclw_program *program = argc > 1 ? oclw_program_from_file(rt, argv[1], argv[2])
                                     : oclw_program_from_source(rt, sample, NULL);
    const char *warnings = oclw_program_log(program, NULL); /* Errors have been logged already. */
    if (warnings) fputs(warnings, stderr);

    size_t kernels = oclw_program_kernel_count(program), params = 0;
    for (size_t i = 0; i < kernels; i++) {
        const oclw_kernel_info *info = oclw_kernel_query(oclw_program_kernel_at(program, i), NULL);
        if (!info) continue;
        print_kernel(info);
        params += info->param_count;
    }
    if (oclw_close(rt)) return 1;

    printf("inspect: %zu kernel(s), %zu parameter(s)\n", kernels, params);
    return argc == 1 && (kernels != 2 || params != 5);
}
