/* C = A B in tiles of local memory, with the tile size that measures fastest on this device. The
 * winner is kept in the cache: run it twice.
 *
 *     matmul [M [N [K]]]      A is M x K and B is K x N; one number makes them square */
#define OCLW_IMPLEMENTATION
#include "oclw.h"

#include <stdio.h>
#include <stdlib.h>

/* A group walks along a band of A and down a band of B, sharing one tile of each at a time. Tiles
 * that stick out are filled with zeros, so any size will do. */
static const char *source =
    "#ifndef TILE\n"
    "#define TILE 8\n"
    "#endif\n"
    "kernel __attribute__((reqd_work_group_size(TILE, TILE, 1)))\n"
    "void matmul(global float *c, global const float *a, global const float *b,\n"
    "            int m, int n, int k) {\n"
    "    local float tile_a[TILE][TILE], tile_b[TILE][TILE];\n"
    "    int x = get_local_id(0), column = get_global_id(0);\n"
    "    int y = get_local_id(1), row = get_global_id(1);\n"
    "    float sum = 0;\n"
    "    for (int t = 0; t < k; t += TILE) {\n"
    "        tile_a[y][x] = row < m && t + x < k ? a[row * k + t + x] : 0;\n"
    "        tile_b[y][x] = t + y < k && column < n ? b[(t + y) * n + column] : 0;\n"
    "        barrier(CLK_LOCAL_MEM_FENCE);\n"
    "        for (int i = 0; i < TILE; i++) sum += tile_a[y][i] * tile_b[i][x];\n"
    "        barrier(CLK_LOCAL_MEM_FENCE);\n"
    "    }\n"
    "    if (row < m && column < n) c[row * n + column] = sum;\n"
    "}\n";

/* One that the device cannot run, or that gives other results, is passed over. */
static const char *const variants[] = {"-DTILE=16", "-DTILE=32"};

enum { MAX_SIZE = 40000 }; /* The kernel's indices are ints. */

static int parse_size(const char *text) {
    char *rest = NULL;
    long size = strtol(text, &rest, 10);
    return *rest || size < 1 || size > MAX_SIZE ? 0 : (int)size;
}

/* Small whole numbers, whose sums are exact in any order. */
static float entry(size_t index) { return (float)((uint32_t)index * 2654435761U >> 29) - 4; }

static oclw_buffer *make_matrix(oclw_runtime *rt, size_t count) {
    oclw_buffer *matrix = oclw_buffer_alloc(rt, count * sizeof(float));
    float *values = oclw_buffer_host(matrix, OCLW_OVERWRITE);
    for (size_t i = 0; values && i < count; i++) values[i] = entry(i);
    return matrix;
}

/* Checks about 64 rows by 64 columns, from the far corner, where the tiles stick out. */
static bool is_right(const float *c, int m, int n, int k) {
    for (int row = m - 1; row >= 0; row -= 1 + m / 64)
        for (int column = n - 1; column >= 0; column -= 1 + n / 64) {
            float sum = 0;
            for (int i = 0; i < k; i++) sum += entry(row * k + i) * entry(i * n + column);
            if (c[row * n + column] != sum) return false;
        }
    return true;
}

int main(int argc, char **argv) {
    int m = argc > 1 ? parse_size(argv[1]) : 250;
    int n = argc > 2 ? parse_size(argv[2]) : m;
    int k = argc > 3 ? parse_size(argv[3]) : n;
    if (argc > 4 || !m || !n || !k) {
        fprintf(stderr, "usage: matmul [M [N [K]]], each from 1 to %d\n", MAX_SIZE);
        return 2;
    }

    oclw_runtime *rt = oclw_open(NULL);
    oclw_kernel *kernel = oclw_program_kernel(oclw_program_from_source(rt, source, NULL), "matmul");
    oclw_buffer *a = make_matrix(rt, (size_t)m * k), *b = make_matrix(rt, (size_t)k * n);
    oclw_buffer *c = oclw_buffer_alloc(rt, (size_t)m * n * sizeof(float));

    /* .pad rounds the range up to whole tiles, of whichever size. */
    oclw_launch_desc launch = {.global = oclw_2d(n, m), .pad = true};
    oclw_args args = OCLW_ARGS(oclw_out(c), a, b, m, n, k);
    oclw_tune_desc tune = {.launch = launch,
                           .variants = variants,
                           .variant_count = sizeof variants / sizeof *variants};
    oclw_tune_result best;
    oclw_kernel_tune(kernel, &tune, args, &best);
    oclw_launch(kernel, &launch, args); /* runs the winner */

    const float *product = oclw_buffer_host(c, OCLW_READ);
    bool right = product && is_right(product, m, n, k);
    if (oclw_close(rt)) return 1;

    double gflop = 2e-9 * m * n * k;
    printf("tiles of %zu (%s): %.1f GFLOP/s; untuned: %.1f\n", best.local.size[0],
           best.tried ? "measured now" : "from the cache", gflop / best.seconds,
           gflop / best.untuned_seconds);
    printf("matmul: the %d x %d product is %s\n", m, n, right ? "right" : "WRONG");
    return !right;
}
