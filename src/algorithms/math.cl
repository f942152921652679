// Random numbers and searches. Every expression has them, and kernels include them as oclw_math.h.
#ifndef OCLW_MATH_H
#define OCLW_MATH_H

#define OCLW__INLINE static inline __attribute__((always_inline))

// PoCL's mul_hi takes four multiplications, and some GPUs have no 64-bit integers.
#if defined(__x86_64__) || defined(__aarch64__)
#define OCLW__MUL_HI(a, b) ((uint)((ulong)(a) * (b) >> 32))
#else
#define OCLW__MUL_HI mul_hi
#endif

// Philox4x32-10, from Salmon et al., "Parallel random numbers: as easy as 1, 2, 3" (2011).
OCLW__INLINE uint4 oclw_philox(uint4 counter, uint2 key) {
    uint a = counter.x, b = counter.y, c = counter.z, d = counter.w;
    _Pragma("unroll") for (uint turn = 0; turn < 10; turn++) {
        uint next_a = OCLW__MUL_HI(0xCD9E8D57u, c) ^ b ^ (key.x + turn * 0x9E3779B9u);
        uint next_c = OCLW__MUL_HI(0xD2511F53u, a) ^ d ^ (key.y + turn * 0xBB67AE85u);
        b = 0xCD9E8D57u * c, d = 0xD2511F53u * a;
        a = next_a, c = next_c;
    }
    return (uint4)(a, b, c, d);
}

// One word of a stream. Four neighbouring indices share a counter, which a work-item that has them
// all computes once. Each function below has its own streams, so they are independent.
OCLW__INLINE uint oclw__draw(ulong seed, ulong index, uint stream) {
    uint4 words = oclw_philox((uint4)((uint)(index >> 2), (uint)(index >> 34), stream, 0),
                              (uint2)((uint)seed, (uint)(seed >> 32)));
    return index & 2 ? (index & 1 ? words.w : words.z) : index & 1 ? words.y : words.x;
}

OCLW__INLINE uint oclw_random(ulong seed, ulong index) { return oclw__draw(seed, index, 0); }

// Nothing is rounded, so every device gives the same bits.
OCLW__INLINE float oclw_uniform(ulong seed, ulong index) {
    return (float)(oclw__draw(seed, index, 1) >> 8) * 0x1p-24f;
}

// By Box and Muller's transform, which gives two from two words.
OCLW__INLINE float oclw_normal(ulong seed, ulong index) {
    uint first = oclw__draw(seed, index & ~1ul, 2), second = oclw__draw(seed, index | 1, 2);
    float radius = sqrt(-2 * log(((float)first + 0.5f) * 0x1p-32f));
    return radius * cospi((float)(second >> 9) * 0x1p-22f - (index & 1 ? 0.5f : 0));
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
