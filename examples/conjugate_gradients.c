/* Solves Poisson's equation on a square by conjugate gradients.
 *
 * The dot products come from oclw_reduce, and stay on the device for the next kernel to use. The
 * host looks at one number every ten steps, to know when to stop. */
#define OCLW_IMPLEMENTATION
#include "oclw.h"

#include <math.h>
#include <stdio.h>

static const char *source =
    /* q = A p, for the five-point Laplacian with zeros around the square. */
    "kernel void apply(global float *q, global const float *p, int side) {\n"
    "    int x = get_global_id(0), y = get_global_id(1), i = y * side + x;\n"
    "    q[i] = 4 * p[i] - (x > 0 ? p[i - 1] : 0) - (x < side - 1 ? p[i + 1] : 0) -\n"
    "           (y > 0 ? p[i - side] : 0) - (y < side - 1 ? p[i + side] : 0);\n"
    "}\n"
    "kernel void advance(global float *x, global float *r, global const float *p,\n"
    "                    global const float *q, global const float *rr, global const float *pq) {\n"
    "    size_t i = get_global_id(0);\n"
    "    x[i] += *rr / *pq * p[i];\n"
    "    r[i] -= *rr / *pq * q[i];\n"
    "}\n"
    "kernel void turn(global float *p, global const float *r, global const float *rr,\n"
    "                 global const float *old_rr) {\n"
    "    size_t i = get_global_id(0);\n"
    "    p[i] = r[i] + *rr / *old_rr * p[i];\n"
    "}\n";

enum { SIDE = 96, N = SIDE * SIDE, MOST_STEPS = 1000 };
static float wanted[N], solution[N];

static void dot(oclw_buffer *to, oclw_buffer *a, oclw_buffer *b) {
    oclw_reduce(to, a, OCLW_TYPE_FLOAT, &(oclw_reduce_desc){.map = "x * y", .second = b});
}

int main(void) {
    for (int i = 0; i < N; i++) wanted[i] = sinf(0.001F * (float)(i * (i % SIDE)));

    oclw_runtime *rt = oclw_open(NULL);
    oclw_program *program = oclw_program_from_source(rt, source, NULL);
    oclw_kernel *apply = oclw_program_kernel(program, "apply");
    oclw_kernel *advance = oclw_program_kernel(program, "advance");
    oclw_kernel *turn = oclw_program_kernel(program, "turn");
    oclw_buffer *x = oclw_buffer_wrap(rt, solution, sizeof solution);
    oclw_buffer *r = oclw_buffer_alloc(rt, sizeof solution);
    oclw_buffer *p = oclw_buffer_alloc(rt, sizeof solution);
    oclw_buffer *q = oclw_buffer_alloc(rt, sizeof solution);
    oclw_buffer *rr[2] = {oclw_buffer_alloc(rt, 4), oclw_buffer_alloc(rt, 4)};
    oclw_buffer *pq = oclw_buffer_alloc(rt, 4);

    /* The right-hand side is made from a known solution. From x = 0, it is the first residual. */
    oclw_run(apply, oclw_2d(SIDE, SIDE), r, oclw_buffer_wrap_const(rt, wanted, sizeof wanted),
             SIDE);
    oclw_buffer_copy(p, 0, r, 0, sizeof solution, NULL);
    dot(rr[0], r, r);

    int steps = 0;
    for (float left = 1; left > 1e-9F && steps < MOST_STEPS;) {
        steps++;
        oclw_buffer *new_rr = rr[steps % 2], *old_rr = rr[1 - steps % 2];
        oclw_run(apply, oclw_2d(SIDE, SIDE), q, p, SIDE);
        dot(pq, p, q);
        oclw_run(advance, oclw_1d(N), x, r, p, q, old_rr, pq);
        dot(new_rr, r, r);
        oclw_run(turn, oclw_1d(N), p, r, new_rr, old_rr);
        if (steps % 10 == 0 && oclw_buffer_read(new_rr, 0, sizeof left, &left)) break;
    }
    if (oclw_close(rt)) return 1;

    double squares = 0;
    for (int i = 0; i < N; i++) squares += pow(solution[i] - wanted[i], 2);
    double error = sqrt(squares / N);
    printf("conjugate_gradients: %d unknowns in %d steps, with an RMS error of %.1e\n", N, steps,
           error);
    return !(error < 1e-4);
}
