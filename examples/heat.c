/* A torch draws a spiral on a metal plate, and the heat spreads. Writes heat.png, or the file that
 * you name.
 *
 * The kernels share their state through AUTOMATIC parameters: each takes whatever was last bound to
 * its name, so launches pass only what is their own.
 *
 * Needs stb_image_write.h (Debian: libstb-dev). */
#define OCLW_IMPLEMENTATION
#include "oclw.h"

#define STB_IMAGE_WRITE_IMPLEMENTATION
#include <stb/stb_image_write.h>

#include <math.h>
#include <stdio.h>

static const char *source =
    /* Adds one unit of heat to a square of cells. */
    "kernel void torch(global AUTOMATIC(float *, plate), AUTOMATIC(int, side), int x, int y) {\n"
    "    plate[(y + get_global_id(1)) * side + x + get_global_id(0)] += 1;\n"
    "}\n"
    /* Each cell trades heat with its four neighbours. None crosses the edge. */
    "kernel void spread(global AUTOMATIC(const float *, plate), AUTOMATIC(int, side),\n"
    "                   global AUTOMATIC(float *, next)) {\n"
    "    int x = get_global_id(0), y = get_global_id(1), i = y * side + x;\n"
    "    float around = plate[x > 0 ? i - 1 : i] + plate[x < side - 1 ? i + 1 : i] +\n"
    "                   plate[y > 0 ? i - side : i] + plate[y < side - 1 ? i + side : i];\n"
    "    next[i] = plate[i] + 0.125f * (around - 4 * plate[i]);\n"
    "}\n"
    /* From black through red and yellow to white. */
    "kernel void paint(global AUTOMATIC(const float *, plate), global uchar4 *pixels) {\n"
    "    size_t i = get_global_id(0);\n"
    "    float t = 0.7f * plate[i];\n"
    "    float3 glow = 1 - exp(-(float3)(3 * t, 0.9f * t * t, 0.25f * t * t * t));\n"
    "    glow += (float3)(0.02f, 0.02f, 0.08f + 2.5f * t * exp(-4 * t));\n"
    "    pixels[i] = convert_uchar4_sat_rte((float4)(glow, 1) * 255);\n"
    "}\n";

enum { SIDE = 384, CELLS = SIDE * SIDE, FLAME = 10, STEPS = 800 };
static float temperature[CELLS];
static cl_uchar4 pixels[CELLS];

int main(int argc, char **argv) {
    const char *path = argc > 1 ? argv[1] : "heat.png";
    oclw_runtime *rt = oclw_open(NULL);
    oclw_program *program = oclw_program_from_source(rt, source, NULL);
    oclw_kernel *torch = oclw_program_kernel(program, "torch");
    oclw_kernel *spread = oclw_program_kernel(program, "spread");
    oclw_kernel *paint = oclw_program_kernel(program, "paint");

    /* Two plates take turns, and stay on the device throughout. */
    oclw_buffer *plates[2] = {oclw_buffer_from_copy(rt, temperature, sizeof temperature),
                              oclw_buffer_alloc(rt, sizeof temperature)};
    oclw_bind(rt, "side", OCLW_ARG(SIDE));
    oclw_bind(rt, "plate", OCLW_ARG(plates[0]));
    for (int step = 0; step < STEPS; step++) {
        double along = sqrt((double)step / STEPS), angle = 18 * along, r = 0.42 * SIDE * along;
        int x = (int)(0.5 * SIDE + r * cos(angle)), y = (int)(0.5 * SIDE + r * sin(angle));
        oclw_run(torch, oclw_2d(FLAME, FLAME), x - FLAME / 2, y - FLAME / 2);

        oclw_buffer *next = plates[(step + 1) % 2];
        oclw_bind(rt, "next", oclw_out(next));
        if (oclw_run(spread, oclw_2d(SIDE, SIDE))) break; /* or every step would report it */
        oclw_bind(rt, "plate", OCLW_ARG(next));
    }
    oclw_run(paint, oclw_1d(CELLS), oclw_out(oclw_buffer_wrap(rt, pixels, sizeof pixels)));
    oclw_buffer_read(plates[STEPS % 2], 0, sizeof temperature, temperature);
    if (oclw_close(rt)) return 1;

    /* All of the torch's heat must still be there, and the middle, where it began, has cooled. */
    double total = 0, added = (double)STEPS * FLAME * FLAME;
    for (int i = 0; i < CELLS; i++) total += temperature[i];
    bool right = fabs(total / added - 1) < 1e-4 && temperature[CELLS / 2 + SIDE / 2] < 2;

    if (!stbi_write_png(path, SIDE, SIDE, 4, pixels, 0)) {
        perror(path);
        return 1;
    }
    printf("heat: wrote %s; the plate holds %.1f of the %.0f units added\n", path, total, added);
    return !right;
}
