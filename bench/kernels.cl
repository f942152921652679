/* The kernels of every contestant. The host compiles this file too, for reference results, so it
 * keeps to what OpenCL C and C++ have in common. */

/* Tuned raw OpenCL rounds its ranges up to whole groups. Everyone else launches exact ranges. */
#ifdef PADDED
#define GUARD(inside) \
    if (!(inside)) return
#else
#define GUARD(inside) (void)(inside)
#endif

#define AUTOMATIC(type, name) type name

kernel void increment(global uint *y, uint n) {
    size_t i = get_global_id(0);
    GUARD(i < n);
    y[i] += 1;
}

kernel void axpy(global uint *y, global const uint *x, uint a, uint n) {
    size_t i = get_global_id(0);
    GUARD(i < n);
    y[i] += a * x[i];
}

kernel void axpy_automatic(global uint *y, global const AUTOMATIC(uint *, x), uint a,
                           AUTOMATIC(uint, n)) {
    size_t i = get_global_id(0);
    GUARD(i < n);
    y[i] += a * x[i];
}

kernel void increment_through(global uint *y, global uint *temporary, uint n) {
    size_t i = get_global_id(0);
    GUARD(i < n);
    temporary[i] = y[i] + 1;
    y[i] = temporary[i];
}

/* Compute-bound, yet its result has a closed form. */
kernel void churn(global uint *y, uint multiplier, uint rounds, uint n) {
    size_t i = get_global_id(0);
    GUARD(i < n);
    uint value = y[i];
    for (uint r = 0; r < rounds; r++) value = value * multiplier + 1;
    y[i] = value;
}

#define DEGREE 4
#define UNREACHED 0xFFFFFFFFU

kernel void search_start(global uint *levels, uint n) {
    size_t i = get_global_id(0);
    GUARD(i < n);
    levels[i] = i == 0 ? 0 : UNREACHED;
}

kernel void search_step(global uint *levels, global uint *deepest, global const uint *edges,
                        uint level, uint n) {
    size_t i = get_global_id(0);
    GUARD(i < n);
    if (levels[i] != level) return;
    for (size_t e = DEGREE * i; e < DEGREE * (i + 1); e++) {
        if (levels[edges[e]] != UNREACHED) continue;
        levels[edges[e]] = level + 1;
        *deepest = level + 1;
    }
}

/* The rest all take (to, from, width, height), so that they can be chained. */

kernel void transpose(global uint *to, global const uint *from, uint width, uint height) {
    uint x = get_global_id(0), y = get_global_id(1);
    GUARD(x < width && y < height);
    to[x * height + y] = from[y * width + x];
}

/* The index of a neighbour, or of the nearest cell where there is none. */
uint beside(uint x, uint y, int dx, int dy, uint width, uint height) {
    return clamp((int)y + dy, 0, (int)height - 1) * width + clamp((int)x + dx, 0, (int)width - 1);
}

kernel void diffuse(global float *to, global const float *from, uint width, uint height) {
    uint x = get_global_id(0), y = get_global_id(1);
    GUARD(x < width && y < height);
    float across =
        from[beside(x, y, -1, 0, width, height)] + from[beside(x, y, 1, 0, width, height)];
    float along =
        from[beside(x, y, 0, -1, width, height)] + from[beside(x, y, 0, 1, width, height)];
    to[y * width + x] = 0.96F * from[y * width + x] + 0.01F * (across + along);
}

/* A body is two vectors: position and mass, then velocity. */
kernel void gravitate(global float4 *to, global const float4 *from, uint width, uint height) {
    size_t i = get_global_id(0), n = (size_t)width * height;
    GUARD(i < n);
    float4 p = from[2 * i], v = from[2 * i + 1];
    float dt = 0.1F, share = dt / (float)n;
    for (size_t j = 0; j < n; j++) {
        float4 q = from[2 * j];
        float dx = q.x - p.x, dy = q.y - p.y, dz = q.z - p.z;
        float inverse = rsqrt(dx * dx + dy * dy + dz * dz + 0.01F);
        float pull = share * q.w * inverse * inverse * inverse;
        v.x += pull * dx;
        v.y += pull * dy;
        v.z += pull * dz;
    }
    p.x += dt * v.x;
    p.y += dt * v.y;
    p.z += dt * v.z;
    to[2 * i] = p;
    to[2 * i + 1] = v;
}

/* A 3x3 binomial filter on RGBA pixels, two channels at a time. */
kernel void blur(global uint *to, global const uint *from, uint width, uint height) {
    uint x = get_global_id(0), y = get_global_id(1), even = 0, odd = 0;
    GUARD(x < width && y < height);
    for (int dy = -1; dy <= 1; dy++) {
        for (int dx = -1; dx <= 1; dx++) {
            uint pixel = from[beside(x, y, dx, dy, width, height)];
            uint weight = (2 - dx * dx) * (2 - dy * dy);
            even += weight * (pixel & 0xFF00FF);
            odd += weight * (pixel >> 8 & 0xFF00FF);
        }
    }
    to[y * width + x] = (even >> 4 & 0xFF00FF) | (odd << 4 & 0xFF00FF00);
}

kernel void grey(global uint *to, global const uint *from, uint width, uint height) {
    uint x = get_global_id(0), y = get_global_id(1);
    GUARD(x < width && y < height);
    uint pixel = from[y * width + x];
    to[y * width + x] =
        (77 * (pixel & 255) + 150 * (pixel >> 8 & 255) + 29 * (pixel >> 16 & 255)) >> 8;
}

kernel void sobel(global uint *to, global const uint *from, uint width, uint height) {
    uint x = get_global_id(0), y = get_global_id(1);
    GUARD(x < width && y < height);
    int gx = 0, gy = 0;
    for (int dy = -1; dy <= 1; dy++) {
        for (int dx = -1; dx <= 1; dx++) {
            int value = (int)from[beside(x, y, dx, dy, width, height)];
            gx += dx * (2 - dy * dy) * value;
            gy += dy * (2 - dx * dx) * value;
        }
    }
    to[y * width + x] = gx * gx + gy * gy;
}
