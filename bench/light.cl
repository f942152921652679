// Light kernels as most people write them: a few operations for each element, so that memory or the
// start of work-items sets the pace. Each is built alone. The first parameter is the result.

// -- Over n elements ------------------------------------------------------------------------------

kernel void saxpy(global float *y, global const float *x, int n, float a) {
    int i = get_global_id(0);
    if (i < n) y[i] = a * x[i] + y[i];
}

kernel void vector_add(global float *c, global const float *a, global const float *b, int n) {
    int i = get_global_id(0);
    if (i >= n) return;
    c[i] = a[i] + b[i];
}

kernel void brighten(global uchar *pixels, int n, int amount) {
    int i = get_global_id(0);
    if (i < n) pixels[i] = min(pixels[i] + amount, 255);
}

kernel void mix_shorts(global short *out, global const short *a, global const short *b, int n) {
    int i = get_global_id(0);
    if (i < n) {
        out[i] = (a[i] + b[i]) / 2;
    }
}

kernel void pcm_to_float(global float *out, global const short *in, int n, float gain) {
    const int i = get_global_id(0);
    if (i >= n) return;
    out[i] = clamp(gain * in[i] / 32768.0f, -1.0f, 1.0f);
}

// -- Over w x h pixels ----------------------------------------------------------------------------

kernel void rgb_to_grey(global uchar *grey, global const uchar *rgb, int w, int h) {
    int x = get_global_id(0), y = get_global_id(1);
    if (x < w && y < h) {
        int i = y * w + x;
        grey[i] = (77 * rgb[3 * i] + 150 * rgb[3 * i + 1] + 29 * rgb[3 * i + 2]) >> 8;
    }
}

kernel void stencil(global float *out, global const float *in, int w, int h) {
    int x = get_global_id(0), y = get_global_id(1);
    if (x < 1 || y < 1 || x >= w - 1 || y >= h - 1) return;
    int i = y * w + x;
    out[i] = in[i] + 0.2f * (in[i - 1] + in[i + 1] + in[i - w] + in[i + w] - 4 * in[i]);
}

kernel void sobel(global uchar *out, global const uchar *in, int w, int h) {
    int x = get_global_id(0), y = get_global_id(1);
    if (x >= w || y >= h) return;
    int i = y * w + x;
    if (x == 0 || y == 0 || x == w - 1 || y == h - 1) {
        out[i] = 0;
        return;
    }
    int gx = in[i - w + 1] + 2 * in[i + 1] + in[i + w + 1] - in[i - w - 1] - 2 * in[i - 1] - in[i + w - 1];
    int gy = in[i + w - 1] + 2 * in[i + w] + in[i + w + 1] - in[i - w - 1] - 2 * in[i - w] - in[i - w + 1];
    out[i] = min((abs(gx) + abs(gy)) / 4, 255u);
}

kernel void filter5x5(global float *out, global const float *in, constant float *weights, int w, int h) {
    int x = get_global_id(0), y = get_global_id(1);
    if (x >= w || y >= h) return;
    float sum = 0;
    for (int v = -2; v <= 2; v++)
        for (int u = -2; u <= 2; u++)
            sum += weights[(v + 2) * 5 + u + 2] * in[clamp(y + v, 0, h - 1) * w + clamp(x + u, 0, w - 1)];
    out[y * w + x] = sum;
}

// Enlarges the top left corner of a picture, with bilinear interpolation.
kernel void resize(global uchar *out, global const uchar *in, int w, int h, float step) {
    int x = get_global_id(0), y = get_global_id(1);
    if (x >= w || y >= h) return;
    float u = x * step, v = y * step;
    int x0 = (int)u, y0 = (int)v, x1 = min(x0 + 1, w - 1), y1 = min(y0 + 1, h - 1);
    float top = mix((float)in[y0 * w + x0], (float)in[y0 * w + x1], u - x0);
    float bottom = mix((float)in[y1 * w + x0], (float)in[y1 * w + x1], u - x0);
    out[y * w + x] = (uchar)(mix(top, bottom, v - y0) + 0.5f);
}

// Step k of Gaussian elimination, once each row's factor is known.
kernel void eliminate(global float *a, global const float *factors, int w, int h, int k) {
    int x = get_global_id(0), y = get_global_id(1);
    if (x >= w || y >= h) return;
    if (y > k && x >= k) a[y * w + x] -= factors[y] * a[k * w + x];
}

kernel void sharpen_image(write_only image2d_t out, read_only image2d_t in, int w, int h) {
    const sampler_t nearest = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;
    int x = get_global_id(0), y = get_global_id(1);
    if (x >= w || y >= h) return;
    float4 around = read_imagef(in, nearest, (int2)(x - 1, y)) + read_imagef(in, nearest, (int2)(x + 1, y)) +
                    read_imagef(in, nearest, (int2)(x, y - 1)) + read_imagef(in, nearest, (int2)(x, y + 1));
    write_imagef(out, (int2)(x, y), 2 * read_imagef(in, nearest, (int2)(x, y)) - 0.25f * around);
}
