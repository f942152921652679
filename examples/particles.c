/* Counts each particle's neighbours through a sorted grid, and lists those that have none.
 *
 * The particles are sorted by cell, so that a cell's are consecutive, and a scan of the cells'
 * counts says where each cell starts. A particle then looks at nine cells, not at all others. */
#define OCLW_IMPLEMENTATION
#include "oclw.h"

#include <stdio.h>

/* Positions are integers, so the host can check the counts exactly. */
enum { N = 10000, REACH = 64, SIDE = 64, CELL_BITS = 12, CELLS = SIDE * SIDE };

static const char *source =
    "kernel void locate(global uint *cells, global uint *counts, global const int2 *at) {\n"
    "    size_t i = get_global_id(0);\n"
    "    cells[i] = at[i].y / REACH * SIDE + at[i].x / REACH;\n"
    "    atomic_inc(&counts[cells[i]]);\n"
    "}\n"
    "kernel void meet(global uint *neighbours, global const int2 *sorted,\n"
    "                 global const uint *starts, global const uint *order) {\n"
    "    int2 me = sorted[get_global_id(0)];\n"
    "    int2 low = max(me / REACH - 1, 0), high = min(me / REACH + 1, SIDE - 1);\n"
    "    uint found = 0;\n"
    "    for (int row = low.y * SIDE; row <= high.y * SIDE; row += SIDE)\n"
    "        for (uint j = starts[row + low.x]; j < starts[row + high.x + 1]; j++) {\n"
    "            int2 d = sorted[j] - me;\n"
    "            found += d.x * d.x + d.y * d.y < REACH * REACH;\n"
    "        }\n"
    "    neighbours[order[get_global_id(0)]] = found - 1;\n" /* It has met itself too. */
    "}\n";

static cl_int2 positions[N];
static cl_uint neighbours[N], loners[N];

/* Compares with a look at every pair. */
static bool is_right(cl_ulong loner_count) {
    cl_ulong alone = 0;
    for (cl_uint i = 0; i < N; i++) {
        cl_uint found = 0;
        for (cl_uint j = 0; j < N; j++) {
            int x = positions[j].s[0] - positions[i].s[0];
            int y = positions[j].s[1] - positions[i].s[1];
            found += j != i && x * x + y * y < REACH * REACH;
        }
        if (found != neighbours[i] || (!found && loners[alone++] != i)) return false;
    }
    return alone == loner_count;
}

int main(void) {
    uint64_t seed = 1;
    for (int i = 0; i < 2 * N; i++) {
        seed = seed * 6364136223846793005U + 1;
        positions[i / 2].s[i % 2] = (cl_int)(seed >> 40) % (SIDE * REACH);
    }

    oclw_runtime *rt = oclw_open(NULL);
    oclw_define defines[] = {oclw_define_int("REACH", REACH), oclw_define_int("SIDE", SIDE)};
    oclw_program *program =
        oclw_program_create(rt, &(oclw_program_desc){.sources = &(oclw_source){.text = source},
                                                     .source_count = 1,
                                                     .defines = defines,
                                                     .define_count = 2});
    oclw_buffer *at = oclw_buffer_wrap_const(rt, positions, sizeof positions);
    oclw_buffer *sorted = oclw_buffer_alloc(rt, sizeof positions);
    oclw_buffer *cells = oclw_buffer_alloc(rt, N * sizeof(cl_uint));
    oclw_buffer *order = oclw_buffer_alloc(rt, N * sizeof(cl_uint));
    oclw_buffer *starts = oclw_buffer_alloc(rt, (CELLS + 1) * sizeof(cl_uint));

    oclw_buffer_fill(starts, 0, oclw_buffer_size(starts), &(cl_uint){0}, sizeof(cl_uint), NULL);
    oclw_run(oclw_program_kernel(program, "locate"), oclw_1d(N), cells, starts, at);
    oclw_scan(starts, starts, OCLW_TYPE_UINT, NULL);
    oclw_sort(cells, order, OCLW_TYPE_UINT,
              &(oclw_sort_desc){.bit_count = CELL_BITS, .permutation = true});
    oclw_gather(sorted, at, sizeof(cl_int2), order, OCLW_TYPE_UINT, NULL);

    cl_ulong loner_count = 0;
    oclw_buffer *met = oclw_buffer_wrap(rt, neighbours, sizeof neighbours);
    oclw_run(oclw_program_kernel(program, "meet"), oclw_1d(N), met, sorted, starts, order);
    oclw_select(oclw_buffer_wrap(rt, loners, sizeof loners),
                oclw_buffer_wrap(rt, &loner_count, sizeof loner_count), met, OCLW_TYPE_UINT,
                "x == 0", &(oclw_select_desc){.index_type = OCLW_TYPE_UINT});
    if (oclw_close(rt)) return 1;

    bool right = is_right(loner_count);
    printf("particles: %d of %d have no neighbour; a look at every pair %s\n", (int)loner_count, N,
           right ? "agrees" : "DISAGREES");
    return !right;
}
