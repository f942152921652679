/* A Gaussian blur of your own picture, through images and a sampler.
 *
 *     blur [PICTURE [OUTPUT.png [SIGMA]]]      default: a test picture, blur.png, 4 pixels
 *
 * Needs stb_image.h and stb_image_write.h (Debian: libstb-dev). */
#define OCLW_IMPLEMENTATION
#include "oclw.h"

#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_WRITE_IMPLEMENTATION
#define STBI_FAILURE_USERMSG
#include <stb/stb_image.h>
#include <stb/stb_image_write.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* One pass along the rows and one down the columns make a 2D blur. The sampler deals with the
 * edges. Colours count by their alpha, so that those of transparent pixels do not bleed. */
static const char *source =
    "kernel void blur(write_only image2d_t to, read_only image2d_t from, sampler_t sampler,\n"
    "                 int2 step, constant float *weights, int radius) {\n"
    "    int2 at = (int2)(get_global_id(0), get_global_id(1));\n"
    "    float4 sum = 0;\n"
    "    for (int i = -radius; i <= radius; i++) {\n"
    "        float4 p = read_imagef(from, sampler, at + i * step);\n"
    "        sum += weights[abs(i)] * p.w * (float4)(p.xyz, 1);\n"
    "    }\n"
    "    write_imagef(to, at, (float4)(sum.xyz / fmax(sum.w, FLT_MIN), sum.w));\n"
    "}\n";

enum { MAX_SIGMA = 50 };
static float weights[3 * MAX_SIGMA + 1];
static int radius, width = 480, height = 320;

static void set_weights(double sigma) {
    radius = (int)ceil(3 * sigma);
    double total = 0;
    for (int i = -radius; i <= radius; i++) total += exp(-i * i / (2 * sigma * sigma));
    for (int i = 0; i <= radius; i++) weights[i] = exp(-i * i / (2 * sigma * sigma)) / total;
}

static bool has_images(const oclw_device_info *info, void *user) {
    (void)user;
    return info->has_images;
}

static oclw_status blur(cl_uchar *out, const cl_uchar *in) {
    oclw_runtime *rt = oclw_open(&(oclw_desc){.filter.accept = has_images});
    oclw_kernel *k = oclw_program_kernel(oclw_program_from_source(rt, source, NULL), "blur");
    oclw_sampler *edge = oclw_sampler_get(rt, NULL); /* repeats the pixels of the edge */
    oclw_buffer *w = oclw_buffer_wrap_const(rt, weights, sizeof weights);

    oclw_range size = oclw_2d(width, height);
    oclw_image_desc floats = {.size = size, .format = {CL_RGBA, CL_FLOAT}};
    oclw_image *from = oclw_image_wrap_const(rt, in, &(oclw_image_desc){.size = size});
    oclw_image *to = oclw_image_wrap(rt, out, &(oclw_image_desc){.size = size});
    oclw_image *between = oclw_image_alloc(rt, &floats);

    cl_int2 across = {{1, 0}}, down = {{0, 1}};
    oclw_run(k, size, between, from, edge, across, w, radius);
    oclw_run(k, size, to, between, edge, down, w, radius);
    return oclw_close(rt);
}

static size_t offset(int x, int y) {
    x = x < 0 ? 0 : x < width ? x : width - 1;
    y = y < 0 ? 0 : y < height ? y : height - 1;
    return 4 * ((size_t)y * width + x);
}

/* Blurs one pixel on the host, the slow way. */
static bool is_right(const cl_uchar *out, const cl_uchar *in, int x, int y) {
    double sum[4] = {0};
    for (int j = -radius; j <= radius; j++)
        for (int i = -radius; i <= radius; i++) {
            const cl_uchar *p = in + offset(x + i, y + j);
            double weight = weights[abs(i)] * weights[abs(j)] * p[3];
            for (int c = 0; c < 4; c++) sum[c] += weight * (c < 3 ? p[c] : 1);
        }
    const cl_uchar *p = out + offset(x, y);
    bool right = fabs(p[3] - sum[3]) < 1.5;
    for (int c = 0; c < 3 && p[3]; c++) right = right && fabs(p[c] - sum[c] / sum[3]) < 1.5;
    return right;
}

/* Rings that get ever finer, on a checkerboard. */
static cl_uchar *draw_test_picture(void) {
    static const cl_uchar colours[4][4] = {
        {20, 40, 90, 255}, {30, 150, 170, 255}, {250, 190, 60, 255}, {230, 70, 60, 255}};
    cl_uchar *pixels = malloc((size_t)width * height * 4);
    for (int y = 0; pixels && y < height; y++)
        for (int x = 0; x < width; x++) {
            int dx = x - width / 2, dy = y - height / 2, ring = (dx * dx + dy * dy) / 1800;
            int colour = ring < 11 ? 2 + ring % 2 : (x / 40 + y / 40) % 2;
            for (int c = 0; c < 4; c++) pixels[offset(x, y) + c] = colours[colour][c];
        }
    if (!pixels) perror("blur");
    return pixels;
}

static cl_uchar *load(const char *path) {
    FILE *file = fopen(path, "rb");
    if (!file) {
        perror(path);
        return NULL;
    }
    cl_uchar *pixels = stbi_load_from_file(file, &width, &height, NULL, 4);
    if (!pixels)
        fprintf(stderr, "%s: not a readable PNG, JPEG, BMP, GIF, TGA or PNM picture (%s)\n", path,
                stbi_failure_reason());
    fclose(file);
    return pixels;
}

static bool check_and_save(const char *path, const cl_uchar *out, const cl_uchar *in) {
    int right = 0; /* on a grid of 10 by 10, corners included */
    for (int i = 0; i < 100; i++)
        right += is_right(out, in, i % 10 * (width - 1) / 9, i / 10 * (height - 1) / 9);
    if (!stbi_write_png(path, width, height, 4, out, 0)) {
        perror(path);
        return false;
    }
    printf("blur: wrote %s, %d x %d; %d of 100 pixels checked are right\n", path, width, height,
           right);
    return right == 100;
}

int main(int argc, char **argv) {
    char *rest = "";
    double sigma = argc > 3 ? strtod(argv[3], &rest) : 4;
    if (argc > 4 || *rest || !(sigma >= 0.1 && sigma <= MAX_SIGMA)) {
        fprintf(stderr, "usage: blur [PICTURE [OUTPUT.png [SIGMA, 0.1 to %d]]]\n", MAX_SIGMA);
        return 2;
    }
    set_weights(sigma);

    cl_uchar *in = argc > 1 ? load(argv[1]) : draw_test_picture();
    if (!in) return 1;
    cl_uchar *out = calloc((size_t)width * height, 4);
    if (!out) perror("blur");
    bool ok = out && !blur(out, in) && check_and_save(argc > 2 ? argv[2] : "blur.png", out, in);
    free(in);
    free(out);
    return !ok;
}
