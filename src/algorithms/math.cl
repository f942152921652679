// Random numbers and searches. Every expression has them, and kernels include them as oclw_math.h.
#ifndef OCLW_MATH_H
#define OCLW_MATH_H

// Philox4x32-10, from Salmon et al., "Parallel random numbers: as easy as 1, 2, 3" (2011).
static inline uint4 oclw_philox(uint4 counter, uint2 key) {
    uint a = counter.x, b = counter.y, c = counter.z, d = counter.w;
    _Pragma("unroll") for (uint turn = 0; turn < 10; turn++) {
        uint next_a = mul_hi(0xCD9E8D57u, c) ^ b ^ (key.x + turn * 0x9E3779B9u);
        uint next_c = mul_hi(0xD2511F53u, a) ^ d ^ (key.y + turn * 0xBB67AE85u);
        b = 0xCD9E8D57u * c, d = 0xD2511F53u * a;
        a = next_a, c = next_c;
    }
    return (uint4)(a, b, c, d);
}

// The three below use different words of this, so they are independent for one seed and index.
static inline uint4 oclw__draw(ulong seed, ulong index) {
    return oclw_philox((uint4)((uint)index, (uint)(index >> 32), 0, 0),
                       (uint2)((uint)seed, (uint)(seed >> 32)));
}

static inline uint oclw_random(ulong seed, ulong index) { return oclw__draw(seed, index).x; }

// Nothing is rounded, so every device gives the same bits.
static inline float oclw_uniform(ulong seed, ulong index) {
    return (float)(oclw__draw(seed, index).y >> 8) * 0x1p-24f;
}

// By Box and Muller's transform.
static inline float oclw_normal(ulong seed, ulong index) {
    uint4 bits = oclw__draw(seed, index);
    float radius = sqrt(-2 * log(((float)bits.z + 0.5f) * 0x1p-32f));
    return radius * cospi((float)(bits.w >> 8) * 0x1p-23f);
}

#define OCLW__BOUND(name, type, passes)                                                     \
    static inline __attribute__((overloadable)) size_t name(global const type *sorted,      \
                                                            size_t count, type value) {     \
        size_t low = 0;                                                                     \
        while (low < count) {                                                               \
            size_t middle = low + (count - low) / 2;                                        \
            if (sorted[middle] passes value)                                                \
                low = middle + 1;                                                           \
            else                                                                            \
                count = middle;                                                             \
        }                                                                                   \
        return low;                                                                         \
    }
#define OCLW__BOUNDS(type) \
    OCLW__BOUND(oclw_lower_bound, type, <) OCLW__BOUND(oclw_upper_bound, type, <=)

OCLW__BOUNDS(char) OCLW__BOUNDS(uchar) OCLW__BOUNDS(short) OCLW__BOUNDS(ushort) OCLW__BOUNDS(int)
OCLW__BOUNDS(uint) OCLW__BOUNDS(long) OCLW__BOUNDS(ulong) OCLW__BOUNDS(float)
#ifdef cl_khr_fp64
OCLW__BOUNDS(double)
#endif

#endif
