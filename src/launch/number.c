/* -- Numbers: reading any type, and converting to another -------------------------------------- */

/* Any number that an argument can hold, without loss. */
typedef struct {
    bool is_real, negative;
    double real;
    uint64_t bits; /* two's complement */
} oclw__number;

typedef union {
    uint8_t u8;
    uint16_t u16;
    uint32_t u32;
    uint64_t u64;
    float f32;
    double f64;
} oclw__scalar;

static bool oclw__type_is_real(oclw_type type) { return type >= OCLW_TYPE_HALF; }
static bool oclw__type_is_signed(oclw_type type) { return (type - OCLW_TYPE_CHAR) % 2 == 0; }

static double oclw__magnitude(double x) { return x < 0 ? -x : x; }

static double oclw__from_half(uint16_t half) {
    oclw__scalar scale;
    unsigned exponent = half >> 10 & 31u, fraction = half & 1023u;
    scale.u64 = (uint64_t)(exponent == 31 ? 2047 : OCLW__MAX(exponent, 1) + 1023 - 25) << 52;
    double magnitude = scale.f64 * (exponent == 31 ? !fraction : fraction + (exponent ? 1024 : 0));
    return half >> 15 ? -magnitude : magnitude;
}

/* Rounds to nearest, ties to even. */
static uint16_t oclw__to_half(double real) {
    oclw__scalar in;
    in.f64 = real;
    unsigned sign = (unsigned)(in.u64 >> 63) << 15;
    int exponent = (int)(in.u64 >> 52 & 2047) - 1023;
    uint64_t fraction = in.u64 & ((UINT64_C(1) << 52) - 1);
    if (exponent > 15) return (uint16_t)(sign | (exponent == 1024 && fraction ? 0x7E00 : 0x7C00));
    if (exponent < -25) return (uint16_t)sign;
    int shift = 42 + OCLW__MAX(-14 - exponent, 0);
    fraction |= UINT64_C(1) << 52;
    fraction = (fraction + (UINT64_C(1) << (shift - 1)) - 1 + (fraction >> shift & 1)) >> shift;
    return (uint16_t)(sign | (((unsigned)OCLW__MAX(exponent + 14, 0) << 10) + fraction));
}

static oclw__number oclw__number_read(oclw_type type, const void *bytes) {
    oclw__number number = OCLW__ZERO;
    oclw__scalar in;
    size_t size = oclw__type_size(type);
    in.u64 = 0;
    switch (size) { /* A copy of a known size is one instruction, not a call. */
    case 1: memcpy(&in, bytes, 1); break;
    case 2: memcpy(&in, bytes, 2); break;
    case 4: memcpy(&in, bytes, 4); break;
    default: memcpy(&in, bytes, 8); break;
    }
    number.is_real = oclw__type_is_real(type);
    if (number.is_real) {
        number.real = size == 2 ? oclw__from_half(in.u16) : size == 4 ? (double)in.f32 : in.f64;
        return number;
    }
    number.bits = size == 1 ? in.u8 : size == 2 ? in.u16 : size == 4 ? in.u32 : in.u64;
    number.negative = oclw__type_is_signed(type) && number.bits >> (size * 8 - 1);
    if (number.negative) number.bits |= ~UINT64_C(0) << (size * 8 - 1);
    number.real = number.negative ? -(double)(0 - number.bits) : (double)number.bits;
    return number;
}

static bool oclw__number_to_real(oclw__number number, size_t size, oclw__scalar *out) {
    double magnitude = oclw__magnitude(number.real);
    /* Overflow starts halfway from the largest value to the next power of two. */
    double overflow = size == 2 ? 65520.0 : 3.4028235677973366e38;
    if (size < 8 && magnitude >= overflow && magnitude <= DBL_MAX) return false;
    if (size == 8) out->f64 = number.real;
    if (size == 2) out->u16 = oclw__to_half(number.real);
    if (size == 4) /* Through a double, a large integer would be rounded twice. */
        out->f32 = number.is_real    ? (float)number.real
                   : number.negative ? -(float)(0 - number.bits)
                                     : (float)number.bits;
    return true;
}

/* False if an integer type would change the value, or a floating one overflow. */
static bool oclw__number_convert(oclw__number number, oclw_type type, oclw__scalar *out) {
    size_t size = oclw__type_size(type);
    if (oclw__type_is_real(type)) return oclw__number_to_real(number, size, out);
    if (number.is_real) {
        double magnitude = oclw__magnitude(number.real);
        if (!(magnitude < 18446744073709551616.0)) return false;
        number.bits = (uint64_t)magnitude;
        number.negative = number.real < 0;
        if ((double)number.bits < magnitude || (number.negative && number.bits > UINT64_C(1) << 63))
            return false;
        if (number.negative) number.bits = 0 - number.bits;
    }
    uint64_t largest = ~UINT64_C(0) >> (64 - size * 8 + oclw__type_is_signed(type));
    if (number.negative ? !oclw__type_is_signed(type) || ~number.bits > largest
                        : number.bits > largest)
        return false;
    if (size == 1) out->u8 = (uint8_t)number.bits;
    if (size == 2) out->u16 = (uint16_t)number.bits;
    if (size == 4) out->u32 = (uint32_t)number.bits;
    if (size == 8) out->u64 = number.bits;
    return true;
}
