// Finds the edges in a picture, in five passes.

kernel void to_grey(global uchar *grey, global const uchar4 *pixels, int w, int h) {
    int x = get_global_id(0), y = get_global_id(1);
    if (x >= w || y >= h) return;
    uchar4 p = pixels[y * w + x];
    grey[y * w + x] = (77 * p.x + 150 * p.y + 29 * p.z) >> 8;
}

kernel void blur_rows(global uchar *out, global const uchar *in, int w, int h) {
    int x = get_global_id(0), y = get_global_id(1), row = y * w;
    if (x >= w || y >= h) return;
    out[row + x] = (in[row + max(x - 1, 0)] + 2 * in[row + x] + in[row + min(x + 1, w - 1)]) / 4;
}

kernel void blur_columns(global uchar *out, global const uchar *in, int w, int h) {
    int x = get_global_id(0), y = get_global_id(1), i = y * w + x;
    if (x >= w || y >= h) return;
    out[i] = (in[max(y - 1, 0) * w + x] + 2 * in[i] + in[min(y + 1, h - 1) * w + x]) / 4;
}

kernel void gradient(global uchar *out, global const uchar *in, int w, int h) {
    int x = get_global_id(0), y = get_global_id(1), i = y * w + x;
    if (x >= w || y >= h) return;
    int dx = in[y * w + min(x + 1, w - 1)] - in[i], dy = in[min(y + 1, h - 1) * w + x] - in[i];
    out[i] = (abs(dx) + abs(dy)) / 2;
}

kernel void threshold(global uchar *pixels, int n, int least) {
    int i = get_global_id(0);
    if (i < n && pixels[i] < least) pixels[i] = 0;
}
