// Kernels as a textbook or a scientist would write them: correct, plain, and tuned for nothing.
// Each is built alone. The first parameter is the result.
// Matrices are n x n and stored by rows. Every kernel checks its bounds, as its host pads the range.

// -- Sums into global memory ----------------------------------------------------------------------

kernel void gemm(global float *c, global float *a, global float *b, int n) {
    int j = get_global_id(0), i = get_global_id(1);
    if (i >= n || j >= n) return;
    c[i * n + j] *= 0.5f;
    for (int k = 0; k < n; k++) c[i * n + j] += a[i * n + k] * b[k * n + j];
}

kernel void gram(global float *c, global const float *a, int n) {
    int j = get_global_id(0), i = get_global_id(1);
    if (i >= n || j >= n) return;
    c[i * n + j] = 0;
    for (int k = 0; k < n; k++) c[i * n + j] += a[i * n + k] * a[j * n + k];
}

kernel void matvec(global float *y, global float *a, global float *x, int n) {
    int i = get_global_id(0);
    if (i >= n) return;
    y[i] = 0;
    for (int j = 0; j < n; j++) y[i] += a[i * n + j] * x[j];
}

kernel void vecmat(global float *y, global const float *a, global const float *x, int n) {
    int j = get_global_id(0);
    if (j >= n) return;
    for (int i = 0; i < n; i++) y[j] += x[i] * a[i * n + j];
}

// Of standardised columns. A work-item fills its row from the diagonal on, and mirrors it.
kernel void correlation(global float *r, global const float *data, int n) {
    int p = get_global_id(0);
    if (p >= n) return;
    for (int q = p; q < n; q++) {
        r[p * n + q] = 0;
        for (int i = 0; i < n; i++) r[p * n + q] += data[i * n + p] * data[i * n + q];
        r[q * n + p] = r[p * n + q];
    }
}

// -- No such sums ---------------------------------------------------------------------------------

kernel void matmul(global float *c, global const float *a, global const float *b, int n) {
    int row = get_global_id(0), column = get_global_id(1);
    if (row >= n || column >= n) return;
    float sum = 0;
    for (int k = 0; k < n; k++) sum += a[row * n + k] * b[k * n + column];
    c[row * n + column] = sum;
}

kernel void convolution(global float *out, global const float *in, global const float *weights,
                        int n, int radius) {
    int x = get_global_id(0), y = get_global_id(1), width = 2 * radius + 1;
    if (x < radius || y < radius || x >= n - radius || y >= n - radius) return;
    float sum = 0;
    for (int v = 0; v < width; v++)
        for (int u = 0; u < width; u++)
            sum += weights[v * width + u] * in[(y + v - radius) * n + x + u - radius];
    out[y * n + x] = sum;
}

// Step k of Gaussian elimination. The n on the pivot stands for a dominant diagonal.
kernel void elimination(global float *a, int n, int k) {
    int j = get_global_id(0), i = get_global_id(1);
    if (i <= k || j <= k || i >= n || j >= n) return;
    a[i * n + j] -= a[i * n + k] / (a[k * n + k] + n) * a[k * n + j];
}

kernel void jacobi(global float *out, global const float *in, int n) {
    int x = get_global_id(0), y = get_global_id(1), at = y * n + x;
    if (x < 1 || y < 1 || x >= n - 1 || y >= n - 1) return;
    out[at] = 0.2f * (in[at] + in[at - 1] + in[at + 1] + in[at - n] + in[at + n]);
}

kernel void heat3d(global float *out, global const float *in, int n) {
    int x = get_global_id(0), y = get_global_id(1), z = get_global_id(2), at = (z * n + y) * n + x;
    if (x < 1 || y < 1 || z < 1 || x >= n - 1 || y >= n - 1 || z >= n - 1) return;
    float around = in[at - 1] + in[at + 1] + in[at - n] + in[at + n] + in[at - n * n] + in[at + n * n];
    out[at] = in[at] + 0.1f * (around - 6 * in[at]);
}

kernel void transpose(global float *out, global const float *in, int n) {
    int x = get_global_id(0), y = get_global_id(1);
    if (x < n && y < n) out[x * n + y] = in[y * n + x];
}

// -- With local memory ----------------------------------------------------------------------------

kernel void tiled_matmul(global float *c, global const float *a, global const float *b, int n) {
#define TILE 16
    local float left[TILE][TILE], right[TILE][TILE];
    int x = get_local_id(0), y = get_local_id(1), j = get_global_id(0), i = get_global_id(1);
    float sum = 0;
    for (int from = 0; from < n; from += TILE) {
        left[y][x] = i < n && from + x < n ? a[i * n + from + x] : 0;
        right[y][x] = j < n && from + y < n ? b[(from + y) * n + j] : 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; k < TILE; k++) sum += left[y][k] * right[k][x];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (i < n && j < n) c[i * n + j] = sum;
}

kernel void tiled_transpose(global float *out, global const float *in, int n) {
#define TILE 16
    local float tile[TILE][TILE + 1];
    int x = get_local_id(0), y = get_local_id(1);
    int left = get_group_id(0) * TILE, top = get_group_id(1) * TILE;
    if (left + x < n && top + y < n) tile[y][x] = in[(top + y) * n + left + x];
    barrier(CLK_LOCAL_MEM_FENCE);
    if (top + x < n && left + y < n) out[(left + y) * n + top + x] = tile[x][y];
}

// Each group sums 256 of the n numbers.
kernel void reduction(global float *sums, global const float *in, int n) {
    local float partial[256];
    int i = get_global_id(0), own = get_local_id(0);
    partial[own] = i < n ? in[i] : 0;
    for (int step = 128; step; step /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (own < step) partial[own] += partial[own + step];
    }
    if (!own) sums[get_group_id(0)] = partial[0];
}
