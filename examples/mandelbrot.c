/* A corner of the Mandelbrot set, lit as a relief, to mandelbrot.png or the file that you name.
 *
 * Needs stb_image_write.h (Debian: libstb-dev). */
#define OCLW_IMPLEMENTATION
#include "oclw.h"

#define STB_IMAGE_WRITE_IMPLEMENTATION
#include <stb/stb_image_write.h>

#include <complex.h>
#include <math.h>
#include <stdio.h>

static const char *source =
    "float2 times(float2 a, float2 b) {\n"
    "    return (float2)(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x);\n"
    "}\n"
    /* Black inside the set. Outside, the hue follows how soon the point escapes, and the light
     * falls on the slope that the derivative dz gives. */
    "float3 shade(float2 c, int limit) {\n"
    "    float2 z = 0, dz = 0;\n"
    "    int n = 0;\n"
    "    for (; n < limit && z.x * z.x + z.y * z.y < 1e4f; n++) {\n"
    "        dz = 2 * times(z, dz) + (float2)(1, 0);\n"
    "        z = times(z, z) + c;\n"
    "    }\n"
    "    if (n == limit) return 0;\n"
    "    float steps = n + 2 - log2(log2(length(z)));\n" /* with a fraction, so no bands show */
    "    float3 hue = 0.5f + 0.5f * cos(2.6f * log(steps) + (float3)(0.0f, 0.6f, 1.1f));\n"
    "    float2 slope = normalize(times(z, (float2)(dz.x, -dz.y)));\n"
    "    float light = clamp(0.5f + 0.5f * dot(slope, (float2)(-0.6f, 0.8f)), 0.0f, 1.0f);\n"
    "    return 0.04f + hue * (0.45f + 0.55f * light) + 0.12f * pown(light, 8);\n"
    "}\n"
    /* A pixel is the mean of four points. */
    "kernel void draw(global uchar4 *pixels, int width, float2 corner, float pitch, int limit) {\n"
    "    int x = get_global_id(0), y = get_global_id(1);\n"
    "    float3 sum = 0;\n"
    "    for (int i = 0; i < 4; i++) {\n"
    "        float2 at = (float2)(x + i % 2 * 0.5f, -y - i / 2 * 0.5f);\n"
    "        sum += shade(corner + pitch * at, limit);\n"
    "    }\n"
    "    pixels[y * width + x] = convert_uchar4_sat_rte((float4)(sum / 4, 1) * 255);\n"
    "}\n";

enum { WIDTH = 800, HEIGHT = 400, LIMIT = 600 };
static const double middle_x = -0.7446, middle_y = 0.1129, pitch = 0.0100 / WIDTH;
static cl_uchar4 pixels[HEIGHT][WIDTH];

/* Whether any of the pixel's four points lies outside the set, in double precision. */
static bool escapes(double complex corner, int x, int y) {
    for (int down = 0; down < 2; down++)
        for (int across = 0; across < 2; across++) {
            double complex z = 0, c = corner + pitch * (x + across * 0.5 - (y + down * 0.5) * I);
            for (int n = 1; n < LIMIT; n++) {
                z = z * z + c;
                if (creal(z * conj(z)) >= 1e4) return true;
            }
        }
    return false;
}

int main(int argc, char **argv) {
    const char *path = argc > 1 ? argv[1] : "mandelbrot.png";
    double left = middle_x - pitch * WIDTH / 2, top = middle_y + pitch * HEIGHT / 2;
    cl_float2 corner = {{(float)left, (float)top}};

    oclw_runtime *rt = oclw_open(NULL);
    oclw_kernel *k = oclw_program_kernel(oclw_program_from_source(rt, source, NULL), "draw");
    oclw_buffer *picture = oclw_buffer_wrap(rt, pixels, sizeof pixels);
    oclw_run(k, oclw_2d(WIDTH, HEIGHT), oclw_out(picture), WIDTH, corner, pitch, LIMIT);
    if (oclw_close(rt)) return 1;

    /* Black should mean inside. On the very edge, rounding decides, so a few may disagree. */
    int checked = 0, wrong = 0;
    for (int y = 0; y < HEIGHT; y += 8)
        for (int x = 0; x < WIDTH; x += 8, checked++) {
            const cl_uchar *p = pixels[y][x].s;
            bool lit = p[0] || p[1] || p[2];
            wrong += p[3] != 255 || lit != escapes(left + top * I, x, y);
        }

    if (!stbi_write_png(path, WIDTH, HEIGHT, 4, pixels, 0)) {
        perror(path);
        return 1;
    }
    printf("mandelbrot: wrote %s; %d of %d pixels agree with the host\n", path, checked - wrong,
           checked);
    return wrong > checked / 50;
}
